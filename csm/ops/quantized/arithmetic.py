"""Sums, products and convolutions of TF1's quantised tensors."""

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, broadcast_shapes
from csm.ops.nn.windows import Ints, Sliding, check_window
from csm.ops.operands import require_min_rank, sizes_of, with_rank
from csm.ops.quantized import exact
from csm.ops.quantized.exact import Levels
from csm.ops.quantized.ranges import Range
from csm.ops.quantized.requantization import Ranged, shaped_like_first
from csm.ops.registry import blas_op, op

_BYTES, _WORDS = (DType.quint8,), (DType.qint32,)
_BINARY = {"T1": _BYTES, "T2": _BYTES, "Toutput": _WORDS}
_X_AND_Y = (
    "(x: T1, y: T2, min_x: float32, max_x: float32, min_y: float32, max_y: float32)"
    " -> z: Toutput=qint32, min_z: float32, max_z: float32"
)


def _ranges(x: Array, y: Array, ends: tuple[Array, ...]) -> tuple[Range, Range]:
    return Range.of(x, *ends[:2]).require_width(), Range.of(y, *ends[2:]).require_width()


def _product_shapes(
    a: Fact, b: Fact, *_: Fact, transpose_a: bool, transpose_b: bool
) -> list[Shape]:
    rows, columns = (
        with_rank(a.shape, 2, "a")[transpose_a],
        with_rank(b.shape, 2, "b")[not transpose_b],
    )
    return [(rows, columns), (), ()]


def _convolved_shapes(x: Fact, filters: Fact, *_: Fact, strides: Ints, padding: str) -> list[Shape]:
    *sizes, _depth, count = with_rank(filters.shape, 4, "filter")
    return [Sliding(strides, padding, "NHWC").output_shape(x.shape, tuple(sizes), count), (), ()]


def _broadcast_shapes(x: Fact, y: Fact, *_: Fact) -> list[Shape]:
    return [broadcast_shapes(x.shape, y.shape), (), ()]


@blas_op(
    "QuantizedMatMul(a: T1, b: T2, min_a: float32, max_a: float32, min_b: float32, max_b: float32)"
    " -> out: Toutput=qint32, min_out: float32, max_out: float32",
    shape=_product_shapes,
    dtypes=_BINARY,
    ignores={"Tactivation": DType.quint8},
)
def matmul(
    a: Array, b: Array, *ends: Array, transpose_a: bool = False, transpose_b: bool = False
) -> Ranged:
    of_a, of_b = _ranges(a, b, ends)
    sums = multiplied(a, b, of_a.zero, of_b.zero, transpose_a=transpose_a, transpose_b=transpose_b)
    return of_a.times(of_b).with_levels(sums)


def multiplied(
    a: Levels, b: Levels, *zeros: Levels, transpose_a: bool, transpose_b: bool
) -> Levels:
    for name, x in ("a", a), ("b", b):
        sizes_of(x, name, None, None)
    a, b = a.transpose() if transpose_a else a, b.transpose() if transpose_b else b
    sizes_of(b, "b", a.shape[1], None)
    return exact.product(*exact.factors(a, b, *zeros))


@blas_op(
    "QuantizedConv2D(input: Tinput, filter: Tfilter, min_input: float32, max_input: float32,"
    " min_filter: float32, max_filter: float32)"
    " -> output: out_type=qint32, min_output: float32, max_output: float32",
    dtypes={"Tinput": _BYTES, "Tfilter": _BYTES, "out_type": _WORDS},
    shape=_convolved_shapes,
    check=check_window,
)
def convolve(
    x: Array,
    filters: Array,
    *ends: Array,
    context: Context,
    strides: Ints,
    padding: str,
    dilations: Ints = (1, 1, 1, 1),
) -> Ranged:
    of_x, of_filters = Range.of(x, *ends[:2]), Range.of(filters, *ends[2:])
    sums = convolved(x, filters, of_x.zero, of_filters.zero, context, strides, padding, dilations)
    return of_x.times(of_filters).with_levels(sums)


def convolved(
    x: Levels,
    filters: Levels,
    x_zero: Levels,
    filters_zero: Array,
    context: Context,
    strides: Ints,
    padding: str,
    dilations: Ints,
) -> Levels:
    sizes_of(filters, "filter", None, None, sizes_of(x, "input", *[None] * 4)[3], None)
    sliding = Sliding(strides, padding, "NHWC")
    window = sliding.over(x.shape, filters.shape[:2])
    if strides[1] != strides[2] or dilations != (1, 1, 1, 1):
        raise invalid("both strides must be the same, and the dilations must be 1")
    # Where the strides leave the last pixels unused, TensorFlow centres the windows.
    rows, columns = [
        max(extent - (count - 1) * strides[1] - size - (padding == "VALID"), 0) // 2
        for extent, count, size in zip(x.shape[1:], window.output, window.sizes, strict=False)
    ]
    factors = exact.factors(x[:, rows:, columns:], filters, x_zero, filters_zero)
    return exact.convolution(*factors, sliding, context)


@op(f"QuantizedMul{_X_AND_Y}", shape=_broadcast_shapes, dtypes=_BINARY)
def multiply(x: Array, y: Array, *ends: Array) -> Ranged:
    of_x, of_y = _ranges(x, y, ends)
    return of_x.times(of_y).with_levels(exact.centred(x, of_x.zero) * exact.centred(y, of_y.zero))


@op(f"QuantizedAdd{_X_AND_Y}", shape=_broadcast_shapes, dtypes=_BINARY)
def add(x: Array, y: Array, *ends: Array) -> Ranged:
    of_x, of_y = _ranges(x, y, ends)
    total = Range.around_zero(max(of_x.reach, of_y.reach) * (1 << 14))

    def moved(levels: Array, own: Range, is_scalar: bool) -> Array:
        if is_scalar:
            return total.levels(own.values(levels))
        start, second = total.unclamped(own.values(np.arange(2)))
        return total.clamped(start + levels * (second - start))

    return total.with_levels(moved(x, of_x, x.size == 1) + moved(y, of_y, y.size == 1 != x.size))


@op(
    "QuantizedBiasAdd(input: T1, bias: T2, min_input: float32, max_input: float32,"
    " min_bias: float32, max_bias: float32)"
    " -> output: out_type, min_out: float32, max_out: float32",
    shape=shaped_like_first,
    dtypes={**dict.fromkeys(("T1", "T2"), (DType.quint8, DType.qint8)), "out_type": _WORDS},
)
def add_bias(x: Array, bias: Array, *ends: Array) -> Ranged:
    of_x, of_bias = Range.of(x, *ends[:2]), Range.of(bias, *ends[2:])
    require_min_rank(x.shape, 2, "input")
    if bias.shape != x.shape[-1:] or not bias.size:
        raise invalid(f"a bias of {format_shape(bias.shape)} cannot join {format_shape(x.shape)}")
    total = Range.around_zero(max(of_x.high, -of_x.low, of_bias.high, -of_bias.low) * (1 << 17))
    offsets = total.rough_levels(of_bias.rough_values(bias)) + total.levels(0)
    every_level = np.arange(256).astype(x.dtype)
    table = total.rough_levels(of_x.rough_values(every_level))
    return total.with_levels(table[x.view(np.uint8)] + offsets)
