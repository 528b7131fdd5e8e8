"""The gradients of bias, batch normalisation and local response normalisation."""

from typing import Any

import numpy as np

from csm.dtypes import Array, Shape
from csm.ops.facts import Fact, unchanged
from csm.ops.nn.channel_order import check_format, from_channels_last, to_channels_last
from csm.ops.nn.convolution import check_gradient
from csm.ops.nn.normalization import (
    channel_count,
    channel_sums,
    check_image_rank,
    check_per_channel,
    local_response_shape,
    neighbour_sums,
)
from csm.ops.numeric import NUMBER, widened
from csm.ops.registry import op


def _bias_shape(gradient: Fact, *, data_format: str) -> Shape:
    return (channel_count(gradient.shape, data_format),)


@op(
    "BiasAddGrad(out_backprop: T) -> output: T",
    shape=_bias_shape,
    dtypes=NUMBER,
    check=check_format,
)
def bias_gradient(gradient: Array, *, data_format: str = "NHWC") -> Array:
    channel_count(gradient.shape, data_format)
    sums = channel_sums(widened(to_channels_last(gradient, data_format)))
    return sums.astype(gradient.dtype, copy=False)


def _batch_norm_shapes(gradient: Fact, x: Fact, scale: Fact, *_: Fact) -> list[Shape]:
    return [x.shape, scale.shape, scale.shape, (0,), (0,)]


@op(
    "FusedBatchNormGrad(y_backprop: T, x: T, scale: T, reserve_space_1: T, reserve_space_2: T)"
    " -> x_backprop: T, scale_backprop: T, offset_backprop: T,"
    " reserve_space_3: T, reserve_space_4: T",
    shape=_batch_norm_shapes,
    dtypes=NUMBER,
    check=check_format,
)
@op(
    "FusedBatchNormGradV2(y_backprop: T, x: T, scale: float32,"
    " reserve_space_1: U, reserve_space_2: U)"
    " -> x_backprop: T, scale_backprop: U, offset_backprop: U,"
    " reserve_space_3: U, reserve_space_4: U",
    shape=_batch_norm_shapes,
    dtypes=NUMBER,
    check=check_format,
)
@op(
    "FusedBatchNormGradV3(y_backprop: T, x: T, scale: float32,"
    " reserve_space_1: U, reserve_space_2: U, reserve_space_3: U)"
    " -> x_backprop: T, scale_backprop: U, offset_backprop: U,"
    " reserve_space_4: U, reserve_space_5: U",
    shape=_batch_norm_shapes,
    dtypes=NUMBER,
    check=check_format,
)
def batch_norm_gradient(
    gradient: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    *_: Array,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    check_image_rank(x.shape)
    check_gradient(gradient.shape, x.shape)
    channels = channel_count(x.shape, data_format)
    check_per_channel(channels, scale=scale.shape, mean=mean.shape, variance=variance.shape)
    errors = widened(to_channels_last(gradient, data_format))
    precision = 1 / np.sqrt(variance + epsilon)
    normalized = (widened(to_channels_last(x, data_format)) - mean) * precision
    of_scale, of_offset = channel_sums(errors * normalized), channel_sums(errors)
    if is_training and x.size:
        errors = errors - (of_offset + normalized * of_scale) / (x.size // len(scale))
    of_x = (errors * (scale * precision)).astype(x.dtype, copy=False)
    return from_channels_last(of_x, data_format), of_scale, of_offset, mean[:0], mean[:0]


@op(
    "LRNGrad(input_grads: T=float32, input_image: T, output_image: T) -> output: T",
    shape=unchanged,
    dtypes=NUMBER,
)
def local_response_gradient(
    gradient: Array,
    x: Array,
    y: Array,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Any:
    for given in (gradient, y):
        check_gradient(given.shape, local_response_shape(x, depth_radius=depth_radius))
    errors, image = widened(gradient), widened(x)
    norms = bias + alpha * neighbour_sums(image * image, depth_radius)
    through_norms = neighbour_sums(errors * widened(y) / norms, depth_radius)
    result = errors * norms**-beta - 2 * alpha * beta * image * through_norms
    return result.astype(x.dtype, copy=False)
