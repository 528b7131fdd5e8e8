"""Non-maximum suppression: keeping the best of each cluster of overlapping boxes."""

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.image._suppress import suppress
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.registry import op

_FLOAT = np.dtype(np.float32)
_LOWEST = float(np.finfo(np.float32).min)
_BOXES = "boxes: T=float32, scores: T, max_output_size: int32"
_THRESHOLDS = "iou_threshold: T_threshold=float32, score_threshold: T_threshold"


def _overlap_limit(threshold: Array) -> float:
    limit = float(scalar_of(threshold, "iou_threshold"))
    if not 0 <= limit <= 1:
        raise invalid(f"iou_threshold must be in [0, 1], not {limit}")
    return limit


def _output_limit(most: Array) -> int:
    if scalar_of(most, "max_output_size") < 0:
        raise invalid(f"max_output_size must not be negative, but is {most}")
    return int(most)


def _best_of_one_class(
    context: Context, table: Array, scores: Array, most: Array, *limits: float
) -> tuple[Array, Array]:
    count = _output_limit(most)
    chosen, _, best, totals = suppress(context, table, scores[None, :, None], count, count, *limits)
    return chosen[0, : totals[0]], best[0, : totals[0]]


def _choose(
    context: Context,
    boxes: Array,
    scores: Array,
    most: Array,
    iou: Array,
    floor: Array,
    sigma: float = 0,
) -> tuple[Array, Array]:
    sizes_of(scores, "scores", sizes_of(boxes, "boxes", None, 4)[0])
    limits = _overlap_limit(iou), scalar_of(floor, "score_threshold"), sigma
    return _best_of_one_class(context, boxes[None, :, None], scores, most, *limits)


def _padded(chosen: Array, size: Array, context: Context) -> Array:
    context.reserve((size.item(),), chosen.dtype)
    padded = np.zeros(size.item(), chosen.dtype)
    padded[: len(chosen)] = chosen
    return padded


@op(
    "NonMaxSuppression(boxes: float32, scores: float32, max_output_size: int32)"
    " -> selected_indices: int32"
)
def suppress_v1(
    boxes: Array, scores: Array, most: Array, *, iou_threshold: float = 0.5, context: Context
) -> Array:
    return suppress_v3(boxes, scores, most, np.array(iou_threshold), context=context)


@op(f"NonMaxSuppressionV2({_BOXES}, iou_threshold: T_threshold=float32) -> selected_indices: int32")
@op(f"NonMaxSuppressionV3({_BOXES}, {_THRESHOLDS}) -> selected_indices: int32")
def suppress_v3(
    boxes: Array,
    scores: Array,
    most: Array,
    iou: Array,
    floor: Array | None = None,
    *,
    context: Context,
) -> Array:
    return _choose(
        context, boxes, scores, most, iou, np.array(_LOWEST) if floor is None else floor
    )[0]


@op(
    f"NonMaxSuppressionV4({_BOXES}, {_THRESHOLDS}) -> selected_indices: int32, valid_outputs: int32"
)
def suppress_v4(
    boxes: Array,
    scores: Array,
    most: Array,
    iou: Array,
    floor: Array,
    *,
    pad_to_max_output_size: bool = False,
    context: Context,
) -> tuple[Array, Array]:
    chosen, _ = _choose(context, boxes, scores, most, iou, floor)
    count = np.array(len(chosen), np.int32)
    return _padded(chosen, most, context) if pad_to_max_output_size else chosen, count


@op(
    f"NonMaxSuppressionV5({_BOXES}, iou_threshold: T, score_threshold: T, soft_nms_sigma: T)"
    " -> selected_indices: int32, selected_scores: T, valid_outputs: int32"
)
def suppress_v5(
    boxes: Array,
    scores: Array,
    most: Array,
    iou: Array,
    floor: Array,
    sigma: Array,
    *,
    pad_to_max_output_size: bool = False,
    context: Context,
) -> tuple[Array, Array, Array]:
    if not scalar_of(sigma, "soft_nms_sigma") >= 0:
        raise invalid(f"soft_nms_sigma must not be negative, but is {sigma}")
    chosen, new_scores = _choose(context, boxes, scores, most, iou, floor, sigma.item())
    count = np.array(len(chosen), np.int32)
    if pad_to_max_output_size:
        chosen, new_scores = _padded(chosen, most, context), _padded(new_scores, most, context)
    return chosen, new_scores.astype(scores.dtype, copy=False), count


@op(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, max_output_size: int32,"
    " overlap_threshold: float32, score_threshold: float32) -> selected_indices: int32"
)
def suppress_with_overlaps(
    overlaps: Array, scores: Array, most: Array, limit: Array, floor: Array, *, context: Context
) -> Array:
    (count,) = sizes_of(scores, "scores", None)
    sizes_of(overlaps, "overlaps", count, count)
    limits = scalar_of(limit, "overlap_threshold"), scalar_of(floor, "score_threshold")
    return _best_of_one_class(context, overlaps, scores, most, *limits)[0]


@op(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: int32,"
    " max_total_size: int32, iou_threshold: float32, score_threshold: float32) -> nmsed_boxes:"
    " float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32"
)
def suppress_combined(
    boxes: Array,
    scores: Array,
    most_per_class: Array,
    most_in_all: Array,
    iou: Array,
    floor: Array,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    context: Context,
) -> tuple[Array, Array, Array, Array]:
    batch, count, box_classes, _ = sizes_of(boxes, "boxes", None, None, None, 4)
    classes = sizes_of(scores, "scores", batch, count, None)[2]
    if box_classes not in (1, classes):
        raise invalid(f"boxes must be for 1 class or for all {classes}, not for {box_classes}")
    per_class = scalar_of(most_per_class, "max_output_size_per_class")
    most = scalar_of(most_in_all, "max_total_size")
    if min(per_class, most) <= 0:
        raise invalid("max_output_size_per_class and max_total_size must be positive")
    most = min(most, per_class * classes) if pad_per_class else most
    limits = most, per_class, _overlap_limit(iou), scalar_of(floor, "score_threshold")
    context.reserve((batch, most, 6), _FLOAT)
    chosen, chosen_labels, chosen_scores, counts = suppress(context, boxes, scores, *limits)
    found = np.nonzero(np.arange(chosen.shape[1]) < counts[:, None])
    corners = np.zeros((batch, most, 4), _FLOAT)
    best, labels = np.zeros((batch, most), _FLOAT), np.zeros((batch, most), _FLOAT)
    best[found], labels[found] = chosen_scores[found], chosen_labels[found]
    corners[found] = boxes[found[0], chosen[found], chosen_labels[found] % max(box_classes, 1)]
    return corners.clip(0, 1) if clip_boxes else corners, best, labels, counts
