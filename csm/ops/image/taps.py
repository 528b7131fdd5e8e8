"""Which old pixels make each new one, along one axis, under each resizing method.

Positions are computed in float32, as TensorFlow computes them: rounding decides which pixel is hit.
"""

from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid, listing
from csm.ops.context import Context

Method = TypeVar("Method", bound=Callable[..., Any])

_LONGEST_REMEMBERED = 4096
_CUBIC_STEPS = 1024
_LEAST_TOTAL_WEIGHT = 1000 * np.finfo(np.float32).tiny


class Taps(NamedTuple):
    """One row for each new pixel. Short rows are padded with the source -1 and the weight 0."""

    sources: Array
    weights: Array


class Axis(NamedTuple):
    old: int
    new: int
    align_corners: bool
    half_pixel_centers: bool

    @property
    def step(self) -> np.float32:
        corner = int(self.align_corners and self.new > 1)
        return np.float32(self.old - corner) / np.float32(self.new - corner)

    def positions(self) -> Array:
        pixels = np.arange(self.new, dtype=np.float32)
        return (pixels + 0.5) * self.step - 0.5 if self.half_pixel_centers else pixels * self.step

    def clamp(self, pixels: Array) -> Array:
        return np.minimum(np.maximum(pixels.astype(np.int64), 0), self.old - 1)


def _remembered(method: Method) -> Method:
    """For a small image, working out the taps takes longer than using them."""
    cached = lru_cache(maxsize=16)(method)

    @wraps(method)
    def recall(axis: Axis, *others: Any) -> Any:
        is_short = max(axis.old, axis.new) <= _LONGEST_REMEMBERED
        return (cached if is_short else method)(axis, *others)

    return cast("Method", recall)


def round_half_away(x: Array) -> Array:
    return np.trunc(x + np.copysign(0.5, x, dtype=np.float64))  # type: ignore[no-any-return]


def nearest(axis: Axis) -> Array:
    pixels = np.arange(axis.new, dtype=np.float32)
    positions = (pixels + 0.5 if axis.half_pixel_centers else pixels) * axis.step
    return axis.clamp(round_half_away(positions) if axis.align_corners else positions)


@_remembered
def neighbours(axis: Axis) -> tuple[Array, Array]:
    """The two pixels around each position, and how far it lies from the first."""
    positions = axis.positions()
    below = np.floor(positions)
    return axis.clamp(np.stack([below, np.ceil(positions)], 1)), positions - below


def linear(axis: Axis) -> Taps:
    sources, fractions = neighbours(axis)
    return Taps(sources, np.stack([1 - fractions, fractions], 1))


@_remembered
def cubic(axis: Axis) -> Taps:
    positions = axis.positions()[:, None]
    below, offsets = np.floor(positions), np.arange(-1, 3)
    fractions = np.rint((positions - below) * _CUBIC_STEPS) / _CUBIC_STEPS
    sharpness = -0.5 if axis.half_pixel_centers else -0.75
    weights = _cubic_filter(np.abs(fractions - offsets), sharpness).astype(np.float32)
    sources = axis.clamp(below + offsets)
    if axis.half_pixel_centers:
        weights = _normalized(weights * (sources == below + offsets))
    return Taps(sources, weights)


@_remembered
def area(axis: Axis) -> Taps:
    """Each weight is the length of an old pixel that the new one covers."""
    edges = np.arange(axis.new + 1, dtype=np.float32)[:, None] * axis.step
    start, stop = edges[:-1], edges[1:]
    pixels = np.floor(start) + np.arange(int(axis.step) + 2, dtype=np.float32)
    covered = np.maximum(np.minimum(pixels + 1, stop) - np.maximum(pixels, start), 0)
    inside_one = (pixels < start) & (pixels + 1 > stop)
    sources = np.where(covered > 0, axis.clamp(pixels), -1)
    return Taps(sources, np.where(inside_one, axis.step, covered))


def filtered(
    axis: Axis,
    scale: np.float32,
    shift: np.float32,
    kernel_type: str,
    antialias: bool,
    context: Context,
) -> Taps:
    if kernel_type.lower() not in _FILTERS:
        raise invalid(f"kernel_type must be one of {listing(_FILTERS)}, not {kernel_type!r}")
    radius, _ = _FILTERS[kernel_type.lower()]
    stretch = np.maximum(1 / scale, 1) if antialias else np.float32(1)
    span = int(min(2 * np.ceil(radius * stretch) + 1, axis.old))
    context.reserve((axis.new, span), np.dtype(np.int64))
    is_small = axis.new * span <= 16 * _LONGEST_REMEMBERED
    method = _remembered_filter if is_small else _filter
    return method(axis, scale, shift, kernel_type.lower(), stretch, span)


def _filter(
    axis: Axis, scale: np.float32, shift: np.float32, name: str, stretch: np.float32, span: int
) -> Taps:
    radius, weigh = _FILTERS[name]
    step, reach = 1 / scale, radius * stretch
    centres = (np.arange(axis.new, dtype=np.float32)[:, None] + 0.5) * step - step * shift
    first = axis.clamp(np.ceil(centres - reach - 0.5))
    last = axis.clamp(np.floor(centres + reach - 0.5))
    pixels = first + np.arange(span)
    weights = weigh(np.abs((pixels.astype(np.float32) + 0.5 - centres) * (1 / stretch)))
    used = (pixels <= last) & (centres >= 0) & (centres <= axis.old)
    weights = np.where(used, weights, 0).astype(np.float32)
    return Taps(np.where(used, pixels, -1), _normalized(weights))


_remembered_filter = _remembered(_filter)


def _normalized(weights: Array) -> Array:
    totals = weights.sum(1, keepdims=True)
    return np.where(np.abs(totals) >= _LEAST_TOTAL_WEIGHT, weights * (1 / totals), 0)


def _cubic_filter(x: Array, a: float = -0.5) -> Array:
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.where(x >= 2, 0, np.where(x >= 1, far, near))


def _mitchell_filter(x: Array) -> Array:
    near = (7 / 6 * x - 2) * x * x + 8 / 9
    far = ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x >= 2, 0, np.where(x >= 1, far, near))


def _lanczos_filter(x: Array, radius: int) -> Array:
    wave = radius * np.sin(np.pi * x) * np.sin(np.pi * x / radius) / (np.pi**2 * x * x)
    return np.where(x > radius, 0, np.where(x <= 1e-3, 1, wave))


_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    **{f"lanczos{n}": (n, partial(_lanczos_filter, radius=n)) for n in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.where(x >= 1.5, 0, np.exp(-2 * x * x))),
    "box": (1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, _cubic_filter),
    "mitchellcubic": (2, _mitchell_filter),
}
