import numpy as np
import pytest

from csm import Code
from tests.oracle.samples import FLOATS, random_shape, sample
from tests.oracle.sessions import only_outputs


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.int8, np.complex64])
def test_bias(ops, rng, dtype):
    for _ in range(8):
        x = sample(rng, random_shape(rng, rng.integers(2, 6), largest=3), dtype)
        for data_format, axis in (("NHWC", -1), ("NCHW", 1)):
            ops.BiasAdd(value=x, bias=sample(rng, x.shape[axis], dtype), data_format=data_format)
            ops.BiasAddGrad(out_backprop=x, data_format=data_format)
        ops.BiasAddV1(value=x, bias=sample(rng, x.shape[-1], dtype))
    for value, bias in (((3,), (3,)), ((2, 3), (1,)), ((2, 3), (1, 3))):
        code = ops.BiasAdd(value=sample(rng, value, dtype), bias=sample(rng, bias, dtype))
        assert code is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("data_format", ["NHWC", "NCHW", "NDHWC", "NCDHW"])
def test_batch_norm(ops, rng, is_training, data_format):
    versions = [("V3", np.float32), ("V3", FLOATS[3])]
    versions += [("", np.float32), ("V2", np.float16)] * (len(data_format) == 4)
    for version, dtype in versions:
        for factor in (1.0, 0.25):
            x = sample(rng, random_shape(rng, len(data_format), 2), dtype)
            scale, offset, mean, spread = sample(rng, (4, x.shape[data_format.index("C")]))
            shared = {"x": x, "scale": scale, "epsilon": 0.01}
            shared |= {"data_format": data_format, "is_training": is_training}
            outputs = getattr(ops, "FusedBatchNorm" + version)(
                offset=offset,
                mean=mean,
                variance=abs(spread),
                exponential_avg_factor=factor,
                compare=only_outputs(range(5 if is_training else 3)),
                **shared,
            )
            if data_format[1] == "C" and not is_training:
                continue  # TensorFlow's CPU gradient refuses it
            saved = {f"reserve_space_{i}": space for i, space in enumerate(outputs[3:], 1)}
            gradient = getattr(ops, "FusedBatchNormGrad" + version)
            gradient(y_backprop=sample(rng, x.shape, dtype), **saved, **shared)


def test_batch_norm_edges(ops, rng):
    three, none = np.ones(3, np.float32), np.ones(0, np.float32)
    good = {"scale": three, "offset": three, "mean": none, "variance": none}
    ops.FusedBatchNorm(x=sample(rng, (1, 1, 1, 3)), **good)
    ops.FusedBatchNorm(x=sample(rng, (0, 1, 1, 3)), compare=only_outputs(range(3)), **good)
    assert isinstance(ops.FusedBatchNorm(x=sample(rng, (2, 3)), **good), Code)
    assert isinstance(ops.FusedBatchNorm(x=sample(rng, (2, 1, 1, 2)), **good), Code)
    x = sample(rng, (2, 1, 1, 3))
    assert isinstance(ops.FusedBatchNorm(x=x, is_training=False, **good), Code)


@pytest.mark.parametrize("radius", [0, 2, 9])
def test_local_response(ops, rng, radius):
    for beta in (0.5, 0.75, 1.0):
        x = sample(rng, (2, 3, 2, 6))
        attrs = {"depth_radius": radius, "bias": 2.0, "alpha": 0.3, "beta": beta}
        y = ops.LRN(input=x, **attrs)
        ops.LRN(input=x.astype(np.float16), **attrs)
        ops.LRNGrad(input_grads=sample(rng, x.shape), input_image=x, output_image=y, **attrs)


@pytest.mark.parametrize("dtype", FLOATS)
def test_losses(ops, rng, dtype):
    for shape in ((3, 4), (0, 4), (2, 1)):
        logits, labels = sample(rng, shape, dtype), rng.random(shape).astype(dtype)
        ops.L2Loss(t=logits)
        ops.SoftmaxCrossEntropyWithLogits(features=logits, labels=labels)
        classes = rng.integers(0, shape[1], shape[0])
        ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=classes)
    logits = sample(rng, (2, 3), dtype)
    for shape in ((1, 3), (2, 1), (2, 2)):
        ops.SoftmaxCrossEntropyWithLogits(features=logits, labels=sample(rng, shape, dtype))
    for classes in ([0, 3], [-1, 0], [0]):
        code = ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=np.array(classes))
        assert code is Code.INVALID_ARGUMENT
