"""Convolutions and transposed convolutions, as matrix products.

A filter is [*window, input channels per group, output channels]. A depthwise convolution is the
case of one group per input channel.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.nn.channel_order import (
    from_channels_last,
    is_channels_first,
    join_axes,
    split_axes,
    to_channels_last,
)
from csm.ops.nn.windows import Ints, Region, Sizes, Sliding, centered, convolution_op, patches, taps
from csm.ops.numeric import widened
from csm.ops.operands import with_rank
from csm.ops.traits import Cost

CUDNN = {"use_cudnn_on_gpu": True}
_MOST_PATCH_ELEMENTS = 1 << 20


def planar(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give `function` the attributes of a 2-D convolution, as a `Sliding` after its inputs."""

    def with_attrs(
        *inputs: Any,
        strides: Ints,
        padding: str,
        explicit_paddings: Ints = (),
        data_format: str = "NHWC",
        dilations: Ints = (1, 1, 1, 1),
    ) -> Any:
        _check_strides(strides, 4)
        sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
        return function(*inputs, sliding)

    return with_attrs


def volumetric(function: Callable[..., Any]) -> Callable[..., Any]:
    """`planar` for three spatial axes."""

    def with_attrs(
        *inputs: Any,
        strides: Ints,
        padding: str,
        data_format: str = "NDHWC",
        dilations: Ints = (1, 1, 1, 1, 1),
    ) -> Any:
        _check_strides(strides, 5)
        return function(*inputs, Sliding(strides, padding, data_format, dilations))

    return with_attrs


def planar_with_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """`planar` for a kernel whose last argument is the context."""

    def with_attrs(
        *inputs: Array,
        context: Context,
        strides: Ints,
        padding: str,
        explicit_paddings: Ints = (),
        data_format: str = "NHWC",
        dilations: Ints = (1, 1, 1, 1),
    ) -> Any:
        _check_strides(strides, 4)
        sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
        return function(*inputs, sliding, context)

    return with_attrs


def _check_strides(strides: Ints, rank: int) -> None:
    if len(strides) != rank:
        raise invalid(f"strides must have {rank} items, not {len(strides)}")


def convolved_shape(input_shape: Shape, filter_shape: Shape, sliding: Sliding) -> Sizes:
    rank = len(sliding.strides)
    input_shape = with_rank(input_shape, rank, "the input")
    *sizes, depth, outputs = with_rank(filter_shape, rank, "the filter")
    shape = sliding.output_shape(input_shape, tuple(sizes), outputs)
    _, _, channels = split_axes(input_shape, sliding.data_format)
    if depth == 0:
        raise invalid("the filter must take at least one channel")
    if rank == 5 and 0 in (channels, outputs):
        raise invalid("a 3-D convolution must take and give at least one channel")
    if channels and depth:
        if channels % depth:
            raise invalid(f"the input has {channels} channels, but the filter takes {depth}")
        if outputs and outputs % (channels // depth):
            raise invalid(f"{outputs} output channels do not make {channels // depth} groups")
    return shape


def as_grouped(input_shape: Shape, filter_shape: Shape, sliding: Sliding) -> tuple[Any, ...]:
    """The shape of a depthwise filter, seen as one group per channel."""
    height, width, depth, multiplier = with_rank(filter_shape, 4, "the filter")
    _, _, channels = split_axes(with_rank(input_shape, 4, "the input"), sliding.data_format)
    if not shapes_agree((channels,), (depth,)):
        raise invalid(f"the input has {channels} channels, but the filter takes {depth}")
    return height, width, 1, None if depth is None or multiplier is None else depth * multiplier


def check_gradient(gradient: Shape, output: Shape) -> None:
    if not shapes_agree(gradient, output):
        raise invalid(
            f"the gradient has shape {format_shape(gradient)}, "
            f"but the output has shape {format_shape(output)}"
        )


def convolve(x: Array, filter: Array, sliding: Sliding) -> Array:
    convolved_shape(x.shape, filter.shape, sliding)
    window = sliding.over(x.shape, filter.shape[:-2])
    image = widened(centered(to_channels_last(x, sliding.data_format), window, sliding))
    weights = widened(filter)
    depth, outputs = filter.shape[-2:]
    groups = image.shape[-1] // depth
    result = np.zeros((len(x), *window.output, outputs), image.dtype)
    if depth == 1 and groups > 1 and outputs:
        image = image.repeat(outputs // groups, -1) if outputs > groups else image
        for place, targets, sources in taps(window, image.shape[1:-1]):
            result[targets] += image[sources] * weights[place]
    elif result.size and groups:
        places = math.prod(window.sizes)
        matrices = weights.reshape(places * depth, groups, -1).transpose(1, 0, 2)
        view = patches(image, window)
        for block in _blocks(result.shape[:-1], _MOST_PATCH_ELEMENTS // (places * depth * groups)):
            rows = view[block].reshape(-1, places, groups, depth).transpose(2, 0, 1, 3)
            into = result[block].reshape(-1, groups, outputs // groups).transpose(1, 0, 2)
            np.matmul(rows.reshape(groups, -1, places * depth), matrices, out=into)
    return from_channels_last(result.astype(x.dtype, copy=False), sliding.data_format)


def _blocks(shape: Ints, most: int) -> Iterator[Region]:
    """Contiguous regions that cover `shape`, of about `most` elements each."""
    most = max(most, 1)
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    step = most // math.prod(shape[axis + 1 :])
    for *outer, start in product(*map(range, shape[:axis]), range(0, shape[axis], step)):
        yield (*(slice(index, index + 1) for index in outer), slice(start, start + step))


def _convolve_depthwise(x: Array, filter: Array, sliding: Sliding) -> Array:
    return convolve(x, filter.reshape(as_grouped(x.shape, filter.shape, sliding)), sliding)


def _convolution_shape(x: Fact, filter: Fact, sliding: Sliding) -> Shape:
    return convolved_shape(x.shape, filter.shape, sliding)


def _depthwise_shape(x: Fact, filter: Fact, sliding: Sliding) -> Shape:
    return convolved_shape(x.shape, as_grouped(x.shape, filter.shape, sliding), sliding)


_ARGUMENTS = "(input: T, filter: T) -> output: T"
convolution_op(
    "Conv2D" + _ARGUMENTS, shape=planar(_convolution_shape), ignores=CUDNN, cost=Cost.CONVOLUTION
)(planar(convolve))
convolution_op("Conv3D" + _ARGUMENTS, shape=volumetric(_convolution_shape), cost=Cost.CONVOLUTION)(
    volumetric(convolve)
)
convolution_op(
    "DepthwiseConv2dNative" + _ARGUMENTS, shape=planar(_depthwise_shape), cost=Cost.CONVOLUTION
)(planar(_convolve_depthwise))


@convolution_op("Conv" + _ARGUMENTS)
def conv(
    x: Array,
    filter: Array,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "CHANNELS_LAST",
    dilations: Ints = (),
    batch_dims: int = 1,
    groups: int = 1,
) -> Array:
    if batch_dims < 0 or not 3 <= x.ndim - batch_dims + 1 == filter.ndim <= 5:
        raise invalid(
            f"an input of shape {format_shape(x.shape)} with {batch_dims} batch axes "
            f"does not suit a filter of shape {format_shape(filter.shape)}"
        )
    _check_strides(strides, filter.ndim)
    batch, image = x.shape[:batch_dims], x.shape[batch_dims:]
    channels = image[0 if is_channels_first(data_format) else -1]
    if channels != groups * filter.shape[-2]:
        raise invalid(f"{channels} channels are not {groups} groups of {filter.shape[-2]}")
    sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
    result = convolve(x.reshape(math.prod(batch), *image), filter, sliding)
    return result.reshape(batch + result.shape[1:])


def convolve_transposed(
    shape: Ints, filter: Array, gradient: Array, sliding: Sliding, context: Context
) -> Array:
    """The gradient of `convolve` with respect to its input, which had that `shape`."""
    check_gradient(gradient.shape, convolved_shape(shape, filter.shape, sliding))
    window = sliding.over(shape, filter.shape[:-2])
    image, weights = widened(to_channels_last(gradient, sliding.data_format)), widened(filter)
    batch, extents, channels = split_axes(shape, sliding.data_format)
    depth, outputs = filter.shape[-2:]
    groups = channels // depth
    context.reserve(shape, image.dtype)
    result = np.zeros((batch, *extents, channels), image.dtype)
    for place, sources, targets in taps(window, extents) if channels and outputs else ():
        if groups == channels == outputs:
            result[targets] += image[sources] * weights[place]
        else:
            matrices = weights[place].reshape(depth, groups, -1).transpose(1, 2, 0)
            spread = by_group(image[sources], groups) @ matrices
            result[targets] += spread.transpose(1, 0, 2).reshape(result[targets].shape)
    return from_channels_last(result.astype(gradient.dtype, copy=False), sliding.data_format)


def by_group(image: Array, groups: int) -> Array:
    """A channels-last image as [groups, pixels, channels per group]."""
    return image.reshape(-1, groups, image.shape[-1] // groups).transpose(1, 0, 2)


def given_shape(sizes: Array, rank: int) -> Ints:
    if sizes.shape != (rank,) or sizes.min() < 0:
        raise invalid(f"expected a vector of {rank} sizes, none negative, not {sizes.tolist()}")
    return tuple(sizes.tolist())


def _transposed_sizes(
    sizes: Array, filter: Shape, gradient: Shape, sliding: Sliding
) -> tuple[Any, ...]:
    """The shape that `input_sizes` asks for. In 2-D it may give the height and width alone."""
    rank = len(sliding.strides)
    if rank != 4 or sizes.shape != (2,):
        return given_shape(sizes, rank)
    batch = with_rank(gradient, 4, "the gradient")[0]
    channels = with_rank(filter, 4, "the filter")[2]
    spatial: Sequence[int | None] = given_shape(sizes, 2)
    return join_axes(batch, spatial, channels, sliding.data_format)


def _transposed_shape(sizes: Fact, filter: Fact, gradient: Fact, sliding: Sliding) -> Shape:
    if sizes.value is None:
        return (None,) * len(sliding.strides)
    shape = _transposed_sizes(sizes.value, filter.shape, gradient.shape, sliding)
    check_gradient(gradient.shape, convolved_shape(shape, filter.shape, sliding))
    return shape


@convolution_op(
    "Conv2DBackpropInput(input_sizes: int32, filter: T, out_backprop: T) -> output: T",
    shape=planar(_transposed_shape),
    ignores=CUDNN,
    cost=Cost.CONVOLUTION,
)
@planar_with_context
def conv2d_transpose(
    sizes: Array, filter: Array, gradient: Array, sliding: Sliding, context: Context
) -> Array:
    shape = _transposed_sizes(sizes, filter.shape, gradient.shape, sliding)
    return convolve_transposed(shape, filter, gradient, sliding, context)


@convolution_op(
    "Conv3DBackpropInputV2(input_sizes: Tshape=int32, filter: T, out_backprop: T) -> output: T",
    shape=volumetric(_transposed_shape),
)
def conv3d_transpose(
    sizes: Array,
    filter: Array,
    gradient: Array,
    *,
    context: Context,
    strides: Ints,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Ints = (1, 1, 1, 1, 1),
) -> Array:
    sliding = Sliding(strides, padding, data_format, dilations)
    return convolve_transposed(given_shape(sizes, 5), filter, gradient, sliding, context)
