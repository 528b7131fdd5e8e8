"""Max and average pooling. Both are separable, so they reduce one spatial axis at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid, unimplemented
from csm.ops.facts import Fact
from csm.ops.nn.channel_order import (
    from_channels_last,
    join_axes,
    spatial_items,
    split_axes,
    to_channels_last,
)
from csm.ops.nn.windows import (
    Ints,
    Sizes,
    Sliding,
    Window,
    axis_taps,
    centered,
    check_window,
    window_op,
)
from csm.ops.numeric import finite_range, widened
from csm.ops.operands import with_rank
from csm.proto.attrs import Attrs


def planar(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give `function` the attributes of 2-D pooling: `ksize` and a `Sliding` after its inputs."""

    def with_attrs(
        *inputs: Any, ksize: Ints, strides: Ints, padding: str, data_format: str = "NHWC"
    ) -> Any:
        return function(*inputs, _checked(ksize, 4), Sliding(strides, padding, data_format))

    return with_attrs


def padded(function: Callable[..., Any]) -> Callable[..., Any]:
    """`planar`, with explicit padding."""

    def with_attrs(
        *inputs: Any,
        ksize: Ints,
        strides: Ints,
        padding: str,
        explicit_paddings: Ints = (),
        data_format: str = "NHWC",
    ) -> Any:
        sliding = Sliding(strides, padding, data_format, None, explicit_paddings)
        return function(*inputs, _checked(ksize, 4), sliding)

    return with_attrs


def volumetric(function: Callable[..., Any]) -> Callable[..., Any]:
    """`planar` for three spatial axes."""

    def with_attrs(
        *inputs: Any, ksize: Ints, strides: Ints, padding: str, data_format: str = "NDHWC"
    ) -> Any:
        return function(*inputs, _checked(ksize, 5), Sliding(strides, padding, data_format))

    return with_attrs


def dynamic(function: Callable[..., Any]) -> Callable[..., Any]:
    """`planar`, for a kernel whose last two inputs are `ksize` and `strides`."""

    def with_attrs(*inputs: Array, padding: str, data_format: str = "NHWC") -> Any:
        ksize, strides = (tuple(sizes.ravel().tolist()) for sizes in inputs[-2:])
        return function(*inputs[:-2], _checked(ksize, 4), Sliding(strides, padding, data_format))

    return with_attrs


def _checked(ksize: Ints, rank: int) -> Ints:
    if len(ksize) != rank or min(ksize) < 1:
        raise invalid(f"ksize must be {rank} positive sizes, not {list(ksize)}")
    return ksize


def pooling_window(shape: Ints, ksize: Ints, sliding: Sliding) -> Window:
    return sliding.over(shape, spatial_items("ksize", ksize, sliding.data_format))


def pooled_shape(shape: Shape, ksize: Ints, sliding: Sliding) -> Sizes:
    shape = with_rank(shape, len(ksize), "the input")
    _, _, channels = split_axes(shape, sliding.data_format)
    return sliding.output_shape(shape, spatial_items("ksize", ksize, sliding.data_format), channels)


def reduce_windows(image: Array, window: Window, combine: np.ufunc, initial: Any) -> Array:
    """Reduce each window of a channels-last image, leaving the padding out."""
    for axis, (size, stride, _, before, _, count) in enumerate(zip(*window, strict=True)):
        extent, leading = image.shape[axis + 1], (slice(None),) * (axis + 1)
        shape = (*image.shape[: axis + 1], count, *image.shape[axis + 2 :])
        pooled = np.full(shape, initial, image.dtype)
        if size <= count:
            for _, outputs, inputs in axis_taps(window, axis, extent):
                into = pooled[(*leading, outputs)]
                combine(into, image[(*leading, inputs)], out=into)
        else:
            for index in range(count):
                start = index * stride - before
                covered = image[(*leading, slice(max(start, 0), max(start + size, 0)))]
                into = pooled[(*leading, slice(index, index + 1))]
                combine.reduce(covered, axis + 1, out=into, keepdims=True, initial=initial)
        image = pooled
    return image


def _channels_per_window(shape: Shape, ksize: Ints, sliding: Sliding) -> int:
    """MaxPool may pool runs of channels instead of pixels."""
    _, _, run = split_axes(ksize, sliding.data_format)
    if run == 1 or len(ksize) != 4:
        return 1
    _, _, channels = split_axes(with_rank(shape, 4, "the input"), sliding.data_format)
    only_channels = join_axes(1, (1, 1), run, sliding.data_format)
    if not ksize == tuple(sliding.strides) == only_channels or (channels or 0) % run:
        raise unimplemented("windows over channels must tile them exactly, and span one pixel")
    return run


def max_pool(x: Array, ksize: Ints, sliding: Sliding) -> Array:
    with_rank(x.shape, len(ksize), "the input")
    image = to_channels_last(x, sliding.data_format)
    if (run := _channels_per_window(x.shape, ksize, sliding)) > 1:
        pooled = image.reshape(*image.shape[:-1], image.shape[-1] // run, run).max(-1)
    else:
        window = pooling_window(x.shape, ksize, sliding)
        pooled = reduce_windows(
            widened(centered(image, window, sliding)), window, np.fmax, finite_range(x.dtype)[0]
        )
    return from_channels_last(pooled.astype(x.dtype, copy=False), sliding.data_format)


def average_pool(x: Array, ksize: Ints, sliding: Sliding) -> Array:
    window = pooling_window(x.shape, ksize, sliding)
    image = widened(centered(to_channels_last(x, sliding.data_format), window, sliding))
    pooled = reduce_windows(image, window, np.add, 0)
    pooled /= window_areas(window, image.shape[1:-1])
    return from_channels_last(pooled.astype(x.dtype, copy=False), sliding.data_format)


def window_areas(window: Window, extents: Ints) -> Array:
    """How many inputs each window covers, shaped to divide a channels-last output."""
    areas = np.ones((), np.float32)
    for extent, size, stride, _, before, _, count in zip(extents, *window, strict=True):
        starts = np.arange(count) * stride - before
        lengths = np.minimum(starts + size, extent) - np.maximum(starts, 0)
        areas = areas[..., None] * lengths.astype(np.float32)
    return areas[..., None]


def _average_shape(x: Fact, ksize: Ints, sliding: Sliding) -> Shape:
    return pooled_shape(x.shape, ksize, sliding)


def _max_shape(x: Fact, ksize: Ints, sliding: Sliding) -> Shape:
    if (run := _channels_per_window(x.shape, ksize, sliding)) == 1:
        return pooled_shape(x.shape, ksize, sliding)
    batch, extents, channels = split_axes(with_rank(x.shape, 4, "the input"), sliding.data_format)
    return join_axes(batch, extents, channels and channels // run, sliding.data_format)


def _dynamic_shape(x: Fact, ksize: Fact, strides: Fact, *, padding: str, data_format: str) -> Any:
    if ksize.value is None or strides.value is None:
        return (None,) * 4
    rule = dynamic(_max_shape)
    return rule(x, ksize.value, strides.value, padding=padding, data_format=data_format)


def _check_max_pool(attrs: Attrs) -> None:
    sliding = Sliding(attrs["strides"], attrs["padding"], attrs["data_format"])
    if (
        len(attrs["ksize"]) == 4
        and _channels_per_window(None, _checked(attrs["ksize"], 4), sliding) == 1
    ):
        check_window(attrs)


window_op(
    "MaxPool(input: T=float32) -> output: T", shape=padded(_max_shape), check=_check_max_pool
)(padded(max_pool))
window_op("MaxPool3D(input: T) -> output: T", shape=volumetric(_max_shape))(volumetric(max_pool))
window_op(
    "MaxPoolV2(input: T=float32, ksize: int32, strides: int32) -> output: T", shape=_dynamic_shape
)(dynamic(max_pool))
window_op("AvgPool(value: T) -> output: T", shape=planar(_average_shape))(planar(average_pool))
window_op("AvgPool3D(input: T) -> output: T", shape=volumetric(_average_shape))(
    volumetric(average_pool)
)
