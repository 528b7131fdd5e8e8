"""The quantised ops must give their NumPy kernels' very bits."""

import numpy as np
import pytest

from csm.dtypes import DType
from csm.errors import Code, Error
from tests.runtime.sketch import Compiled, check, normal


def bounds(*prefixes, most=127):
    ends = {"min": -most, "max": most}
    return {f"{x}quantization_{end}_val": n for x in prefixes for end, n in ends.items()}


BYTES, WORDS = bounds(""), bounds("lhs_", "rhs_", "output_", most=(1 << 31) - 1)
NAMED = {"int8": DType.qint8, "uint8": DType.quint8, "int32": DType.qint32}


def levels(rng, *shape, dtype="int8"):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def stored(g, x):
    return g.Const(value=x, dtype=NAMED[x.dtype.name])


def given(g, x):
    return g.Bitcast(x, type=NAMED[x.dtype.name])


def scheme(rng, count=(), scale=1):
    scales = np.float32(rng.uniform(0.01, 0.3, count) * scale)
    return np.asarray(scales), np.asarray(rng.integers(-128, 128, count), np.int32)


def exactly(build, *inputs, **options):
    return check(build, *inputs, tolerance=0, **options)


@pytest.mark.parametrize("axis", [-1, 0, 1])
@pytest.mark.parametrize("dtype", NAMED.values())
def test_conversion(rng, axis, dtype):
    own, x = scheme(rng, () if axis < 0 else 4), 9 * normal(rng, 4, 4, 50)
    attrs = {"quantization_axis": axis, **BYTES}
    x[0, 0, :4] = np.nan, np.inf, -np.inf, 1e12

    def build(g, x):
        y = g.UniformQuantize(x, *own, Tout=dtype, **attrs)
        return [y, g.UniformDequantize(y, *own, Tout=DType.float32, **attrs)]

    exactly(build, x)


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1, 1e12])
def test_a_layer_s_ending_is_one_chain(rng, scale):
    schemes, bias = [scheme(rng, 4, x) for x in (scale, 1, 1)], levels(rng, 4, dtype="int32")
    axes = {f"{x}_quantization_axis": n for x, n in (("lhs", 1), ("rhs", 0), ("output", 1))}
    limits = np.int32([[-9, -1 << 31, 0, 5], [9, 1 << 30, 1 << 20, 4]])

    def build(g, x):
        flat = [x for pair in schemes for x in pair]
        y = g.UniformQuantizedAdd(given(g, x), stored(g, bias), *flat, **axes, **WORDS)
        ends = [stored(g, x) for x in limits]
        y = g.UniformQuantizedClipByValue(y, *ends, *schemes[2], quantization_axis=1, **BYTES)
        attrs = bounds("input_", "output_") | {"input_quantization_axis": 1}
        return g.UniformRequantize(y, *schemes[2], *target, Tout=DType.qint8, **attrs)

    target = scheme(rng)
    assert exactly(build, levels(rng, 50, 4, dtype="int32")) == ["Chain"]


def uniform(rng, name, weights, axes, zero=None, **attrs):
    """The static op, and the hybrid one."""
    count = () if axes[0] < 0 else weights.shape[axes[0]]
    left, right, target = scheme(rng), scheme(rng, count), scheme(rng, count)
    left = left if zero is None else (left[0], np.int32(zero))
    attrs["rhs_quantization_axis"] = axes[0]

    def static(g, x):
        inputs = given(g, x), stored(g, weights), *left, *right, *target
        extra = {"Tout": DType.qint32, "output_quantization_axis": axes[1], **WORDS}
        return getattr(g, name)(*inputs, **attrs, **extra)

    def hybrid(g, x):
        op = getattr(g, f"{name}Hybrid")
        return op(x, stored(g, weights), *right, Tout=DType.float32, **attrs, **bounds("rhs_"))

    return static, hybrid


@pytest.mark.parametrize("axes", [(-1, -1), (1, 1)])
@pytest.mark.parametrize("depth", [5, 4001])
def test_dot(rng, axes, depth):
    static, hybrid = uniform(rng, "UniformQuantizedDot", levels(rng, depth, 37), axes)
    x = normal(rng, 4, depth) * np.float32([[1], [0], [9], [1]])
    x[3] += 9
    assert "IntegerProduct" in exactly(static, levels(rng, 13, depth))
    assert "IntegerProduct" in exactly(hybrid, x)


def test_sums_wrap_around(rng):
    weights = np.full((40_000, 3), -128, np.int8)
    ones = np.float32(1)

    def build(g, x):
        schemes = ones, np.int32(127), ones, np.int32(127), ones, np.int32(0)
        inputs = given(g, x), stored(g, weights)
        return g.UniformQuantizedDot(*inputs, *schemes, Tout=DType.qint32, **WORDS)

    exactly(build, weights.T.copy())
    assert Compiled(build, [weights.T])(weights.T.copy())[0][0, 0] == 40_000 * 255**2 - (1 << 32)


@pytest.mark.parametrize("axes", [(-1, -1), (0, 1)])
@pytest.mark.parametrize(
    ("image", "filters", "attrs", "kernel"),
    [
        ((2, 3, 7, 8), (4, 3, 2, 3), {"padding": "VALID"}, "Convolution"),
        ((2, 33, 17, 18), (40, 33, 3, 3), {}, "IntegerConvolution"),
        ((2, 32, 7, 8), (5, 32, 1, 1), {}, "IntegerProduct"),
        ((2, 16, 7, 8), (4, 16, 1, 3), {"window_strides": (4, 3)}, "IntegerConvolution"),
        ((1, 17, 4, 8, 4), (4, 17, 1, 2, 3), {"rhs_dilation": (1, 2, 1)}, "IntegerConvolution"),
        ((2, 16, 70), (4, 16, 5), {}, "IntegerConvolution"),
        ((2, 6, 5, 5), (4, 3, 2, 2), {"feature_group_count": 2}, "Convolution"),
        ((2, 40, 5, 5), (40, 1, 3, 3), {"feature_group_count": 40}, "Sliding"),
        ((2, 64, 5, 5), (4, 32, 3, 3), {"feature_group_count": 2}, "NumPy"),
        ((4, 3, 5, 5), (4, 3, 2, 2), {"batch_group_count": 2}, "NumPy"),
        ((2, 3, 7, 8), (4, 3, 3, 3), {"lhs_dilation": (2, 3)}, "NumPy"),
    ],
)
def test_convolution(rng, image, filters, attrs, kernel, axes):
    attrs = {"padding": "SAME", **attrs}
    static, hybrid = uniform(
        rng, "UniformQuantizedConvolution", levels(rng, *filters), axes, **attrs
    )
    assert kernel in exactly(static, levels(rng, *image), all_native=kernel != "NumPy")
    assert kernel in exactly(hybrid, normal(rng, *image), all_native=kernel != "NumPy")


def test_a_zero_point_beyond_the_levels_is_left_to_numpy(rng):
    static, _ = uniform(rng, "UniformQuantizedDot", levels(rng, 50, 7), (-1, -1), zero=1 << 20)
    assert "IntegerProduct" not in exactly(static, levels(rng, 3, 50), all_native=False)


def test_a_misfit_is_the_kernel_s_error(rng):
    static, _ = uniform(rng, "UniformQuantizedDot", levels(rng, 50, 7), (-1, -1))
    with pytest.raises(Error, match="rhs must have shape") as caught:
        Compiled(static, [x := levels(rng, 3, 49)])(x)
    assert caught.value.code is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("ends", [(-1, 3), (0, 6), (-2, 0), (1000, 1001), (-9, -8)])
@pytest.mark.parametrize("stride", [1, 3])
def test_tf1_s_ranges_may_change_with_each_call(rng, ends, stride):
    filters, matrix = levels(rng, 2, 2, 20, 9, dtype="uint8"), levels(rng, 9, 70, dtype="uint8")

    def build(g, image, rows, low, high):
        window = {"strides": (1, stride, stride, 1), "padding": "SAME"}
        ranges = low, high, -0.3, 0.5
        return [
            *g.QuantizedConv2D(given(g, image), stored(g, filters), *ranges, **window),
            *g.QuantizedMatMul(given(g, rows), stored(g, matrix), *ranges, transpose_b=True),
        ]

    inputs = levels(rng, 2, 9, 12, 20, dtype="uint8"), levels(rng, 5, 70, dtype="uint8")
    kernels = exactly(build, *inputs, *[np.array(x, np.float32) for x in ends], all_native=False)
    assert {"IntegerConvolution", "IntegerProduct"} <= {*kernels}
