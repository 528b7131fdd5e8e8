"""Ops that shift and scale each channel: bias, batch normalisation and local response."""

from typing import Any

import numpy as np

from csm.dtypes import Array, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.facts import Fact, scalar
from csm.ops.nn.channel_order import (
    check_format,
    from_channels_last,
    is_channels_first,
    to_channels_last,
)
from csm.ops.numeric import NUMBER, widened
from csm.ops.operands import with_rank
from csm.ops.registry import op


def channel_count(shape: Shape, data_format: str) -> int | None:
    axis = 1 if is_channels_first(data_format) else -1
    if shape is not None and len(shape) < 2:
        raise invalid(f"the input must have rank 2 or more, not shape {format_shape(shape)}")
    return None if shape is None else shape[axis]


def check_per_channel(channels: int | None, **vectors: Shape) -> None:
    for name, shape in vectors.items():
        if shape != (channels,) and not shapes_agree(shape, (channels,)):
            raise invalid(
                f"{name} must have shape {format_shape((channels,))}, one item per channel, "
                f"not {format_shape(shape)}"
            )


def _bias_add_shape(x: Fact | Array, bias: Fact | Array, *, data_format: str) -> Shape:
    check_per_channel(channel_count(x.shape, data_format), bias=bias.shape)
    return x.shape


@op("BiasAdd(value: T, bias: T) -> output: T", shape=_bias_add_shape, check=check_format)
def bias_add(x: Array, bias: Array, *, data_format: str = "NHWC") -> Any:
    _bias_add_shape(x, bias, data_format=data_format)
    if is_channels_first(data_format):
        bias = bias.reshape(bias.shape + (1,) * (x.ndim - 2))
    return x + bias


def _bias_add_v1_shape(x: Fact, bias: Fact) -> Shape:
    return _bias_add_shape(x, bias, data_format="NHWC")


@op("BiasAddV1(value: T, bias: T) -> output: T", shape=_bias_add_v1_shape)
def bias_add_v1(x: Array, bias: Array) -> Any:
    return bias_add(x, bias)


def check_image_rank(shape: Shape) -> None:
    if shape is not None and len(shape) not in (4, 5):
        raise invalid(f"the input must have rank 4 or 5, not shape {format_shape(shape)}")


def _batch_norm_shapes(
    *inputs: Fact | Array, exponential_avg_factor: float, data_format: str, is_training: bool
) -> list[Shape]:
    x, scale, offset, mean, variance = (tensor.shape for tensor in inputs)
    check_image_rank(x)
    channels = channel_count(x, data_format)
    check_per_channel(channels, scale=scale, offset=offset)
    if not is_training or exponential_avg_factor != 1:
        check_per_channel(channels, mean=mean, variance=variance)
    return [x, *[(channels,)] * 4]


_BATCH_NORM = (
    "(x: T, scale: {0}, offset: {0}, mean: {0}, variance: {0})"
    " -> y: T, batch_mean: {0}, batch_variance: {0}, reserve_space_1: {0}, reserve_space_2: {0}"
)


@op(
    "FusedBatchNorm" + _BATCH_NORM.format("T"),
    shape=_batch_norm_shapes,
    dtypes=NUMBER,
    check=check_format,
)
@op(
    "FusedBatchNormV2" + _BATCH_NORM.format("U"),
    shape=_batch_norm_shapes,
    dtypes=NUMBER,
    check=check_format,
)
def batch_norm(
    *inputs: Array,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    """The result, the running mean and variance, and the mean and variance that were used."""
    factor = exponential_avg_factor
    _batch_norm_shapes(
        *inputs, exponential_avg_factor=factor, data_format=data_format, is_training=is_training
    )
    x, scale, offset, mean, variance = inputs
    image = widened(to_channels_last(x, data_format))
    running = [mean, variance]
    if is_training:
        count = image.size // max(len(scale), 1)
        mean = channel_sums(image) / count
        centered = image - mean
        variance = channel_sums(centered * centered) / count
        observed = [mean, variance * (count / max(count - 1, 1))]
        if factor != 1 and count:
            pairs = zip(running, observed, strict=True)
            observed = [(1 - factor) * old + factor * new for old, new in pairs]
        running = observed
    else:
        centered = image - mean
    centered *= scale / np.sqrt(variance + epsilon)
    centered += offset
    y = from_channels_last(centered.astype(x.dtype, copy=False), data_format)
    return y, *running, mean, variance


def channel_sums(image: Array) -> Array:
    """Sums over all axes but the last."""
    # NumPy adds rows one by one, which loses too much in float32.
    exact = np.float64 if image.dtype == np.float32 else image.dtype
    sums: Array = np.add.reduce(image, tuple(range(image.ndim - 1)), exact)
    return sums.astype(image.dtype, copy=False)


def _batch_norm_v3_shapes(
    *inputs: Fact, exponential_avg_factor: float, data_format: str, is_training: bool
) -> list[Shape]:
    shapes = _batch_norm_shapes(
        *inputs,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    return [*shapes, ()]


@op(
    "FusedBatchNormV3" + _BATCH_NORM.format("U") + ", reserve_space_3: U",
    shape=_batch_norm_v3_shapes,
    dtypes=NUMBER,
    check=check_format,
)
def batch_norm_v3(
    *inputs: Array,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    outputs = batch_norm(
        *inputs,
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    return *outputs, np.zeros((), inputs[1].dtype)


def neighbour_sums(x: Array, radius: int) -> Array:
    """The sum of the channels within `radius` of each channel."""
    channels = x.shape[-1]
    reach = max(min(radius, channels - 1), 0)
    padded, sums = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(reach, reach)]), x
    for start in range(2 * reach + 1):
        if start != reach:
            sums = sums + padded[..., start : start + channels]
    return sums


def local_response_shape(x: Fact | Array, *, depth_radius: int) -> Shape:
    if depth_radius < 0:
        raise invalid(f"depth_radius must not be negative, but is {depth_radius}")
    return with_rank(x.shape, 4, "the input")


@op("LRN(input: T=float32) -> output: T", shape=local_response_shape, dtypes=NUMBER)
def local_response_norm(
    x: Array, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Any:
    local_response_shape(x, depth_radius=depth_radius)
    image = widened(x)
    norms = bias + alpha * neighbour_sums(image * image, depth_radius)
    return (image * norms**-beta).astype(x.dtype, copy=False)


@op("L2Loss(t: T) -> output: T", shape=scalar, dtypes=NUMBER)
def l2_loss(x: Array) -> Any:
    return (np.square(widened(x)).sum() / 2).astype(x.dtype)
