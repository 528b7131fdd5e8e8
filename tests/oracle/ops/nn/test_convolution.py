import numpy as np
import pytest

from csm import Code
from csm.ops.nn import convolution
from tests.oracle.samples import FLOATS, sample
from tests.oracle.windows import channels_first_agrees, random_sliding


def small(rng, shape, dtype):
    """Whole numbers, whose sums are exact in every dtype and in any order."""
    return rng.integers(-2, 3, shape).astype(dtype)


def sizes_of(x):
    return np.array(x.shape, np.int32)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32])
def test_conv2d(ops, rng, dtype):
    for _ in range(12):
        attrs = random_sliding(rng, 2, explicit=True, dilated=True)
        x = small(rng, (rng.integers(3), *rng.integers(5, 9, 2), 3), dtype)
        filter = small(rng, (*rng.integers(1, 4, 2), 3, 2), dtype)
        y = ops.Conv2D(input=x, filter=filter, **attrs)
        channels_first_agrees(ops, "Conv2D", y, ["input"], input=x, filter=filter, **attrs)
        del attrs["dilations"]  # TensorFlow's CPU gradients refuse them
        y = ops.Conv2D(input=x, filter=filter, **attrs)
        back = {"out_backprop": small(rng, y.shape, dtype), **attrs}
        ops.Conv2DBackpropInput(input_sizes=sizes_of(x), filter=filter, **back)
        ops.Conv2DBackpropInput(input_sizes=sizes_of(x)[1:3], filter=filter, **back)
        if dtype is not np.int32:
            ops.Conv2DBackpropFilter(input=x, filter_sizes=sizes_of(filter), **back)


@pytest.mark.parametrize(("depth", "outputs"), [(1, 6), (1, 12), (2, 3), (3, 4), (6, 5)])
def test_groups_in_small_blocks(ops, rng, monkeypatch, depth, outputs):
    for most in (1, 200, 1000):
        monkeypatch.setattr(convolution, "_MOST_PATCH_ELEMENTS", most)
        x, filter = sample(rng, (3, 6, 7, 6)), sample(rng, (2, 3, depth, outputs))
        ops.Conv2D(input=x, filter=filter, **random_sliding(rng, 2, explicit=True))


@pytest.mark.parametrize("dtype", FLOATS)
def test_depthwise(ops, rng, dtype):
    for _ in range(10):
        attrs = random_sliding(rng, 2, explicit=True)
        attrs["strides"][2] = attrs["strides"][1]
        channels = rng.integers(1, 4)
        x = small(rng, (rng.integers(3), *rng.integers(4, 8, 2), channels), dtype)
        filter = small(rng, (*rng.integers(1, 4, 2), channels, rng.integers(1, 3)), dtype)
        y = ops.DepthwiseConv2dNative(input=x, filter=filter, **attrs)
        back = {"out_backprop": small(rng, y.shape, dtype), **attrs}
        ops.DepthwiseConv2dNativeBackpropInput(input_sizes=sizes_of(x), filter=filter, **back)
        if len(x):
            ops.DepthwiseConv2dNativeBackpropFilter(input=x, filter_sizes=sizes_of(filter), **back)


@pytest.mark.parametrize("dtype", FLOATS)
def test_conv3d(ops, rng, dtype):
    for _ in range(5):
        attrs = random_sliding(rng, 3)
        x = small(rng, (2, *rng.integers(3, 6, 3), 2), dtype)
        filter = small(rng, (*rng.integers(1, 4, 3), 2, 3), dtype)
        y = ops.Conv3D(input=x, filter=filter, **attrs)
        channels_first_agrees(ops, "Conv3D", y, ["input"], input=x, filter=filter, **attrs)
        back = {"out_backprop": small(rng, y.shape, dtype), **attrs}
        ops.Conv3DBackpropInputV2(input_sizes=sizes_of(x), filter=filter, **back)
        ops.Conv3DBackpropFilterV2(input=x, filter_sizes=sizes_of(filter), **back)


@pytest.mark.parametrize("rank", [2, 3])
def test_conv(ops, rng, rank):
    for batch in ((2,), (2, 3)):
        x, filter = sample(rng, (*batch, *[5] * rank, 4)), sample(rng, (*[2] * rank, 4, 3))
        ops.Conv(input=x, filter=filter, batch_dims=len(batch), **random_sliding(rng, rank))


@pytest.mark.parametrize(
    "change",
    [
        {"strides": [2, 1, 1, 1]},
        {"strides": [1, 0, 1, 1]},
        {"strides": [1, 1, 1]},
        {"dilations": [1, 1, 1, 2]},
        {"dilations": [1, 9, 1, 1]},
        {"explicit_paddings": [0] * 8},
        {"padding": "EXPLICIT", "explicit_paddings": [1] * 8},
        {"padding": "EXPLICIT", "explicit_paddings": [0, 0, -1, 0, 0, 0, 0, 0]},
        {"filter": np.ones((2, 2, 3, 2), np.float32)},
        {"filter": np.ones((2, 2, 2, 3), np.float32)},
        {"filter": np.ones((0, 2, 4, 1), np.float32)},
        {"input": np.ones((4, 4, 4), np.float32)},
    ],
)
def test_refusals(ops, rng, change):
    good = {"input": sample(rng, (1, 4, 4, 4)), "filter": sample(rng, (2, 2, 4, 2))}
    good |= {"strides": [1] * 4, "padding": "VALID"}
    assert isinstance(ops.Conv2D(**good | change), Code)


@pytest.mark.parametrize("size", [4, 5, 6, 7])
def test_filter_larger_than_the_input(ops, rng, size):
    x, filter = sample(rng, (1, 3, 3, 1)), sample(rng, (size, 1, 1, 1))
    ops.Conv2D(input=x, filter=filter, strides=[1, 2, 2, 1], padding="VALID")
    ops.Conv2D(input=x, filter=filter, strides=[1, 2, 2, 1], padding="SAME")


def test_strides_that_skip_inputs(ops, rng):
    x, filter = sample(rng, (1, 6, 6, 6, 2)), sample(rng, (1, 2, 1, 2, 2))
    attrs = {"strides": [1, 3, 6, 2, 1], "padding": "SAME"}
    y = ops.Conv3D(input=x, filter=filter, **attrs)
    ops.Conv3DBackpropInputV2(input_sizes=sizes_of(x), filter=filter, out_backprop=y, **attrs)
    ops.Conv3DBackpropFilterV2(input=x, filter_sizes=sizes_of(filter), out_backprop=y, **attrs)
    ops.Conv2D(input=x[0], filter=filter[0], strides=[1, 6, 3, 1], padding="SAME")


@pytest.mark.parametrize(("channels", "depth", "outputs"), [(0, 0, 2), (0, 1, 2), (2, 2, 0)])
def test_no_channels(ops, rng, channels, depth, outputs):
    x, filter = sample(rng, (1, 3, 3, channels)), sample(rng, (2, 2, depth, outputs))
    ops.Conv2D(input=x, filter=filter, strides=[1] * 4, padding="SAME")
    ops.DepthwiseConv2dNative(input=x, filter=filter, strides=[1] * 4, padding="SAME")
    ops.Conv3D(input=x[None], filter=filter[None], strides=[1] * 5, padding="SAME")
    if channels:
        given = {"out_backprop": x[..., :0], "strides": [1] * 4, "padding": "SAME"}
        ops.Conv2DBackpropInput(input_sizes=np.int32(x.shape), filter=filter, **given)
        ops.Conv2DBackpropFilter(input=x, filter_sizes=np.int32(filter.shape), **given)
