"""Sums and means over chosen rows, as embedding look-ups use them, and their gradients."""

import math

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.arrays._scattering import fold_rows
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.operands import check_indices, scalar_of, sizes_of
from csm.ops.registry import op
from csm.ops.shortcuts import FLOAT32, Fast
from csm.ops.sparse._loops import add_rows, segment_sizes
from csm.ops.sparse.entries import as_int64, sum_dtype

_SELECTION = "indices: Tidx=int32, segment_ids: Tsegmentids=int32"


def sum_rows(
    data: Array,
    sources: Array,
    targets: Array,
    count: int,
    weights: Array | None = None,
    context: Context | None = None,
) -> Array:
    """A matrix of `count` rows, with `weights[i] * data[sources[i]]` added to row `targets[i]`.

    With a `context` the work is shared, and the caller has checked the targets.
    """
    dtype, width = sum_dtype(data.dtype), math.prod(data.shape[1:])
    if data.dtype != dtype or not data.flags.c_contiguous:  # convert only the rows in use
        check_indices(sources, len(data), "indices")
        data, sources = np.ascontiguousarray(data[sources], dtype), np.arange(len(sources))
    if weights is not None:
        weights = np.ascontiguousarray(weights, dtype)
    totals, rows = np.zeros((count, width), dtype), data.reshape(len(data), width)
    is_shared = context is not None and weights is None and totals.size
    if not (is_shared and fold_rows(np.add, context, totals, targets, rows, sources)):
        add_rows(totals, as_int64(targets), rows, as_int64(sources), weights)
    return totals


def _check_selection(data: Array, indices: Array, segment_ids: Array) -> None:
    if not data.ndim:
        raise invalid("a scalar has no rows to choose from")
    if indices.ndim != 1 or indices.shape != segment_ids.shape:
        sizes_of(segment_ids, "segment_ids", *sizes_of(indices, "indices", None))


def _row_count(count: Array, name: str) -> int:
    rows: int = scalar_of(count, name)
    if rows < 0:
        raise invalid(f"{name} must not be negative, but is {rows}")
    return rows


def _rows_shape(data: Fact, _: Fact, __: Fact, count: Fact | None = None) -> Shape:
    rows = None if count is None or count.value is None else _row_count(count.value, "the count")
    return None if data.shape is None else (rows, *data.shape[1:])


def _register(reduction: str, power: float) -> None:
    """Each segment's sum is divided by its size to the `power`."""
    name, hints = "SparseSegment" + reduction, {"sparse_gradient": False}
    fast = Fast("sum_segments", power, T=FLOAT32)

    @op(f"{name}(data: T, {_SELECTION}) -> output: T", shape=_rows_shape, ignores=hints, fast=fast)
    @op(
        f"{name}WithNumSegments(data: T, {_SELECTION}, num_segments: Tnumsegments=int32)"
        " -> output: T",
        shape=_rows_shape,
        ignores=hints,
    )
    def reduce(
        data: Array, indices: Array, ids: Array, count: Array | None = None, *, context: Context
    ) -> Array:
        _check_selection(data, indices, ids)
        if count is None:
            segments = max(ids.item(-1) + 1, 0) if len(ids) else 0
        else:
            segments = _row_count(count, "num_segments")
        shape, ids = (segments, *data.shape[1:]), as_int64(ids)
        context.reserve(shape, data.dtype)
        sizes = segment_sizes(ids, segments)
        totals = sum_rows(data, indices, ids, segments, context=context)
        if power:
            divisors = sizes.astype(totals.dtype)[:, None]
            totals /= divisors if power == 1 else np.sqrt(divisors)
        return totals.reshape(shape).astype(data.dtype, copy=False)

    def spread(grad: Array, indices: Array, ids: Array, rows: int) -> Array:
        check_indices(ids, len(grad), "segment_ids")
        weights = np.bincount(ids)[ids] ** -power if power else None
        totals = sum_rows(grad, ids, indices, rows, weights)
        return totals.reshape(rows, *grad.shape[1:]).astype(grad.dtype, copy=False)

    @op(f"{name}Grad(grad: T, {_SELECTION}, output_dim0: int32) -> output: T", shape=_rows_shape)
    def gradient(
        grad: Array, indices: Array, ids: Array, count: Array, *, context: Context
    ) -> Array:
        _check_selection(grad, indices, ids)
        rows = _row_count(count, "output_dim0")
        context.reserve((rows, *grad.shape[1:]), grad.dtype)
        return spread(grad, indices, ids, rows)

    @op(
        f"{name}GradV2(grad: T, {_SELECTION}, dense_output_dim0: int32)"
        " -> output: T, sorted_unique_indices: Tidx"
    )
    def sparse_gradient(
        grad: Array, indices: Array, ids: Array, count: Array
    ) -> tuple[Array, Array]:
        _check_selection(grad, indices, ids)
        check_indices(indices, _row_count(count, "dense_output_dim0"), "indices")
        used, places = np.unique(indices, return_inverse=True)
        return spread(grad, places, ids, len(used)), used


_register("Sum", 0)
_register("Mean", 1.0)
_register("SqrtN", 0.5)
