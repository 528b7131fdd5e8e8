"""The gradients of convolutions that only training needs."""

import numpy as np

from csm.dtypes import Array, Shape
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.nn.channel_order import to_channels_last
from csm.ops.nn.convolution import (
    CUDNN,
    as_grouped,
    by_group,
    check_gradient,
    convolve_transposed,
    convolved_shape,
    given_shape,
    planar,
    planar_with_context,
    volumetric,
)
from csm.ops.nn.windows import Ints, Sliding, convolution_op, taps
from csm.ops.numeric import widened


def _filter_gradient(
    x: Array, shape: Ints, gradient: Array, sliding: Sliding, context: Context
) -> Array:
    check_gradient(gradient.shape, convolved_shape(x.shape, shape, sliding))
    window = sliding.over(x.shape, shape[:-2])
    image = widened(to_channels_last(x, sliding.data_format))
    errors = widened(to_channels_last(gradient, sliding.data_format))
    groups = image.shape[-1] // shape[-2]
    context.reserve(shape, image.dtype)
    result = np.zeros(shape, image.dtype)
    for place, outputs, inputs in taps(window, image.shape[1:-1]) if groups and result.size else ():
        if groups == image.shape[-1] == shape[-1]:
            result[place] = (image[inputs] * errors[outputs]).reshape(-1, groups).sum(0)
        else:
            sums = by_group(image[inputs], groups).mT @ by_group(errors[outputs], groups)
            result[place] = sums.transpose(1, 0, 2).reshape(shape[-2:])
    return result.astype(x.dtype, copy=False)


def _sized_by(sizes: Fact, sliding: Sliding) -> Shape:
    rank = len(sliding.strides)
    return (None,) * rank if sizes.value is None else given_shape(sizes.value, rank)


def _input_shape(sizes: Fact, filter: Fact, gradient: Fact, sliding: Sliding) -> Shape:
    return _sized_by(sizes, sliding)


def _filter_shape(x: Fact, sizes: Fact, gradient: Fact, sliding: Sliding) -> Shape:
    return _sized_by(sizes, sliding)


_ARGUMENTS = "(input: T, filter_sizes: int32, out_backprop: T) -> output: T"


@convolution_op("Conv2DBackpropFilter" + _ARGUMENTS, shape=planar(_filter_shape), ignores=CUDNN)
@planar_with_context
def conv2d_filter_gradient(
    x: Array, sizes: Array, gradient: Array, sliding: Sliding, context: Context
) -> Array:
    return _filter_gradient(x, given_shape(sizes, 4), gradient, sliding, context)


@convolution_op("Conv3DBackpropFilterV2" + _ARGUMENTS, shape=volumetric(_filter_shape))
def conv3d_filter_gradient(
    x: Array,
    sizes: Array,
    gradient: Array,
    *,
    context: Context,
    strides: Ints,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Ints = (1, 1, 1, 1, 1),
) -> Array:
    sliding = Sliding(strides, padding, data_format, dilations)
    return _filter_gradient(x, given_shape(sizes, 5), gradient, sliding, context)


@convolution_op("DepthwiseConv2dNativeBackpropFilter" + _ARGUMENTS, shape=planar(_filter_shape))
@planar_with_context
def depthwise_filter_gradient(
    x: Array, sizes: Array, gradient: Array, sliding: Sliding, context: Context
) -> Array:
    shape = given_shape(sizes, 4)
    grouped = as_grouped(x.shape, shape, sliding)
    return _filter_gradient(x, grouped, gradient, sliding, context).reshape(shape)


@convolution_op(
    "DepthwiseConv2dNativeBackpropInput(input_sizes: int32, filter: T, out_backprop: T)"
    " -> output: T",
    shape=planar(_input_shape),
)
@planar_with_context
def depthwise_input_gradient(
    sizes: Array, filter: Array, gradient: Array, sliding: Sliding, context: Context
) -> Array:
    shape = given_shape(sizes, 4)
    grouped = filter.reshape(as_grouped(shape, filter.shape, sliding))
    return convolve_transposed(shape, grouped, gradient, sliding, context)
