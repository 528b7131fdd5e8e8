"""The ops that grappler, oneDNN's remapper and TensorFlow.js's converter write."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import csm
from csm.ops.registry import names_in
from csm.proto import messages
from tests.graph.building import FLOAT, const, graph, node
from tests.oracle.lockstep import COMPARED, assert_same
from tests.oracle.samples import sample

FUSED = names_in("csm.ops.fused")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    file = tmp_path_factory.mktemp("fused") / "cases"
    command = [sys.executable, "-m", "tests.oracle.fusing", file]
    subprocess.run(command, env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"}, check=True)
    return pickle.loads(file.read_bytes())


@pytest.mark.parametrize("optimize", "10")
def test_fused_kernels(cases, monkeypatch, optimize):
    monkeypatch.setenv("CSM_OPTIMIZE", optimize)
    for data, x, fetches, expected in cases:
        fused = [each for each in messages.GraphDef.FromString(data).node if each.op in FUSED]
        assert fused
        results = csm.load_graph(data).run(fetches, {"x": x})
        for ours, theirs in zip(results, expected, strict=True):
            assert ours.dtype == theirs.dtype
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4, err_msg=str(fused))
        COMPARED.update(each.op for each in fused)


def run(op, inputs, outputs=1, **attrs):
    names = [f"input{n}" for n in range(len(inputs))]
    model = csm.load_graph(graph(*map(const, names, inputs), node("y", op, *names, **attrs)))
    COMPARED.add(op)
    return model.run([f"y:{port}" for port in range(outputs)])


def test_javascript_ops(rng):
    x, filter = sample(rng, (1, 5, 5, 2)), sample(rng, (2, 2, 2, 1))
    bias, alpha = sample(rng, (2,)), sample(rng, (1, 1, 2))
    assert_same(*run("Prelu", [x, alpha]), np.where(x > 0, x, x * alpha))
    plain = tf.nn.depthwise_conv2d(x, filter, [1] * 4, "SAME").numpy()
    attrs = {"T": FLOAT, "strides": (1,) * 4, "padding": "SAME", "explicit_paddings": ()}
    for fused_ops, operands, y in (
        (("BiasAdd", "Prelu"), [bias, alpha], plain + bias),
        (("NoOp", "Prelu"), [alpha], plain),
    ):
        inputs = [x, filter, *operands]
        (ours,) = run(
            "FusedDepthwiseConv2dNative", inputs, fused_ops=fused_ops, num_args=2, **attrs
        )
        assert_same(ours, np.where(y > 0, y, y * alpha))


def test_batch_norm_with_a_side_input_and_its_gradient(rng):
    """TensorFlow has these kernels only for GPUs."""
    x, side, upstream = [tf.constant(sample(rng, (2, 3, 3, 4))) for _ in range(3)]
    scale, offset = [tf.constant(sample(rng, (4,))) for _ in range(2)]
    with tf.GradientTape() as tape:
        tape.watch([x, scale, offset, side])
        y = tf.nn.relu(tf.compat.v1.nn.fused_batch_norm(x, scale, offset, epsilon=0.01)[0] + side)
    expected = tape.gradient(y, [x, scale, offset, side], upstream)
    attrs = {"T": FLOAT, "U": FLOAT, "epsilon": 0.01, "activation_mode": "Relu"}
    attrs["num_side_inputs"] = 1
    ours, _, _, *reserved = run("_FusedBatchNormEx", [x, scale, offset, [], [], side], 6, **attrs)
    assert_same(ours, y.numpy())
    gradients = run("_FusedBatchNormGradEx", [upstream, x, scale, *reserved, offset, y], 6, **attrs)
    for ours, theirs in zip([*gradients[:3], gradients[5]], expected, strict=True):
        assert_same(ours, theirs.numpy())
