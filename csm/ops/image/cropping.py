"""Cutting regions out of images: resized boxes, their gradients, and glimpses."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import default_rng

from csm.dtypes import Array, DType, Shape
from csm.errors import Code, Error, invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.image._resample import interpolate
from csm.ops.image.taps import round_half_away
from csm.ops.operands import Operand, sizes_of
from csm.ops.registry import blas_op, op

_FLOAT = np.dtype(np.float32)


class _Samples(NamedTuple):
    """Where each box is sampled along one axis. Every array has one row for each box."""

    neighbours: Array
    fractions: Array
    inside: Array


def _samples(starts: Array, stops: Array, old: int, new: int, method: str) -> _Samples:
    if method not in ("bilinear", "nearest"):
        raise invalid(f"method must be 'bilinear' or 'nearest', not {method!r}")
    starts, stops, last = starts[:, None], stops[:, None], old - 1
    if new > 1:
        step = (stops - starts) * last / (new - 1)
        positions = starts * last + np.arange(new, dtype=_FLOAT) * step
    else:
        positions = ((starts + stops).astype(np.float64) * 0.5 * last).astype(_FLOAT)
    inside = (positions >= 0) & (positions <= last)
    positions = np.where(inside, positions, 0)
    if method == "nearest":
        positions = round_half_away(positions).astype(_FLOAT)
    below = np.floor(positions)
    neighbours = np.stack([below, np.ceil(positions)], -1).astype(np.int64)
    return _Samples(neighbours, positions - below, inside)


def _box_samples(
    image_shape: tuple[int, ...], boxes: Array, owners: Array, size: tuple[int, ...], method: str
) -> tuple[_Samples, _Samples]:
    if min(*image_shape[1:3], *size) <= 0:
        raise invalid(f"cannot take crops of size {list(size)} from shape {list(image_shape)}")
    if boxes.size or owners.size:
        sizes_of(owners, "box_ind", sizes_of(boxes, "boxes", None, 4)[0])
    if not np.isfinite(boxes).all():
        raise invalid("boxes must be finite")
    if ((owners < 0) | (owners >= image_shape[0])).any():
        raise Error(Code.OUT_OF_RANGE, f"box_ind must be in [0, {image_shape[0]})")
    top, left, bottom, right = boxes.reshape(-1, 4).T
    return (
        _samples(top, bottom, image_shape[1], size[0], method),
        _samples(left, right, image_shape[2], size[1], method),
    )


def _window_size(size: Array, name: str) -> tuple[int, ...]:
    sizes_of(size, name, 2)
    if size.min() < 0:
        raise invalid(f"{name} must not be negative, but is {size.tolist()}")
    return tuple(size.tolist())


def _crops_shape(image: Fact, _: Fact, owners: Fact, size: Fact) -> Shape:
    window = (None, None) if size.value is None else _window_size(size.value, "crop_size")
    count = owners.shape[0] if owners.shape and len(owners.shape) == 1 else None
    return count, *window, sizes_of(image, "image", None, None, None, None)[3]


@op(
    "CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32) -> crops: float32",
    shape=_crops_shape,
)
def crop_and_resize(
    images: Array,
    boxes: Array,
    owners: Array,
    crop_size: Array,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    context: Context,
) -> Array:
    channels = sizes_of(images, "image", None, None, None, None)[3]
    size = _window_size(crop_size, "crop_size")
    context.reserve((max(owners.size, 1), *size, channels), _FLOAT)
    rows, columns = _box_samples(images.shape, boxes, owners, size, method)
    down, across = [
        (np.where(axis.inside[..., None], axis.neighbours, -1), axis.fractions)
        for axis in (rows, columns)
    ]
    is_nearest = method == "nearest"
    return interpolate(context, images, down, across, owners, is_nearest, extrapolation_value)


def _corner(owners: Array, rows: _Samples, columns: _Samples, down: int, across: int) -> Any:
    """An index of one of the four pixels around every sample of every box."""
    ys, xs = rows.neighbours[:, :, None, down], columns.neighbours[:, None, :, across]
    return owners.reshape(-1, 1, 1), ys, xs


def _inside_grads(grads: Array, rows: _Samples, columns: _Samples) -> tuple[Array, Array, Array]:
    """The gradients of the samples within the image, and their fractions along both axes."""
    inside = rows.inside[:, :, None, None] & columns.inside[:, None, :, None]
    down, across = rows.fractions[:, :, None, None], columns.fractions[:, None, :, None]
    return np.where(inside, grads, 0), down, across


@op(
    "CropAndResizeGradImage(grads: float32, boxes: float32, box_ind: int32, image_size: int32)"
    " -> output: T"
)
def crop_and_resize_grad_image(
    grads: Array,
    boxes: Array,
    owners: Array,
    image_size: Array,
    *,
    T: DType,
    method: str = "bilinear",
    context: Context,
) -> Array:
    sizes_of(image_size, "image_size", 4)
    shape = tuple(image_size.tolist())
    size = sizes_of(grads, "grads", owners.size, None, None, shape[3])[1:3]
    rows, columns = _box_samples(shape, boxes, owners, size, method)
    grads, down, across = _inside_grads(grads, rows, columns)
    context.reserve(shape, T.numpy)
    totals = np.zeros(shape, np.promote_types(T.numpy, _FLOAT))
    for i, row_grads in enumerate((grads * (1 - down), grads * down)):
        for j, weights in enumerate((1 - across, across)):
            np.add.at(totals, _corner(owners, rows, columns, i, j), row_grads * weights)
    return totals.astype(T.numpy, copy=False)


@blas_op(
    "CropAndResizeGradBoxes(grads: float32, image: T, boxes: float32, box_ind: int32)"
    " -> output: float32",
    ignores={"method": "bilinear"},
)
def crop_and_resize_grad_boxes(grads: Array, images: Array, boxes: Array, owners: Array) -> Array:
    _, height, width, channels = sizes_of(images, "image", None, None, None, None)
    size = sizes_of(grads, "grads", owners.size, None, None, channels)[1:3]
    rows, columns = _box_samples(images.shape, boxes, owners, size, "bilinear")
    grads, down, across = _inside_grads(grads, rows, columns)
    top_left, top_right, bottom_left, bottom_right = (
        images[_corner(owners, rows, columns, i, j)].astype(_FLOAT) for i in (0, 1) for j in (0, 1)
    )
    y_slopes = (1 - across) * (bottom_left - top_left) + across * (bottom_right - top_right)
    x_slopes = (1 - down) * (top_right - top_left) + down * (bottom_right - bottom_left)
    by_row = (y_slopes * grads).sum((2, 3)) * (height - 1)
    by_column = (x_slopes * grads).sum((1, 3)) * (width - 1)
    ys, xs = (np.linspace(0, 1, n) if n > 1 else np.array([0.5]) for n in size)
    edges = [by_row @ (1 - ys), by_column @ (1 - xs), by_row @ ys, by_column @ xs]
    return np.stack(edges, 1).astype(_FLOAT)


def _glimpses_shape(images: Operand, size: Array | None, offsets: Operand) -> tuple[Any, ...]:
    batch, _, _, channels = sizes_of(images, "input", None, None, None, None)
    sizes_of(offsets, "offsets", batch, 2)
    return batch, *((None, None) if size is None else _window_size(size, "size")), channels


def _backdrop(image: Array, shape: tuple[int, ...], noise: str) -> Array | float:
    """What a glimpse shows beyond the image's edge."""
    if noise == "zero" or not image.size:
        return 0
    random = default_rng()
    if noise == "uniform":
        return random.uniform(image.min(), image.max(), shape)
    spread = random.normal(image.mean((0, 1)), image.std((0, 1)), shape)
    return np.asarray(spread.clip(image.min((0, 1)), image.max((0, 1))))


def _register_glimpse(name: str, always_centres_window: bool) -> None:
    @op(
        f"{name}(input: float32, size: int32, offsets: float32) -> glimpse: float32",
        shape=lambda images, size, offsets: _glimpses_shape(images, size.value, offsets),
    )
    def extract_glimpse(
        images: Array,
        size: Array,
        offsets: Array,
        *,
        centered: bool = True,
        normalized: bool = True,
        uniform_noise: bool = True,
        noise: str = "uniform",
        context: Context,
    ) -> Array:
        if uniform_noise and noise not in ("", "uniform"):
            raise invalid(f"uniform_noise contradicts noise={noise!r}")
        noise = noise or ("uniform" if uniform_noise else "gaussian")
        if noise not in ("uniform", "gaussian", "zero"):
            raise invalid(f"noise must be 'uniform', 'gaussian' or 'zero', not {noise!r}")
        shape, extent = _glimpses_shape(images, size, offsets), np.array(images.shape[1:3], _FLOAT)
        context.reserve(shape, _FLOAT)
        centres_window = always_centres_window or (centered and normalized)
        corners = offsets * extent if normalized else offsets
        if centered:
            corners = (corners / 2 if centres_window else corners) + extent / 2
        if centres_window:
            corners = corners - size.astype(_FLOAT) / 2
        glimpses = np.empty(shape, _FLOAT)
        for glimpse, image, corner in zip(glimpses, images, corners.tolist(), strict=True):
            top, left = map(int, corner)
            seen = image[
                max(top, 0) : max(top + shape[1], 0), max(left, 0) : max(left + shape[2], 0)
            ]
            if seen.shape != glimpse.shape:
                glimpse[...] = _backdrop(image, glimpse.shape, noise)
            if seen.size:
                glimpse[max(-top, 0) :, max(-left, 0) :][: seen.shape[0], : seen.shape[1]] = seen
        return glimpses


_register_glimpse("ExtractGlimpse", True)
_register_glimpse("ExtractGlimpseV2", False)
