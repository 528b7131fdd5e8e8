"""The gradients of pooling, and the ops that say where each maximum came from."""

import math

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, unchanged
from csm.ops.nn.channel_order import from_channels_last, split_axes, to_channels_last
from csm.ops.nn.convolution import check_gradient, given_shape
from csm.ops.nn.pooling import (
    dynamic,
    padded,
    planar,
    pooled_shape,
    pooling_window,
    volumetric,
    window_areas,
)
from csm.ops.nn.windows import Ints, Sliding, taps, window_op
from csm.ops.numeric import NUMBER, finite_range, widened


def _maxima(x: Array, ksize: Ints, sliding: Sliding) -> tuple[Array, Array]:
    """Each window's maximum and the flat index of its first occurrence, with the channels last."""
    window = pooling_window(x.shape, ksize, sliding)
    image = to_channels_last(x, sliding.data_format)
    best = np.full((len(x), *window.output, image.shape[-1]), finite_range(x.dtype)[0], x.dtype)
    pixels = np.arange(math.prod(image.shape[:-1])).reshape(*image.shape[:-1], 1)
    found: Array = np.full(best.shape, -1, np.int32 if pixels.size < 1 << 31 else np.int64)
    for _, outputs, inputs in taps(window, image.shape[1:-1]):
        wins = (image[inputs] > best[outputs]) | (found[outputs] < 0)
        best[outputs] = np.where(wins, image[inputs], best[outputs])
        found[outputs] += wins * (pixels[inputs].astype(found.dtype) - found[outputs])
    places = found.astype(np.int64) * image.shape[-1] + np.arange(image.shape[-1])
    return best, np.maximum(places, -1)


def scatter_sum(values: Array, positions: Array, shape: Ints) -> Array:
    """Add each value at its flat position. Position -1 is nowhere."""
    weights = values.ravel().astype(np.float64)
    sums = np.bincount(positions.ravel() + 1, weights, math.prod(shape) + 1)
    return sums[1:].reshape(shape).astype(values.dtype)


def _max_gradient(x: Array, y: Array, gradient: Array, ksize: Ints, sliding: Sliding) -> Array:
    for given in (y, gradient):
        check_gradient(given.shape, pooled_shape(x.shape, ksize, sliding))
    layout = sliding.data_format
    _, found = _maxima(x, ksize, sliding)
    sums = scatter_sum(to_channels_last(gradient, layout), found, to_channels_last(x, layout).shape)
    return from_channels_last(sums, layout)


def _shared_max_gradient(
    x: Array, y: Array, gradient: Array, ksize: Ints, sliding: Sliding
) -> Array:
    """In 3-D, TensorFlow gives the whole gradient to every input that is close to the maximum."""
    for given in (y, gradient):
        check_gradient(given.shape, pooled_shape(x.shape, ksize, sliding))
    window, layout = pooling_window(x.shape, ksize, sliding), sliding.data_format
    image, best, errors = (widened(to_channels_last(t, layout)) for t in (x, y, gradient))
    result = np.zeros(image.shape, errors.dtype)
    for _, outputs, inputs in taps(window, image.shape[1:-1]):
        result[inputs] += errors[outputs] * (abs(image[inputs] - best[outputs]) < 1e-5)
    return from_channels_last(result.astype(gradient.dtype, copy=False), layout)


def _max_second_gradient(
    x: Array, y: Array, gradient: Array, ksize: Ints, sliding: Sliding
) -> Array:
    check_gradient(y.shape, pooled_shape(x.shape, ksize, sliding))
    check_gradient(gradient.shape, x.shape)
    _, found = _maxima(x, ksize, sliding)
    chosen = to_channels_last(gradient, sliding.data_format).ravel()[found]
    return from_channels_last(chosen, sliding.data_format)


def _like_output(x: Fact, y: Fact, *_: Fact) -> Shape:
    return y.shape


_TENSORS = "orig_output: T, grad: T"
_SIZES = "ksize: int32, strides: int32"
window_op(f"MaxPoolGrad(orig_input: T=float32, {_TENSORS}) -> output: T", shape=unchanged)(
    padded(_max_gradient)
)
window_op(
    f"MaxPoolGradV2(orig_input: T=float32, {_TENSORS}, {_SIZES}) -> output: T", shape=unchanged
)(dynamic(_max_gradient))
window_op(
    "MaxPool3DGrad(orig_input: TInput=float32, orig_output: TInput, grad: T=float32) -> output: T",
    shape=unchanged,
    dtypes={"T": NUMBER, "TInput": NUMBER},
)(volumetric(_shared_max_gradient))
window_op(f"MaxPoolGradGrad(orig_input: T, {_TENSORS}) -> output: T", shape=_like_output)(
    planar(_max_second_gradient)
)
window_op(
    f"MaxPoolGradGradV2(orig_input: T, {_TENSORS}, {_SIZES}) -> output: T", shape=_like_output
)(dynamic(_max_second_gradient))
window_op(f"MaxPool3DGradGrad(orig_input: T, {_TENSORS}) -> output: T", shape=_like_output)(
    volumetric(_max_second_gradient)
)


def _average_gradient(
    shape: Ints, gradient: Array, ksize: Ints, sliding: Sliding, context: Context
) -> Array:
    check_gradient(gradient.shape, pooled_shape(shape, ksize, sliding))
    window = pooling_window(shape, ksize, sliding)
    batch, extents, channels = split_axes(shape, sliding.data_format)
    context.reserve(shape, gradient.dtype)
    shares = widened(to_channels_last(gradient, sliding.data_format))
    shares = shares / window_areas(window, extents)
    result = np.zeros((batch, *extents, channels), shares.dtype)
    for _, outputs, inputs in taps(window, extents):
        result[inputs] += shares[outputs]
    return from_channels_last(result.astype(gradient.dtype, copy=False), sliding.data_format)


def _given_input_shape(sizes: Fact, gradient: Fact, *, ksize: Ints) -> Shape:
    return (None,) * len(ksize) if sizes.value is None else given_shape(sizes.value, len(ksize))


@window_op("AvgPoolGrad(orig_input_shape: int32, grad: T) -> output: T", shape=_given_input_shape)
def average_pool_gradient(
    sizes: Array,
    gradient: Array,
    *,
    context: Context,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
) -> Array:
    sliding = Sliding(strides, padding, data_format)
    return _average_gradient(given_shape(sizes, 4), gradient, ksize, sliding, context)


@window_op("AvgPool3DGrad(orig_input_shape: int32, grad: T) -> output: T", shape=_given_input_shape)
def average_pool_3d_gradient(
    sizes: Array,
    gradient: Array,
    *,
    context: Context,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NDHWC",
) -> Array:
    sliding = Sliding(strides, padding, data_format)
    return _average_gradient(given_shape(sizes, 5), gradient, ksize, sliding, context)


def _argmax_shapes(x: Fact, *, ksize: Ints, strides: Ints, padding: str) -> list[Shape]:
    return [pooled_shape(x.shape, ksize, Sliding(strides, padding, "NHWC"))] * 2


def _batch_offsets(x: Array) -> Array:
    return np.arange(len(x)).reshape(-1, 1, 1, 1) * math.prod(x.shape[1:])


@window_op("MaxPoolWithArgmax(input: T) -> output: T, argmax: Targmax=int64", shape=_argmax_shapes)
def max_pool_with_argmax(
    x: Array,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    Targmax: DType,
    include_batch_in_index: bool = False,
) -> tuple[Array, Array]:
    best, found = _maxima(x, ksize, Sliding(strides, padding, "NHWC"))
    if not include_batch_in_index:
        found -= _batch_offsets(x)
    return best, found.astype(Targmax.numpy, copy=False)


@window_op(
    "MaxPoolGradWithArgmax(input: T, grad: T, argmax: Targmax) -> output: T", shape=unchanged
)
def max_pool_gradient_with_argmax(
    x: Array,
    gradient: Array,
    argmax: Array,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    include_batch_in_index: bool = False,
) -> Array:
    for given in (gradient, argmax):
        check_gradient(given.shape, pooled_shape(x.shape, ksize, Sliding(strides, padding, "NHWC")))
    positions = argmax if include_batch_in_index else argmax + _batch_offsets(x)
    if positions.size and not 0 <= positions.min() <= positions.max() < x.size:
        raise invalid("argmax points outside the input")
    return scatter_sum(gradient, positions, x.shape)
