"""Choosing a random crop that keeps enough of some object, for augmenting training images."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.context import Context, Site
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.random import streams
from csm.ops.random.philox import words
from csm.ops.registry import op
from csm.ops.traits import Effect

_INPUTS = "image_size: T, bounding_boxes: float32"
_OUTPUTS = "begin: T, size: T, bboxes: float32"
_ASPECTS, _AREAS = (0.75, 1.33), (0.05, 1.0)


class _Demands(NamedTuple):
    coverage: float
    aspects: tuple[float, ...]
    areas: tuple[float, ...]
    attempts: int
    may_lack_boxes: bool

    def check(self) -> None:
        if not self.coverage >= 0 or self.attempts <= 0:
            raise invalid("min_object_covered must not be negative, nor max_attempts below 1")
        if len(self.aspects) != 2 or min(self.aspects) <= 0:
            raise invalid(f"aspect_ratio_range {list(self.aspects)} is not two positive numbers")
        if len(self.areas) != 2 or not 0 < min(self.areas) <= max(self.areas) <= 1:
            raise invalid(f"area_range {list(self.areas)} is not two numbers in (0, 1]")


class _Dice:
    """Draws as TensorFlow does, so that equal seeds give equal crops."""

    def __init__(self, philox: streams.Philox) -> None:
        self._words: Iterator[int] = (
            word for block in count() for word in words(philox.skipped(block), 4).tolist()
        )

    def between(self, low: np.float32, high: np.float32) -> np.float32:
        return np.float32(next(self._words) % (1 << 23) / (1 << 23)) * (high - low) + low

    def below(self, limit: int) -> int:
        return next(word for word in self._words if word >= (1 << 32) % limit) % limit


def _propose(size: tuple[int, int], demands: _Demands, dice: _Dice) -> list[int] | None:
    """Top, left, bottom and right, or None if no crop of the aspect drawn has a fitting area."""
    aspect = dice.between(*map(np.float32, demands.aspects))
    least, most = (np.float32(share) * size[1] * size[0] for share in demands.areas)
    if least > most:
        return None

    def width_at(height: int) -> int:
        return round(height * aspect)

    height, tallest = (round(np.sqrt(area / aspect)) for area in (least, most))
    if width_at(tallest) > size[1]:
        tallest = int((size[1] + 0.5 - 1e-7) / float(aspect))
        tallest -= width_at(tallest) > size[1]
    tallest = min(tallest, size[0])
    height = height + dice.below(tallest - height + 1) if height < tallest else tallest
    height += bool(height * width_at(height) < least)
    height -= bool(height * width_at(height) > most)
    width = width_at(height)
    if not (least <= height * width <= most and 0 < height <= size[0] and 0 < width <= size[1]):
        return None
    top, left = (dice.below(room) if room else 0 for room in (size[0] - height, size[1] - width))
    return [top, left, top + height, left + width]


def _covers(crop: list[int], objects: Array, coverage: float) -> bool:
    sides = np.minimum(objects[:, 2:], crop[2:]) - np.maximum(objects[:, :2], crop[:2])
    areas = (objects[:, 2:] - objects[:, :2]).prod(1)
    shares = (sides.clip(0).prod(1) / areas).astype(np.float32)
    return bool(((areas >= 1) & (shares >= coverage)).any())


def _sample(
    image_size: Array, boxes: Array, demands: _Demands, source: streams.Source, context: Context
) -> tuple[Array, Array, Array]:
    demands.check()
    sizes_of(image_size, "image_size", 3)
    height, width, _ = image_size.tolist()
    if not 0 < min(height, width) <= max(height, width) < 1 << 31:
        raise invalid(f"cannot crop an image of {height} by {width} pixels")
    if 0 in sizes_of(boxes, "bounding_boxes", None, None, 4):
        if not demands.may_lack_boxes:
            raise invalid("there are no bounding boxes, and use_image_if_no_bounding_boxes is off")
        boxes = np.array([0, 0, 1, 1], np.float32)
    if not ((boxes >= 0) & (boxes <= 1)).all():
        raise invalid("bounding_boxes must be in [0, 1]")
    extent = np.array([height, width] * 2, np.float32)
    objects = (boxes.reshape(-1, 4) * extent).astype(np.int64)
    dice = _Dice(source(demands.attempts))
    for _ in range(demands.attempts):
        context.poll()
        crop = _propose((height, width), demands, dice)
        if crop and _covers(crop, objects, demands.coverage):
            break
    else:
        crop = [0, 0, height, width]
    top, left, bottom, right = crop
    begin, size = np.array([[top, left, 0], [bottom - top, right - left, -1]]).astype(
        image_size.dtype
    )
    return begin, size, np.array([[crop]], np.float32) / extent


def _shapes(*_: object) -> list[Shape]:
    return [(3,), (3,), (1, 1, 4)]


@op(f"SampleDistortedBoundingBox({_INPUTS}) -> {_OUTPUTS}", shape=_shapes, effect=Effect.ACTS)
def sample_box(
    image_size: Array,
    boxes: Array,
    *,
    seed: int = 0,
    seed2: int = 0,
    min_object_covered: float = 0.1,
    aspect_ratio_range: tuple[float, ...] = _ASPECTS,
    area_range: tuple[float, ...] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
    context: Context,
    site: Site,
) -> tuple[Array, Array, Array]:
    limits = aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes
    source = streams.of_node(context, site, seed, seed2)
    return _sample(image_size, boxes, _Demands(min_object_covered, *limits), source, context)


@op(
    f"SampleDistortedBoundingBoxV2({_INPUTS}, min_object_covered: float32) -> {_OUTPUTS}",
    shape=_shapes,
    effect=Effect.ACTS,
)
def sample_box_v2(
    image_size: Array,
    boxes: Array,
    coverage: Array,
    *,
    seed: int = 0,
    seed2: int = 0,
    aspect_ratio_range: tuple[float, ...] = _ASPECTS,
    area_range: tuple[float, ...] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
    context: Context,
    site: Site,
) -> tuple[Array, Array, Array]:
    limits = aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes
    demands = _Demands(scalar_of(coverage, "min_object_covered"), *limits)
    return _sample(image_size, boxes, demands, streams.of_node(context, site, seed, seed2), context)


@op(
    f"StatelessSampleDistortedBoundingBox({_INPUTS}, min_object_covered: float32, seed: Tseed)"
    f" -> {_OUTPUTS}",
    shape=_shapes,
)
def sample_box_statelessly(
    image_size: Array,
    boxes: Array,
    coverage: Array,
    seed: Array,
    *,
    aspect_ratio_range: tuple[float, ...] = _ASPECTS,
    area_range: tuple[float, ...] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
    context: Context,
) -> tuple[Array, Array, Array]:
    limits = aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes
    demands = _Demands(scalar_of(coverage, "min_object_covered"), *limits)
    return _sample(image_size, boxes, demands, streams.of_seed(seed), context)
