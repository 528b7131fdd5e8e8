"""Products and convolutions of tensors that are quantised by a scale and a zero point.

A hybrid op takes floats, and quantises each item of their batch to int8 by its own range.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.nn.fake_quantization import round_half_away
from csm.ops.nn.windows import Ints, Sliding
from csm.ops.operands import check_choice, sizes_of, with_rank
from csm.ops.quantized import exact
from csm.ops.quantized.exact import Levels
from csm.ops.quantized.uniform import (
    Scheme,
    arguments,
    clamp,
    rescale,
    round_to_levels,
    unread_bounds,
)
from csm.ops.registry import blas_op
from csm.proto.attrs import attr_bytes
from csm.proto.views import view_of

_STATIC = f"(lhs: Tin, rhs: Tin, {arguments('lhs', 'rhs', 'output')}) -> output: Tout"
_STATIC_DTYPES = {"Tin": (DType.qint8,), "Tout": (DType.qint32,)}
_HYBRID = f"Hybrid(lhs: Tlhs, rhs: Trhs, {arguments('rhs')}) -> output: Tout"
_HYBRID_DTYPES = {"Tlhs": (DType.float32,), "Trhs": (DType.qint8,), "Tout": (DType.float32,)}
# TensorFlow's quantizer writes the last one, though the ops have no such attribute.
_HYBRID_UNREAD = {**unread_bounds("rhs_"), "output_quantization_axis": -1}


def _by_channel(x: Array, scales: Array, zero_points: Array, axis: int, channels: int) -> Scheme:
    """The scheme of a tensor whose channels are last, and were along the axis `channels`."""
    if axis not in (-1, channels):
        raise invalid(f"the quantization axis must be -1 or {channels}, not {axis}")
    return Scheme.of(x.shape, scales, zero_points, x.ndim - 1 if scales.ndim else -1)


def _requantized(sums: Array, schemes: Sequence[Scheme], low: int, high: int) -> Array:
    left, right, target = schemes
    if target.scale.ndim > right.scale.ndim:
        raise invalid("the output cannot be quantized by channel unless rhs is")
    factor = left.scale.astype(float) * right.scale / target.scale
    return clamp(rescale(sums, factor) + target.zero, low, high)


def _quantize_each(x: Array) -> tuple[Array, Scheme]:
    """The levels of a batch, with a scheme for each item."""
    within = tuple(range(1, x.ndim))
    low, high = [f(x, within, keepdims=True, initial=0).astype(float) for f in (np.min, np.max)]
    scale, inverse = (
        ((high - low) / 255).astype(np.float32),
        (255 / (high - low)).astype(np.float32),
    )
    is_flat = (scale == 0) | ~np.isfinite(inverse)
    scale, inverse = np.where(is_flat, 1, scale), np.where(is_flat, 0, inverse)
    zero = np.where(128 - low / scale < 127 + high / scale, -128 - low / scale, 127 - high / scale)
    zero = round_half_away(np.clip(zero, -128, 127)).astype(np.int32)
    return round_to_levels(x, inverse, zero, -128, 127).astype(np.int8), Scheme(scale, zero)


def _dot_shape(x: Fact, y: Fact, *_: Fact) -> Shape:
    return with_rank(x.shape, 2, "lhs")[0], with_rank(y.shape, 2, "rhs")[1]


@blas_op(
    f"UniformQuantizedDot{_STATIC}",
    shape=_dot_shape,
    dtypes=_STATIC_DTYPES,
    ignores=unread_bounds("lhs_", "rhs_"),
)
def dot(
    x: Array,
    y: Array,
    *schemes: Array,
    lhs_quantization_axis: int = -1,
    rhs_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
) -> Array:
    sizes_of(y, "rhs", sizes_of(x, "lhs", None, None)[1], None)
    of_x = _whole(schemes[0], schemes[1], lhs_quantization_axis)
    of_y = _by_channel(y, schemes[2], schemes[3], rhs_quantization_axis, 1)
    target = _by_channel(y, schemes[4], schemes[5], output_quantization_axis, 1)
    sums = exact.product(*exact.factors(x, y, of_x.zero, of_y.zero))
    bounds = output_quantization_min_val, output_quantization_max_val
    return _requantized(sums, (of_x, of_y, target), *bounds)


def _whole(scale: Array, zero_point: Array, axis: int) -> Scheme:
    if axis != -1:
        raise invalid(f"lhs_quantization_axis must be -1, not {axis}")
    return Scheme.of((), scale, zero_point, -1)


@blas_op(
    f"UniformQuantizedDot{_HYBRID}", shape=_dot_shape, dtypes=_HYBRID_DTYPES, ignores=_HYBRID_UNREAD
)
def hybrid_dot(x: Array, y: Array, *scheme: Array, rhs_quantization_axis: int = -1) -> Levels:
    sizes_of(y, "rhs", sizes_of(x, "lhs", None, None)[1], None)
    of_y = _by_channel(y, scheme[0], scheme[1], rhs_quantization_axis, 1)
    levels, of_x = _quantize_each(x)
    sums = exact.product(*exact.factors(levels, y, of_x.zero, of_y.zero))
    return sums.astype(np.float32) * of_x.scale * of_y.scale


class _Layout(NamedTuple):
    """The axes of each tensor, in the order in which a channels-last convolution has them."""

    image: Ints
    filters: Ints
    output: Ints

    @staticmethod
    def of(dimension_numbers: str, x: Array, filters: Array) -> "_Layout":
        spatial = range(2, x.ndim)
        layout = _Layout((0, *spatial, 1), (*spatial, 1, 0), (0, *spatial, 1))
        if dimension_numbers:
            name = "UniformQuantizedConvolutionDimensionNumbersAttr"
            given = view_of(name, attr_bytes(dimension_numbers), "dimension_numbers")
            layout = _Layout(
                (
                    given.input_batch_dimension,
                    *given.input_spatial_dimensions,
                    given.input_feature_dimension,
                ),
                (
                    *given.kernel_spatial_dimensions,
                    given.kernel_input_feature_dimension,
                    given.kernel_output_feature_dimension,
                ),
                (
                    given.output_batch_dimension,
                    *given.output_spatial_dimensions,
                    given.output_feature_dimension,
                ),
            )
        if x.ndim != filters.ndim or any(sorted(axes) != [*range(x.ndim)] for axes in layout):
            raise invalid("lhs and rhs need one rank, and dimension_numbers must name each axis")
        return layout

    def restored(self, output: Array) -> Array:
        return output.transpose(np.argsort(self.output))


class _Windows(NamedTuple):
    strides: Ints
    padding: str
    explicit_padding: Ints
    lhs_dilation: Ints
    rhs_dilation: Ints
    batch_groups: int
    feature_groups: int

    def convolve(self, x: Array, filters: Array, context: Context) -> Levels:
        """Of centred levels, with channels last."""
        self._check_groups(x, filters)
        check_choice(self.padding, ("VALID", "SAME", "EXPLICIT"), "padding")
        ones = (1,) * (x.ndim - 2)
        gaps = self.lhs_dilation or ones
        if len(gaps) != len(ones) or min(gaps, default=1) < 1:
            raise invalid(f"lhs_dilation must be {len(ones)} positive numbers")
        if gaps != ones:
            sizes = [max((n - 1) * gap + 1, 0) for n, gap in zip(x.shape[1:], gaps, strict=False)]
            context.reserve(shape := (len(x), *sizes, x.shape[-1]), x.dtype)
            packed, x = x, np.zeros(shape, x.dtype)
            x[(slice(None), *[slice(None, None, gap) for gap in gaps])] = packed
        if not ones:
            return self._slide(x[:, None], filters[None], (1,), context)[:, 0]
        return self._slide(x, filters, ones, context)

    def _slide(self, x: Array, filters: Array, ones: Ints, context: Context) -> Levels:
        strides, dilations = [(1, *(each or ones), 1) for each in (self.strides, self.rhs_dilation)]
        explicit = (0, 0, *self.explicit_padding, 0, 0) if self.padding == "EXPLICIT" else ()
        sliding = Sliding(strides, self.padding, "NHWC", dilations, explicit)
        window = sliding.over(x.shape, filters.shape[:-2])
        pairs = list(zip(window.before, window.after, strict=True))
        explicit = (0, 0, *[n for pair in pairs for n in pair], 0, 0)
        sliding = sliding._replace(padding="EXPLICIT", explicit_paddings=explicit)
        images = np.concatenate(np.split(x, self.batch_groups), -1) if self.batch_groups > 1 else x
        return exact.convolution(images, filters, sliding, context)

    def _check_groups(self, x: Array, filters: Array) -> None:
        batch, features = self.batch_groups, self.feature_groups
        if min(batch, features) != 1 or filters.shape[-1] % (batch * features) or len(x) % batch:
            raise invalid(f"there cannot be {batch} batch groups and {features} feature groups")
        if x.shape[-1] != features * filters.shape[-2]:
            raise invalid(f"rhs and its groups do not take the {x.shape[-1]} features of lhs")


@blas_op(
    f"UniformQuantizedConvolution{_STATIC}",
    dtypes=_STATIC_DTYPES,
    ignores=unread_bounds("lhs_", "rhs_"),
)
def convolve(
    x: Array,
    filters: Array,
    *schemes: Array,
    context: Context,
    window_strides: Ints = (),
    padding: str,
    explicit_padding: Ints = (),
    lhs_dilation: Ints = (),
    rhs_dilation: Ints = (),
    batch_group_count: int = 1,
    feature_group_count: int = 1,
    dimension_numbers: str = "",
    lhs_quantization_axis: int = -1,
    rhs_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
) -> Array:
    layout = _Layout.of(dimension_numbers, x, filters)
    x, filters = x.transpose(layout.image), filters.transpose(layout.filters)
    of_x = _whole(schemes[0], schemes[1], lhs_quantization_axis)
    own = _by_channel(filters, schemes[2], schemes[3], rhs_quantization_axis, layout.filters[-1])
    target = _by_channel(
        filters, schemes[4], schemes[5], output_quantization_axis, layout.output[-1]
    )
    steps = window_strides, padding, explicit_padding, lhs_dilation, rhs_dilation
    sums = _Windows(*steps, batch_group_count, feature_group_count).convolve(
        *exact.factors(x, filters, of_x.zero, own.zero), context
    )
    bounds = output_quantization_min_val, output_quantization_max_val
    return layout.restored(_requantized(sums, (of_x, own, target), *bounds))


@blas_op(f"UniformQuantizedConvolution{_HYBRID}", dtypes=_HYBRID_DTYPES, ignores=_HYBRID_UNREAD)
def hybrid_convolve(
    x: Array,
    filters: Array,
    *scheme: Array,
    context: Context,
    window_strides: Ints = (),
    padding: str,
    explicit_padding: Ints = (),
    lhs_dilation: Ints = (),
    rhs_dilation: Ints = (),
    batch_group_count: int = 1,
    feature_group_count: int = 1,
    dimension_numbers: str = "",
    rhs_quantization_axis: int = -1,
) -> Array:
    layout = _Layout.of(dimension_numbers, x, filters)
    filters = filters.transpose(layout.filters)
    own = _by_channel(filters, scheme[0], scheme[1], rhs_quantization_axis, layout.filters[-1])
    levels, (scale, zero) = _quantize_each(x.transpose(layout.image))
    steps = window_strides, padding, explicit_padding, lhs_dilation, rhs_dilation
    sums = _Windows(*steps, batch_group_count, feature_group_count).convolve(
        *exact.factors(levels, filters, zero, own.zero), context
    )
    if batch_group_count > 1:
        scale = np.concatenate(np.split(scale, batch_group_count), -1)
        scale = scale.repeat(sums.shape[-1] // batch_group_count, -1)
    return layout.restored(sums.astype(np.float32) * scale * own.scale)
