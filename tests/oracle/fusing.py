"""Graphs with fused ops, and TensorFlow's answers. It runs apart, with oneDNN's kernels turned on.

python -m tests.oracle.fusing FILE
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry
from tensorflow.python.grappler import tf_optimizer

v1 = tf.compat.v1
rng = np.random.default_rng(0)
CLAMPS = ("Relu", "Relu6", "Elu", "LeakyRelu")


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32) * 2


def operands(fused_ops, shape):
    channels = shape[-1]
    made = {
        "BiasAdd": [normal(channels)],
        "Add": [normal(*shape)],
        "Mul": [np.float32(0.3)],
        "FusedBatchNorm": [*normal(3, channels), np.abs(normal(channels))],
    }
    return [operand for name in fused_ops for operand in made.get(name, [])]


def single(op, x, *others, outputs=1, **attrs):
    """A graph of one fused node. Its own outputs are compared, so the rest may be scratch."""
    graph = tf.Graph()
    with graph.as_default():
        inputs = [v1.placeholder(x.dtype, x.shape, "x"), *map(tf.constant, others)]
        kinds = {attr.name: attr.type for attr in op_def_registry.get(op).attr}
        counts = {"num_args": len(others) - 1, "TArgs": [x.dtype] * (len(others) - 1)}
        attrs = {key: value for key, value in counts.items() if key in kinds} | attrs
        encoded = {
            key: op_def_library.value_to_attr_value(value, kinds[key], key)
            for key, value in (attrs | {"T": x.dtype}).items()
        }
    graph_def = graph.as_graph_def()
    node = graph_def.node.add(name="y", op=op, input=[x.op.name for x in inputs], attr=encoded)
    if op.startswith("_MklNative"):
        node.attr["_kernel"].s = b"MklNameChangeOp"
    return graph_def, x, [f"y:{port}" for port in range(outputs)]


def products():
    biased = [("BiasAdd", *rest) for rest in ((), *zip(CLAMPS))]
    added = [("BiasAdd", "Add", *rest[1:]) for rest in biased]
    normalized = [("FusedBatchNorm", *rest[1:]) for rest in biased]
    smooth = [("BiasAdd", name) for name in ("Tanh", "Sigmoid", "GeluExact", "GeluApproximate")]
    hard = ("BiasAdd", "_FusedHardSwish")
    swishes = [hard, ("BiasAdd", "Mish"), ("BiasAdd", "_MklSwish"), ("FusedBatchNorm", "_MklSwish")]
    window = {"strides": [1, 2, 1, 1], "padding": "SAME"}
    volume = {"strides": [1] * 5, "padding": "VALID"}
    image, filter, cube = normal(2, 6, 5, 3), normal(3, 2, 3, 4), normal(1, 3, 4, 4, 2)
    families = {
        "FusedMatMul": (
            (normal(5, 3), normal(4, 3), (5, 4), {"transpose_b": True}),
            [*biased, *smooth, added[0]],
        ),
        "FusedConv2D": (
            (image, filter, (2, 3, 5, 4), window),
            [*biased, *added, *normalized, *swishes],
        ),
        "FusedDepthwiseConv2dNative": (
            (image, filter, (2, 3, 3, 12), window | {"strides": [1, 2, 2, 1]}),
            [*biased[:4], hard],
        ),
        "FusedConv3D": ((cube, normal(2, 2, 2, 2, 3), (1, 2, 3, 3, 3), volume), biased + added),
    }
    for name, ((x, weights, shape, attrs), fusions) in families.items():
        for fused_ops in fusions:
            for prefix in ("_", "_MklNative")[: 1 + (fused_ops == biased[1])]:
                rest = operands(fused_ops, shape)
                own = {"fused_ops": fused_ops, "epsilon": 0.1, "leakyrelu_alpha": 0.3}
                yield single(prefix + name, x, weights, *rest, **attrs, **own)
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
    attrs = {"strides": [1] * 4, "dilations": [1, 2, 1, 1], "fused_ops": ["BiasAdd"], **explicit}
    yield single("_FusedConv2D", image, filter, normal(4), **attrs)
    yield single("_FusedMatMul", normal(5, 3), normal(3, 4), normal(1, 4), fused_ops=["BiasAdd"])
    fused_ops = "Mul", "Add"
    x, y, rest = normal(2, 2, 3, 4), normal(2, 2, 5, 4), operands(fused_ops, (2, 1, 3, 5))
    yield single("_MklFusedBatchMatMulV2", x, y, *rest, adj_y=True, fused_ops=fused_ops)


def others():
    image = normal(2, 3, 5, 4)
    yield single("_MklSwish", image)
    yield single("_MklFusedMish", image)
    yield single("_UnaryOpsComposition", image, op_names=["Abs", "Log1p", "Neg", "Selu", "Cos"])
    yield single("_TensorToHashBucketFast", np.int64([-5, 0, 2**40]), num_buckets=1000)
    yield single("_MklLayerNorm", image[0], *normal(2, 4), epsilon=0.1)
    for axes, channels in ([1, 2], 4), ([2, 3], 3):
        for fused_ops in [], ["Relu"], ["LeakyRelu"]:
            attrs = {"reduction_axes": axes, "fused_ops": fused_ops, "epsilon": 0.1}
            yield single("_MklFusedInstanceNorm", image, *normal(2, channels), **attrs)
    statistics = operands(["FusedBatchNorm"], image.shape)
    for op in "_FusedBatchNormEx", "_MklNativeFusedBatchNormEx":
        for is_training in False, True:
            attrs = {"U": tf.float32, "activation_mode": "Relu", "is_training": is_training}
            yield single(op, image, *statistics, outputs=1 + 2 * is_training, **attrs)


def optimized(function, x):
    """What grappler makes of a function."""
    with tf.Graph().as_default(), tf.device("/device:CPU:0"):
        v1.add_to_collection(
            "train_op", tf.identity(function(v1.placeholder(x.dtype, x.shape, "x")), "y")
        )
        meta_graph = v1.train.export_meta_graph()
    return tf_optimizer.OptimizeGraph(v1.ConfigProto(), meta_graph), x, ["y:0"]


def remapped():
    filter, bias, cube = normal(2, 2, 3, 3), normal(3), normal(2, 2, 2, 3, 3)
    paddings = [[0, 0], [1, 0], [2, 1], [0, 1], [0, 0]]

    def residual(x):
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, filter, 1, "SAME"), bias) + x)

    def padded(x):
        return tf.nn.conv3d(tf.pad(x, paddings), cube, [1] * 5, "VALID")

    yield optimized(residual, normal(1, 4, 4, 3))
    yield optimized(lambda x: tf.nn.gelu(tf.matmul(x, filter[0, 0]) + bias), normal(4, 3))
    yield optimized(padded, normal(1, 3, 3, 3, 3))
    yield optimized(lambda x: tf.nn.relu(tf.nn.bias_add(padded(x), bias)), normal(1, 3, 3, 3, 3))


def answered(graph_def, x, fetches):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return graph_def.SerializeToString(), x, fetches, session.run(fetches, {"x:0": x})


if __name__ == "__main__":
    cases = [answered(*case) for case in (*products(), *others(), *remapped())]
    Path(sys.argv[1]).write_bytes(pickle.dumps(cases))
