import numpy as np
import pytest

from csm import Code
from tests.oracle.samples import FLOATS, sample
from tests.oracle.windows import channels_first_agrees, per_axis, random_sliding


def case(rng, rank, dtype, explicit=False):
    attrs = random_sliding(rng, rank, explicit) | {"ksize": per_axis(rng, rank, 4)}
    if attrs["padding"] == "EXPLICIT":
        attrs["ksize"] = [1, 2, 3, 1]
    return rng.integers(-4, 5, (2, *rng.integers(4, 9, rank), 3)).astype(dtype), attrs


def as_tensors(attrs):
    return attrs | {name: np.array(attrs[name], np.int32) for name in ("ksize", "strides")}


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.uint8])
def test_max_pool(ops, rng, dtype):
    for _ in range(8):
        x, attrs = case(rng, 2, dtype, explicit=True)
        if attrs["padding"] == "EXPLICIT":
            x = x.astype(np.float32)
        y = ops.MaxPool(input=x, **attrs)
        channels_first_agrees(ops, "MaxPool", y, ["input"], input=x, **attrs)
        if attrs["padding"] == "EXPLICIT":
            continue
        given, gradient = {"orig_input": x, "orig_output": y}, x.ravel()[: y.size].reshape(y.shape)
        ops.MaxPoolV2(input=x, **as_tensors(attrs))
        ops.MaxPoolGrad(grad=gradient, **given, **attrs)
        ops.MaxPoolGradV2(grad=gradient, **given, **as_tensors(attrs))
        ops.MaxPoolGradGrad(grad=sample(rng, x.shape, dtype), **given, **attrs)
        ops.MaxPoolGradGradV2(grad=sample(rng, x.shape, dtype), **given, **as_tensors(attrs))
        attrs["include_batch_in_index"] = bool(rng.integers(2))
        _, argmax = ops.MaxPoolWithArgmax(input=x, **attrs)
        ops.MaxPoolGradWithArgmax(input=x, grad=gradient, argmax=argmax, **attrs)


@pytest.mark.parametrize("dtype", FLOATS)
def test_average_pool(ops, rng, dtype):
    for _ in range(8):
        x, attrs = case(rng, 2, dtype)
        y = ops.AvgPool(value=x, **attrs)
        channels_first_agrees(ops, "AvgPool", y, ["value"], value=x, **attrs)
        ops.AvgPoolGrad(orig_input_shape=np.array(x.shape, np.int32), grad=y, **attrs)


def test_three_dimensions(ops, rng):
    for _ in range(10):
        x, attrs = case(rng, 3, np.float32)
        y = ops.AvgPool3D(input=x, **attrs)
        ops.AvgPool3DGrad(orig_input_shape=np.array(x.shape, np.int32), grad=y, **attrs)
        given = {"orig_input": x, "orig_output": ops.MaxPool3D(input=x, **attrs)}
        ops.MaxPool3DGrad(grad=y, **given, **attrs)
        ops.MaxPool3DGradGrad(grad=sample(rng, x.shape), **given, **attrs)


def test_edges(ops, rng):
    attrs = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
    for shape in ((0, 4, 4, 1), (1, 1, 4, 1), (1, 4, 4)):
        ops.MaxPool(input=sample(rng, shape), **attrs)
        ops.AvgPool(value=sample(rng, shape), **attrs)
    ops.MaxPool(input=np.full((1, 2, 2, 1), -np.inf, np.float32), **attrs)
    holes = np.where(np.eye(6), np.nan, sample(rng, (6, 6))).reshape(1, 6, 6, 1)
    ops.MaxPool(input=holes, **attrs)
    ops.AvgPool(value=holes, **attrs)
    sparse = {"ksize": [1, 2, 1, 1, 1], "strides": [1, 6, 3, 1, 1], "padding": "SAME"}
    for name in ("MaxPool3D", "AvgPool3D"):
        getattr(ops, name)(input=sample(rng, (1, 6, 6, 1, 1)), **sparse)
    x = sample(rng, (2, 3, 3, 6))
    ops.MaxPool(input=x, ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
    for ksize in ([2, 1, 1, 1], [1, 0, 1, 1], [1, 2, 2, 2], [1, 1, 1, 4], [1, 9, 1, 1]):
        assert isinstance(ops.MaxPool(input=x, **attrs | {"ksize": ksize}), Code)


@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("pseudo_random", [False, True])
def test_fractional(ops, rng, overlapping, pseudo_random):
    for dtype in (np.float32, np.float64, np.int32, np.int64):
        x = sample(rng, (2, *rng.integers(5, 20, 2), 2), dtype)
        attrs = {"pooling_ratio": [1, *rng.uniform(1, 3, 2).tolist(), 1], "seed": 3}
        attrs |= {"pseudo_random": pseudo_random, "overlapping": overlapping}
        ops.FractionalAvgPool(value=x, deterministic=True, **attrs)
        y, rows, columns = ops.FractionalMaxPool(value=x, deterministic=True, **attrs)
        back = {"row_pooling_sequence": rows, "col_pooling_sequence": columns}
        back |= {"out_backprop": sample(rng, y.shape, dtype), "overlapping": overlapping}
        ops.FractionalMaxPoolGrad(orig_input=x, orig_output=y, **back)
        if x.dtype.kind == "f":
            ops.FractionalAvgPoolGrad(orig_input_tensor_shape=np.array(x.shape), **back)
