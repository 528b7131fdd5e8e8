"""Reductions over the rows that share a segment id."""

import math
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.arrays.scatter import combine_rows
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.numeric import INTEGER, NUMBER, REAL, finite_range, truncated_quotient, widened
from csm.ops.operands import integer, with_rank
from csm.ops.registry import op

_FOLDS: dict[str, np.ufunc] = {
    "Sum": np.add,
    "Prod": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
}


def _row_shape(data: Shape, ids: Shape) -> Shape:
    """The shape of the part of `data` that one id labels."""
    if data is None or ids is None:
        return None
    if not shapes_agree(data[: len(ids)], ids):
        raise invalid(
            f"the data's shape {format_shape(data)} must start with "
            f"the segment ids' shape {format_shape(ids)}"
        )
    return data[len(ids) :]


def _as_rows(data: Array, ids: Array) -> Array:
    return widened(data).reshape(ids.size, math.prod(data.shape[ids.ndim :]))


def _sorted_shape(data: Fact | Array, ids: Fact | Array) -> Shape:
    row = _row_shape(data.shape, with_rank(ids.shape, 1, "segment_ids"))
    values = ids if isinstance(ids, np.ndarray) else ids.value
    if values is None:
        return None if row is None else (None, *row)
    if values.size and (values[0] < 0 or (values[1:] < values[:-1]).any()):
        raise invalid("segment ids must be sorted, and not negative")
    return None if row is None else (int(values[-1]) + 1 if values.size else 0, *row)


def _fold_sorted(fold: np.ufunc, data: Array, ids: Array, context: Context) -> Array:
    """A row for each segment. An empty one holds the fold's identity, or zero if it has none."""
    shape: Any = _sorted_shape(data, ids)
    rows = _as_rows(data, ids)
    context.reserve(shape, rows.dtype)
    totals = np.full((shape[0], rows.shape[1]), fold.identity or 0, rows.dtype)
    if fold.identity is None:
        combine_rows(totals, ids, rows, None, context)
    combine_rows(totals, ids, rows, fold, context)
    return totals.reshape(shape)


@op("SegmentMean(data: T, segment_ids: Tindices) -> output: T", shape=_sorted_shape, dtypes=NUMBER)
def segment_mean(data: Array, ids: Array, *, context: Context) -> Array:
    integral = data.dtype.kind in INTEGER
    terms = data.astype(f"{data.dtype.kind}8") if integral else data
    totals = _fold_sorted(np.add, terms, ids, context)
    if totals.size:
        counts = np.maximum(np.bincount(ids), 1).astype(totals.dtype)
        totals = (truncated_quotient if integral else np.divide)(totals.T, counts).T
    return totals.astype(data.dtype, copy=False)


def _unsorted_shape(data: Fact | Array, ids: Fact | Array, num_segments: Fact | Array) -> Shape:
    count = integer(num_segments, "num_segments")
    if count is not None and count < 0:
        raise invalid(f"num_segments is negative: {count}")
    row = _row_shape(data.shape, ids.shape)
    return None if row is None else (count, *row)


def _register(name: str, fold: np.ufunc) -> None:
    kinds = REAL if fold.identity is None else NUMBER

    @op(
        f"Segment{name}(data: T, segment_ids: Tindices) -> output: T",
        shape=_sorted_shape,
        dtypes=kinds,
    )
    def in_order(data: Array, ids: Array, *, context: Context) -> Array:
        return np.asarray(_fold_sorted(fold, data, ids, context), data.dtype)

    @op(
        f"UnsortedSegment{name}(data: T, segment_ids: Tindices, num_segments: Tnumsegments=int32)"
        " -> output: T",
        shape=_unsorted_shape,
        dtypes=kinds,
    )
    def in_any_order(data: Array, ids: Array, num_segments: Array, *, context: Context) -> Array:
        shape: Any = _unsorted_shape(data, ids, num_segments)
        rows, ids = _as_rows(data, ids), ids.ravel()
        if rows.size and ids.max() >= shape[0]:
            raise invalid(f"segment id {ids.max()} is out of range for {shape[0]} segments")
        start = fold.identity
        if start is None:
            start = finite_range(data.dtype)[fold is np.minimum]
        context.reserve(shape, rows.dtype)
        totals = np.full((shape[0], rows.shape[1]), start, rows.dtype)
        combine_rows(totals, ids, rows, fold, context)
        return np.asarray(totals.reshape(shape), data.dtype)


for _name, _ufunc in _FOLDS.items():
    _register(_name, _ufunc)
