"""The Uniform* ops must give TensorFlow's very bits."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

from csm import Code
from tests.oracle.ops.quantized.test_ranged import bounds, exactly, levels


def scheme(rng, prefix="", axis=-1, count=4, dtype=tf.qint8, scale=1):
    shape = () if axis == -1 else (count,)
    return {
        f"{prefix}scales": np.float32(rng.uniform(0.01, 0.3, shape) * scale),
        f"{prefix}zero_points": np.int32(rng.integers(-20, 20, shape)),
        f"{prefix}quantization_axis": axis,
        f"{prefix}quantization_min_val": bounds(dtype)[0] + 1,
        f"{prefix}quantization_max_val": bounds(dtype)[1],
    }


@pytest.mark.parametrize("axis", [-1, 0, 1])
@pytest.mark.parametrize("dtype", [tf.qint8, tf.quint8, tf.qint32])
def test_conversion(ops, rng, axis, dtype):
    x, own = np.float32(rng.normal(0, 9, (4, 4, 50))), scheme(rng, "", axis, dtype=dtype)
    ops.UniformQuantize(exactly, input=x, Tout=dtype, **own)
    ops.UniformDequantize(exactly, input=levels(rng, x.shape, dtype), Tout=tf.float32, **own)
    wrong = own | {"scales": np.ones(3, np.float32)}
    assert ops.UniformQuantize(input=x, Tout=dtype, **wrong) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("axes", [(-1, -1), (1, -1), (-1, 1), (1, 1), (0, 1)])
@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1, 1e12])
def test_requantize(ops, rng, axes, scale):
    for x in (levels(rng, (4, 4, 50), tf.qint8), levels(rng, (4, 4, 50), tf.qint32, 50000)):
        schemes = scheme(rng, "input_", axes[0], scale=scale) | scheme(rng, "output_", axes[1])
        ops.UniformRequantize(exactly, input=x, Tout=tf.qint8, **schemes)


@pytest.mark.parametrize("axes", [(-1, -1, -1), (2, 0, 2), (2, 0, -1)])
def test_add_and_clip(ops, rng, axes):
    x, y = [levels(rng, shape, tf.qint32, 1 << 26) for shape in ((3, 9, 4), (4,))]
    schemes = {}
    for prefix, axis in zip(("lhs_", "rhs_", "output_"), axes, strict=True):
        schemes |= scheme(rng, prefix, axis, dtype=tf.qint32)
    ops.UniformQuantizedAdd(
        exactly, lhs=x, rhs=x[:1, :1], **schemes | {"rhs_quantization_axis": axes[0]}
    )
    if axes[2] == -1:
        ops.UniformQuantizedAdd(exactly, lhs=x, rhs=y, **schemes)
    low, high = [levels(rng, () if axes[0] == -1 else 4, tf.qint32, 1 << 25) for _ in range(2)]
    own = scheme(rng, "", axes[0], dtype=tf.qint32)
    ops.UniformQuantizedClipByValue(exactly, operand=x, min=low, max=high, **own)


@pytest.mark.parametrize("axes", [(-1, -1), (1, -1), (1, 1), (-1, 1)])
@pytest.mark.parametrize("depth", [5, 4000])
def test_dot(ops, rng, axes, depth):
    weights = {"rhs": levels(rng, (depth, 4), tf.qint8), **scheme(rng, "rhs_", axes[0])}
    ops.UniformQuantizedDot(
        exactly,
        lhs=levels(rng, (6, depth), tf.qint8),
        Tout=tf.qint32,
        **weights,
        **scheme(rng, "lhs_"),
        **scheme(rng, "output_", axes[1], dtype=tf.qint32),
    )
    x = np.float32(
        rng.normal(size=(5, depth)) * [[1], [0], [9], [1], [1]] + [[0], [0], [0], [9], [-9]]
    )
    ops.UniformQuantizedDotHybrid(exactly, lhs=x, Tout=tf.float32, **weights)


CHANNELS_LAST = uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr(
    input_feature_dimension=3,
    input_spatial_dimensions=[1, 2],
    kernel_input_feature_dimension=2,
    kernel_output_feature_dimension=3,
    kernel_spatial_dimensions=[0, 1],
    output_feature_dimension=3,
    output_spatial_dimensions=[1, 2],
).SerializeToString()


@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize(
    ("image", "filters", "attrs"),
    [
        ((2, 3, 7, 8), (4, 3, 2, 3), {"padding": "VALID"}),
        ((2, 3, 7, 8), (4, 3, 3, 3), {"window_strides": [2, 3], "rhs_dilation": [2, 1]}),
        ((2, 3, 7, 8), (4, 3, 3, 3), {"lhs_dilation": [2, 3]}),
        ((2, 3, 7), (4, 3, 2), {"padding": "EXPLICIT", "explicit_padding": [3, 1]}),
        ((1, 2, 4, 8, 4), (4, 2, 1, 2, 3), {"window_strides": [2, 4, 1]}),
        ((2, 6, 5, 5), (4, 3, 2, 2), {"feature_group_count": 2}),
        ((2, 4, 5, 5), (4, 1, 2, 2), {"feature_group_count": 4}),
        ((4, 3, 5, 5), (4, 3, 2, 2), {"batch_group_count": 2}),
        ((2, 7, 8, 3), (3, 2, 3, 4), {"dimension_numbers": CHANNELS_LAST}),
        ((2, 5, 7, 8), (4, 3, 2, 3), {}),
    ],
)
def test_convolution(ops, rng, image, filters, attrs, by_channel):
    axes = (3, 3) if "dimension_numbers" in attrs else (0, 1)
    axes = axes if by_channel else (-1, -1)
    common = {"rhs": levels(rng, filters, tf.qint8), "padding": "SAME", **attrs}
    common |= scheme(rng, "rhs_", axes[0])
    ops.UniformQuantizedConvolution(
        exactly,
        lhs=levels(rng, image, tf.qint8),
        Tout=tf.qint32,
        **common,
        **scheme(rng, "lhs_"),
        **scheme(rng, "output_", axes[1], dtype=tf.qint32),
    )
    x = np.float32(rng.normal(size=image))
    ops.UniformQuantizedConvolutionHybrid(exactly, lhs=x, Tout=tf.float32, **common)
