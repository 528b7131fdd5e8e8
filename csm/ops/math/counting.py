"""Counting how often each integer occurs, in all of a tensor or in each of its rows."""

from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.arrays._scattering import fold_rows
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.ragged.partitions import row_ids
from csm.ops.registry import op
from csm.ops.shortcuts import FLOAT32, INTS, Fast
from csm.ops.sparse.entries import INT64, check_entries, group

_SPARSE_COUNTS = (
    "weights: output_type) -> output_indices: int64, output_values: output_type,"
    " output_dense_shape: int64"
)


class _Rows(NamedTuple):
    """The row of each value. Where values are counted all together there is None instead."""

    ids: Array
    total: int


def _dense_rows(values: Array) -> _Rows | None:
    if values.ndim > 2:
        raise invalid(f"the values to count must have rank 2 at most, not {values.ndim}")
    if values.ndim < 2:
        return None
    return _Rows(np.arange(values.size) // max(values.shape[1], 1), len(values))


def _sparse_rows(indices: Array, values: Array, shape: Array) -> _Rows | None:
    check_entries(indices, values, shape)
    if not len(shape):
        raise invalid("the values to count must have rank 1 or more")
    return _Rows(indices[:, 0], shape.item(0)) if len(shape) > 1 else None


def _ragged_rows(splits: Array, values: Array) -> _Rows:
    return _Rows(row_ids(splits, values.size), len(splits) - 1)


def _check_counted(values: Array, weights: Array) -> None:
    if weights.size:
        sizes_of(weights, "weights", *values.shape)
    if values.size and values.min() < 0:
        raise invalid(f"the values to count must not be negative, but one is {values.min()}")


def _tally(bins: Array, size: int, weights: Array, kept: Array, binary: bool) -> Array:
    totals = np.zeros(size, weights.dtype)
    if binary:
        totals[bins] = 1
    else:
        np.add.at(totals, bins, weights.ravel()[kept] if weights.size else totals.dtype.type(1))
    return totals


def _bin_count(size: Array) -> int:
    count: int = scalar_of(size, "size")
    if count < 0:
        raise invalid(f"size must not be negative, but is {count}")
    return count


def _count_densely(
    values: Array, rows: _Rows | None, size: Array, weights: Array, binary: bool, context: Context
) -> Array:
    width = _bin_count(size)
    _check_counted(values, weights)
    shape = (rows.total, width) if rows else (width,)
    context.reserve(shape, weights.dtype)
    values = values.ravel()
    if not (rows or binary):  # the loop itself skips what is too large
        totals = np.zeros(shape, weights.dtype)
        terms = weights if weights.size else np.ones(1, weights.dtype)
        terms = np.broadcast_to(terms.reshape(-1, 1), (len(values), 1))
        if fold_rows(np.add, context, totals[:, None], values, terms):
            return totals
    kept = values < width
    bins = (rows.ids * width + values if rows else values)[kept]
    return _tally(bins, width * (rows.total if rows else 1), weights, kept, binary).reshape(shape)


def _bins_shape(_: Fact, size: Fact, __: Fact) -> Shape:
    return (None if size.value is None else _bin_count(size.value),)


def _row_bins_shape(values: Fact, size: Fact, weights: Fact) -> Shape:
    if values.shape is None:
        return None
    return (*values.shape[:-1], *(_bins_shape(values, size, weights) or ()))


@op("Bincount(arr: int32, size: int32, weights: T) -> bins: T", shape=_bins_shape)
def bincount(values: Array, size: Array, weights: Array, *, context: Context) -> Array:
    return _count_densely(values.ravel(), None, size, weights.ravel(), False, context)


@op(
    "DenseBincount(input: Tidx, size: Tidx, weights: T) -> output: T",
    shape=_row_bins_shape,
    fast=Fast("count_in_rows", "binary_output", T=FLOAT32, Tidx=INTS),
)
def dense_bincount(
    values: Array, size: Array, weights: Array, *, binary_output: bool = False, context: Context
) -> Array:
    return _count_densely(values, _dense_rows(values), size, weights, binary_output, context)


@op(
    "SparseBincount(indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T)"
    " -> output: T"
)
def sparse_bincount(
    indices: Array,
    values: Array,
    shape: Array,
    size: Array,
    weights: Array,
    *,
    binary_output: bool = False,
    context: Context,
) -> Array:
    rows = _sparse_rows(indices, values, shape)
    return _count_densely(values, rows, size, weights, binary_output, context)


@op("RaggedBincount(splits: int64, values: Tidx, size: Tidx, weights: T) -> output: T")
def ragged_bincount(
    splits: Array,
    values: Array,
    size: Array,
    weights: Array,
    *,
    binary_output: bool = False,
    context: Context,
) -> Array:
    rows = _ragged_rows(splits, values)
    return _count_densely(values, rows, size, weights, binary_output, context)


def _count_sparsely(
    values: Array, rows: _Rows | None, weights: Array, least: int, most: int, binary: bool
) -> tuple[Array, Array, Array]:
    _check_counted(values, weights)
    values = values.ravel().astype(INT64)
    width = most if most >= 0 else max(int(values.max(initial=0)) + 1, least)
    kept = values < width
    indices, bins = group(np.column_stack([rows.ids, values] if rows else [values])[kept])
    shape = np.array([rows.total, width] if rows else [width], INT64)
    return indices, _tally(bins, len(indices), weights, kept, binary), shape


@op(f"DenseCountSparseOutput(values: T, {_SPARSE_COUNTS}")
def dense_count_sparse_output(
    values: Array, weights: Array, *, minlength: int = -1, maxlength: int = -1, binary_output: bool
) -> tuple[Array, Array, Array]:
    if not values.ndim:
        raise invalid("the values to count must have rank 1 or 2")
    rows = _dense_rows(values)
    return _count_sparsely(values, rows, weights, minlength, maxlength, binary_output)


@op(f"SparseCountSparseOutput(indices: int64, values: T, dense_shape: int64, {_SPARSE_COUNTS}")
def sparse_count_sparse_output(
    indices: Array,
    values: Array,
    shape: Array,
    weights: Array,
    *,
    minlength: int = -1,
    maxlength: int = -1,
    binary_output: bool,
) -> tuple[Array, Array, Array]:
    rows = _sparse_rows(indices, values, shape)
    return _count_sparsely(values, rows, weights, minlength, maxlength, binary_output)


@op(f"RaggedCountSparseOutput(splits: int64, values: T, {_SPARSE_COUNTS}")
def ragged_count_sparse_output(
    splits: Array,
    values: Array,
    weights: Array,
    *,
    minlength: int = -1,
    maxlength: int = -1,
    binary_output: bool,
) -> tuple[Array, Array, Array]:
    rows = _ragged_rows(splits, values)
    return _count_sparsely(values, rows, weights, minlength, maxlength, binary_output)
