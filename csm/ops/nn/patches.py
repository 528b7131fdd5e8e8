"""Other ops over sliding windows: extracting them, and grey-scale dilation."""

import math

import numpy as np

from csm.dtypes import Array, Shape, shapes_agree
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, known, unchanged
from csm.ops.nn.convolution import check_gradient
from csm.ops.nn.pooling_gradients import scatter_sum
from csm.ops.nn.windows import Ints, Sliding, centered, check_window, patches, taps
from csm.ops.numeric import finite_range
from csm.ops.operands import Operand, with_rank
from csm.ops.registry import op


def _patches_shape(x: Operand, ksizes: Ints, sliding: Sliding, rank: int) -> Shape:
    channels = with_rank(x.shape, rank, "the input")[-1]
    if len(ksizes) != rank:
        raise invalid(f"ksizes must have {rank} items, not {len(ksizes)}")
    return sliding.output_shape(x.shape, ksizes[1:-1], channels and channels * math.prod(ksizes))


def _extract(x: Array, ksizes: Ints, sliding: Sliding, rank: int, context: Context) -> Array:
    shape = known(_patches_shape(x, ksizes, sliding, rank))
    context.reserve(shape, x.dtype)
    window = sliding.over(x.shape, ksizes[1:-1])
    return patches(centered(x, window, sliding), window).copy().reshape(shape)


def _image_shape(x: Fact, *, ksizes: Ints, strides: Ints, rates: Ints, padding: str) -> Shape:
    return _patches_shape(x, ksizes, Sliding(strides, padding, "NHWC", rates), 4)


@op("ExtractImagePatches(images: T) -> patches: T", shape=_image_shape, check=check_window)
def image_patches(
    x: Array, *, context: Context, ksizes: Ints, strides: Ints, rates: Ints, padding: str
) -> Array:
    return _extract(x, ksizes, Sliding(strides, padding, "NHWC", rates), 4, context)


def _volume_shape(x: Fact, *, ksizes: Ints, strides: Ints, padding: str) -> Shape:
    return _patches_shape(x, ksizes, Sliding(strides, padding, "NDHWC"), 5)


@op("ExtractVolumePatches(input: T) -> patches: T", shape=_volume_shape, check=check_window)
def volume_patches(
    x: Array, *, context: Context, ksizes: Ints, strides: Ints, padding: str
) -> Array:
    return _extract(x, ksizes, Sliding(strides, padding, "NDHWC"), 5, context)


def _dilated_shape(
    x: Operand, filter: Operand, *, strides: Ints, rates: Ints, padding: str
) -> Shape:
    channels = with_rank(x.shape, 4, "the input")[-1]
    height, width, depth = with_rank(filter.shape, 3, "the filter")
    if not shapes_agree((channels,), (depth,)):
        raise invalid(f"the input has {channels} channels, but the filter has {depth}")
    return Sliding(strides, padding, "NHWC", rates).output_shape(x.shape, (height, width), channels)


@op("Dilation2D(input: T, filter: T) -> output: T", shape=_dilated_shape, check=check_window)
def dilation(x: Array, filter: Array, *, strides: Ints, rates: Ints, padding: str) -> Array:
    shape = known(_dilated_shape(x, filter, strides=strides, rates=rates, padding=padding))
    window = Sliding(strides, padding, "NHWC", rates).over(x.shape, filter.shape[:2])
    best = np.full(shape, finite_range(x.dtype)[0], x.dtype)
    for place, outputs, inputs in taps(window, x.shape[1:3]):
        np.fmax(best[outputs], x[inputs] + filter[place], out=best[outputs])
    return best


def _winners(
    x: Array, filter: Array, gradient: Array, strides: Ints, rates: Ints, padding: str
) -> tuple[Array, Array]:
    """For each output, the flat positions in the input and in the filter that made it."""
    best = dilation(x, filter, strides=strides, rates=rates, padding=padding)
    check_gradient(gradient.shape, best.shape)
    window = Sliding(strides, padding, "NHWC", rates).over(x.shape, filter.shape[:2])
    in_x, in_filter = (np.arange(t.size).reshape(t.shape) for t in (x, filter))
    from_x, from_filter = np.full((2, *best.shape), -1)
    for place, outputs, inputs in reversed(list(taps(window, x.shape[1:3]))):
        wins = x[inputs] + filter[place] == best[outputs]
        np.copyto(from_x[outputs], in_x[inputs], where=wins)
        np.copyto(from_filter[outputs], in_filter[place], where=wins)
    return from_x, from_filter


_INPUTS = "(input: T, filter: T, out_backprop: T)"


@op(f"Dilation2DBackpropInput{_INPUTS} -> in_backprop: T", shape=unchanged, check=check_window)
def dilation_input_gradient(
    x: Array, filter: Array, gradient: Array, *, strides: Ints, rates: Ints, padding: str
) -> Array:
    positions, _ = _winners(x, filter, gradient, strides, rates, padding)
    return scatter_sum(gradient, positions, x.shape)


@op(
    f"Dilation2DBackpropFilter{_INPUTS} -> filter_backprop: T",
    shape=lambda x, filter, gradient: filter.shape,
    check=check_window,
)
def dilation_filter_gradient(
    x: Array, filter: Array, gradient: Array, *, strides: Ints, rates: Ints, padding: str
) -> Array:
    _, positions = _winners(x, filter, gradient, strides, rates, padding)
    return scatter_sum(gradient, positions, filter.shape)
