"""Resizing batches of images, and its gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape, format_shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.image import taps
from csm.ops.image._resample import blend, interpolate
from csm.ops.image.taps import Axis, Taps
from csm.ops.operands import Operand, sizes_of
from csm.ops.registry import op

_FLOAT = np.dtype(np.float32)


def _checked_shape(
    images: Operand, size: Array | None, align_corners: bool, half_pixel_centers: bool
) -> tuple[Any, ...]:
    if align_corners and half_pixel_centers:
        raise invalid("align_corners and half_pixel_centers exclude each other")
    batch, *rest = sizes_of(images, "images", None, None, None, None)
    if 0 in rest:
        raise invalid(f"images of shape {format_shape(images.shape)} have no pixels")
    if size is None:
        return batch, None, None, rest[2]
    sizes_of(size, "size", 2)
    height, width = size.tolist()
    if height <= 0 or width <= 0:
        raise invalid(f"the new size must be positive, not {height} by {width}")
    return batch, height, width, rest[2]


def resized_shape(
    images: Fact, size: Fact, *, align_corners: bool, half_pixel_centers: bool
) -> Shape:
    sizes_of(size, "size", 2)
    return _checked_shape(images, size.value, align_corners, half_pixel_centers)


def _plainly_resized_shape(images: Fact, size: Fact, *_: Fact) -> Shape:
    return resized_shape(images, size, align_corners=False, half_pixel_centers=False)


def _original_shape(_: Fact, original: Fact, *__: Fact) -> Shape:
    return original.shape


def _axes(
    images: Array,
    size: Array,
    context: Context,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> tuple[Axis, Axis]:
    shape = _checked_shape(images, size, align_corners, half_pixel_centers)
    context.reserve((max(shape[0], 1), *shape[1:]), _FLOAT)
    rows, columns = (
        Axis(images.shape[i], shape[i], align_corners, half_pixel_centers) for i in (1, 2)
    )
    return rows, columns


def _spread(grads: Array, original: Array, rows: Taps, columns: Taps) -> Array:
    """The transpose of `blend`."""
    grads = grads.astype(np.float64 if original.dtype == np.float64 else _FLOAT)
    for axis, (sources, weights) in ((1, rows), (2, columns)):
        lines = grads.swapaxes(0, axis)
        totals = np.zeros((original.shape[axis], *lines.shape[1:]), lines.dtype)
        for tap in range(sources.shape[1]):
            np.add.at(totals, sources[:, tap], lines * weights[:, tap, None, None, None])
        grads = totals.swapaxes(0, axis)
    return grads.astype(original.dtype, order="C")


def _gradient_axes(
    grads: Array, original: Array, context: Context, *conventions: bool
) -> tuple[Axis, Axis]:
    batch, _, _, channels = sizes_of(original, "original_image", None, None, None, None)
    sizes_of(grads, "grads", batch, None, None, channels)
    return _axes(original, np.array(grads.shape[1:3]), context, *conventions)


@op("ResizeBilinear(images: T, size: int32) -> resized_images: float32", shape=resized_shape)
def resize_bilinear(
    images: Array,
    size: Array,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    context: Context,
) -> Array:
    rows, columns = _axes(images, size, context, align_corners, half_pixel_centers)
    if (rows.old, columns.old) == (rows.new, columns.new):
        return np.ascontiguousarray(images, _FLOAT)
    return interpolate(context, images, taps.neighbours(rows), taps.neighbours(columns))


@op("ResizeNearestNeighbor(images: T, size: int32) -> resized_images: T", shape=resized_shape)
def resize_nearest_neighbor(
    images: Array,
    size: Array,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    context: Context,
) -> Array:
    rows, columns = _axes(images, size, context, align_corners, half_pixel_centers)
    if rows.new < rows.old:  # the intermediate is never larger than both ends
        return images.take(taps.nearest(rows), 1).take(taps.nearest(columns), 2)
    return images.take(taps.nearest(columns), 2).take(taps.nearest(rows), 1)


@op("ResizeBicubic(images: T, size: int32) -> resized_images: float32", shape=resized_shape)
def resize_bicubic(
    images: Array,
    size: Array,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    context: Context,
) -> Array:
    rows, columns = _axes(images, size, context, align_corners, half_pixel_centers)
    return blend(context, images, taps.cubic(rows), taps.cubic(columns))


@op("ResizeArea(images: T, size: int32) -> resized_images: float32", shape=_plainly_resized_shape)
def resize_area(
    images: Array, size: Array, *, align_corners: bool = False, context: Context
) -> Array:
    rows, columns = (
        axis._replace(align_corners=align_corners and axis.old > 1)  # one pixel spans no area
        for axis in _axes(images, size, context)
    )
    totals = blend(context, images, taps.area(rows), taps.area(columns))
    totals *= 1 / (rows.step * columns.step)
    return totals


def _filter_taps(
    axes: tuple[Axis, Axis],
    scale: Array,
    translation: Array,
    kernel_type: str,
    antialias: bool,
    context: Context,
) -> tuple[Taps, Taps]:
    sizes_of(scale, "scale", 2)
    sizes_of(translation, "translation", 2)
    if not (scale > 0).all():
        raise invalid(f"scale must be positive, not {scale.tolist()}")
    rows, columns = (
        taps.filtered(axis, factor, shift, kernel_type, antialias, context)
        for axis, factor, shift in zip(axes, scale, translation, strict=True)
    )
    return rows, columns


@op(
    "ScaleAndTranslate(images: T, size: int32, scale: float32, translation: float32)"
    " -> resized_images: float32",
    shape=_plainly_resized_shape,
)
def scale_and_translate(
    images: Array,
    size: Array,
    scale: Array,
    translation: Array,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
    context: Context,
) -> Array:
    axes = _axes(images, size, context)
    rows, columns = _filter_taps(axes, scale, translation, kernel_type, antialias, context)
    return blend(context, images, rows, columns)


@op(
    "ScaleAndTranslateGrad(grads: T, original_image: T, scale: float32, translation: float32)"
    " -> output: T",
    shape=_original_shape,
)
def scale_and_translate_grad(
    grads: Array,
    original: Array,
    scale: Array,
    translation: Array,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
    context: Context,
) -> Array:
    axes = _gradient_axes(grads, original, context)
    rows, columns = _filter_taps(axes, scale, translation, kernel_type, antialias, context)
    return _spread(grads, original, rows, columns)


def _register_gradient(name: str, method: Callable[[Axis], Taps]) -> None:
    @op(f"{name}(grads: float32, original_image: T) -> output: T", shape=_original_shape)
    def gradient(
        grads: Array,
        original: Array,
        *,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
        context: Context,
    ) -> Array:
        rows, columns = _gradient_axes(grads, original, context, align_corners, half_pixel_centers)
        return _spread(grads, original, method(rows), method(columns))


_register_gradient("ResizeBilinearGrad", taps.linear)
_register_gradient("ResizeBicubicGrad", taps.cubic)


@op("ResizeNearestNeighborGrad(grads: T, size: int32) -> output: T", shape=_plainly_resized_shape)
def resize_nearest_neighbor_grad(
    grads: Array,
    size: Array,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    context: Context,
) -> Array:
    rows, columns = (
        taps.nearest(axis._replace(old=axis.new, new=axis.old))
        for axis in _axes(grads, size, context, align_corners, half_pixel_centers)
    )
    totals = np.zeros((len(grads), *size.tolist(), grads.shape[3]), grads.dtype)
    np.add.at(totals, np.ix_(np.arange(len(grads)), rows, columns), grads)
    return totals
