"""TF1's quantised ops must give TensorFlow's very bits."""

import numpy as np
import pytest
import tensorflow as tf

from csm import Code

exactly = np.testing.assert_array_equal


def bounds(dtype):
    limits = np.iinfo(dtype.name[1:])
    return limits.min, limits.max


def levels(rng, shape, dtype=tf.quint8, most=None):
    low, high = (-most, most) if most else bounds(dtype)
    return tf.constant(rng.integers(low, high + 1, shape).astype(dtype.name.lstrip("q")), dtype)


def ends(rng, low, high, scale=1):
    start = -rng.uniform(0, 9) * rng.choice([0, 1, 1, 1])
    return {low: np.float32(start * scale), high: np.float32(rng.uniform(0.1, 9) * scale)}


@pytest.mark.parametrize("depth", [1, 7, 3000])
@pytest.mark.parametrize("flipped", [False, True])
def test_matmul(ops, rng, depth, flipped):
    a, b = [levels(rng, s[:: -1 if flipped else 1]) for s in ((3, depth), (depth, 5))]
    ranges = ends(rng, "min_a", "max_a") | ends(rng, "min_b", "max_b")
    ops.QuantizedMatMul(exactly, a=a, b=b, transpose_a=flipped, transpose_b=flipped, **ranges)
    empty = ranges | {"max_a": ranges["min_a"]}
    assert ops.QuantizedMatMul(a=a, b=b, **empty) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("stride", [1, 2, 3, 5])
@pytest.mark.parametrize("size", [(1, 1), (3, 3), (2, 5)])
def test_convolution(ops, rng, padding, stride, size):
    ops.QuantizedConv2D(
        exactly,
        input=levels(rng, (2, 10, 9, 3)),
        filter=levels(rng, (*size, 3, 4)),
        strides=[1, stride, stride, 1],
        padding=padding,
        **ends(rng, "min_input", "max_input"),
        **ends(rng, "min_filter", "max_filter"),
    )


@pytest.mark.parametrize("shapes", [((9,), (9,)), ((), (4, 5)), ((4, 5), (1,)), ((2, 4, 5), (5,))])
def test_add_and_multiply(ops, rng, shapes):
    for op in (ops.QuantizedAdd, ops.QuantizedMul) * 10:
        x, y = [levels(rng, shape) for shape in shapes]
        op(exactly, x=x, y=y, **ends(rng, "min_x", "max_x"), **ends(rng, "min_y", "max_y"))


@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint8])
def test_bias_and_pooling(ops, rng, dtype):
    for step in range(1, 9):
        x = {"input": levels(rng, (2, 7, 8, 5), dtype), **ends(rng, "min_input", "max_input")}
        bias = {"bias": levels(rng, 5, dtype), **ends(rng, "min_bias", "max_bias")}
        ops.QuantizedBiasAdd(exactly, **x, **bias, out_type=tf.qint32)
        window = {"ksize": [1, 3, 2, 1], "strides": [1, step, 2, 1]}
        for pool in (ops.QuantizedMaxPool, ops.QuantizedAvgPool):
            pool(exactly, **x, **window, padding=["SAME", "VALID"][step % 2])


@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint32])
def test_activations_and_shapes(ops, rng, dtype):
    for _ in range(10):
        x = levels(rng, (6, 20), dtype)
        for op in (ops.QuantizedRelu, ops.QuantizedRelu6):
            op(exactly, features=x, out_type=dtype, **ends(rng, "min_features", "max_features"))
        shape = np.int32([3, -1])
        ops.QuantizedReshape(exactly, tensor=x, shape=shape, **ends(rng, "input_min", "input_max"))
        lows, highs = zip(*[ends(rng, 0, 1).values() for _ in range(2)], strict=True)
        ops.QuantizedConcat(
            exactly,
            concat_dim=np.int32(1),
            values=[x, levels(rng, (6, 3), dtype)],
            input_mins=list(lows),
            input_maxes=list(highs),
        )


def test_requantization(ops, rng):
    for most in (1 << 20, 1 << 30) * 20:
        reach = np.float32(rng.uniform(1e4, 3e4))
        x = {"input": levels(rng, 500, tf.qint32, most), "input_min": -reach, "input_max": reach}
        ops.RequantizationRange(exactly, **x)
        ops.QuantizeDownAndShrinkRange(exactly, **x, out_type=tf.quint8)
        for dtype in (tf.quint8, tf.qint8):
            wanted = ends(rng, "requested_output_min", "requested_output_max")
            ops.Requantize(exactly, **x, **wanted, out_type=dtype)


@pytest.mark.parametrize("scales", [False, True])
def test_batch_norm(ops, rng, scales):
    inputs = {"t": levels(rng, (2, 3, 4, 9))}
    inputs |= {name: levels(rng, 9) for name in ("m", "v", "beta", "gamma")}
    for name in list(inputs):
        inputs |= ends(rng, f"{name}_min", f"{name}_max")
    ops.QuantizedBatchNormWithGlobalNormalization(
        exactly,
        **inputs | {"v_min": np.float32(0)},
        out_type=tf.qint32,
        variance_epsilon=0.01,
        scale_after_normalization=scales,
    )


@pytest.mark.parametrize("given", [{}, {"output_range_given": True, "given_y_max": 2.0}])
def test_instance_norm(ops, rng, given):
    ops.QuantizedInstanceNorm(x=levels(rng, (2, 4, 5, 3)), **ends(rng, "x_min", "x_max"), **given)


@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint32, tf.float32])
@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resize(ops, rng, dtype, mode):
    for channels, size in ((1, (9, 21)), (3, (3, 11)), (4, (1, 2))):
        x = levels(rng, (2, 5, 6, channels), dtype, 200 if dtype == tf.float32 else None)
        ops.QuantizedResizeBilinear(
            images=x, size=np.int32(size), **ends(rng, "min", "max"), **mode
        )
