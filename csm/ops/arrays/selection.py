"""Ops that pick out, group or merge elements according to their values."""

from collections.abc import Hashable, Iterable
from itertools import count, pairwise
from math import prod

import numpy as np

from csm.dtypes import Array, DType, Shape, zeros
from csm.errors import invalid
from csm.ops.arrays.gather import check_indices, take
from csm.ops.arrays.scatter import combine_rows
from csm.ops.arrays.shaping import ensure_shape
from csm.ops.context import Context
from csm.ops.facts import normalize_axis
from csm.ops.operands import require_rank, sizes_of
from csm.ops.registry import op
from csm.ops.shortcuts import INTS, Fast

_INDEXED = {"out_idx": INTS}


@op(
    "Where(input: T=bool) -> index: int64",
    shape=lambda x: (None, None if x.shape is None else len(x.shape)),
    fast=Fast("_selecting.where", shares=True),
)
def where(x: Array) -> Array:
    if not x.ndim:
        return np.empty((int(bool(x)), 0), np.int64)
    return np.array(x.nonzero(), np.int64).T.copy()


def number_distinct(keys: Iterable[Hashable], length: int) -> tuple[Array, Array]:
    """Where each distinct key first appears, and each key's number in that order.

    Hashing suits every dtype. As in TensorFlow, the two zeros are one key and each NaN is its own.
    """
    first_seen: dict[Hashable, int] = {}
    origins = np.fromiter(map(first_seen.setdefault, keys, count()), np.intp, length)
    firsts = np.fromiter(first_seen.values(), np.intp, len(first_seen))
    numbers = np.empty(length, np.intp)
    numbers[firsts] = np.arange(len(firsts))
    return firsts, numbers[origins]


@op(
    "Unique(x: T) -> y: T, idx: out_idx=int32",
    shape=lambda x: [(None,), x.shape],
    dtypes=_INDEXED,
    fast=Fast("_selecting.unique", False, "out_idx", out_idx=INTS),
)
@op("UniqueV2(x: T, axis: Taxis=int64) -> y: T, idx: out_idx=int32", dtypes=_INDEXED)
def unique(x: Array, axis: Array | None = None, *, out_idx: DType) -> tuple[Array, Array]:
    if axis is not None and axis.shape not in ((0,), (1,)):
        raise invalid("axis must be a vector that holds at most one axis")
    if axis is None or not axis.size:
        require_rank(x, "x", 1)
    along = normalize_axis(axis.item(), x.ndim) if axis is not None and axis.size else 0
    length = x.shape[along]
    if x.ndim == 1:
        keys = x.tolist()
    else:
        keys = map(tuple, np.moveaxis(x, along, 0).reshape(length, -1 if length else 0).tolist())
    firsts, numbers = number_distinct(keys, length)
    return x.take(firsts, along), numbers.astype(out_idx.numpy)


@op(
    "UniqueWithCounts(x: T) -> y: T, idx: out_idx=int32, count: out_idx",
    shape=lambda x: [(None,), x.shape, (None,)],
    dtypes=_INDEXED,
    fast=Fast("_selecting.unique", True, "out_idx", out_idx=INTS),
)
@op(
    "UniqueWithCountsV2(x: T, axis: Taxis=int64) -> y: T, idx: out_idx=int32, count: out_idx",
    dtypes=_INDEXED,
)
def unique_with_counts(
    x: Array, axis: Array | None = None, *, out_idx: DType
) -> tuple[Array, Array, Array]:
    values, numbers = unique(x, axis, out_idx=out_idx)
    return values, numbers, np.bincount(numbers).astype(out_idx.numpy)


@op(
    "ListDiff(x: T, y: T) -> out: T, idx: out_idx=int32",
    shape=lambda *_: [(None,), (None,)],
    dtypes=_INDEXED,
)
def list_difference(x: Array, y: Array, *, out_idx: DType) -> tuple[Array, Array]:
    require_rank(x, "x", 1)
    require_rank(y, "y", 1)
    is_removed = np.fromiter(map(set(y.tolist()).__contains__, x.tolist()), bool, len(x))
    kept = np.flatnonzero(~is_removed)
    return x[kept], kept.astype(out_idx.numpy)


@op("DynamicPartition(data: T, partitions: int32) -> outputs: num_partitions*T")
def partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    item_shape = data.shape[partitions.ndim :]
    sizes_of(data, "data", *partitions.shape, *item_shape)
    check_indices(partitions, num_partitions, "partitions")
    items, labels = data.reshape(partitions.size, *item_shape), partitions.ravel()
    # NumPy sorts narrow integers by radix.
    order = labels.astype(np.min_scalar_type(num_partitions)).argsort(kind="stable")
    ends = np.bincount(labels, minlength=num_partitions).cumsum().tolist()
    return [take(items, order[start:end]) for start, end in pairwise([0, *ends])]


@op("DynamicStitch(indices: N*int32, data: N*T) -> merged: T")
@op("ParallelDynamicStitch(indices: N*int32, data: N*T) -> merged: T")
def stitch(indices: list[Array], data: list[Array], *, context: Context) -> Array:
    item_shape = data[0].shape[indices[0].ndim :]
    positions = np.concatenate([part.ravel() for part in indices])
    shape = (int(positions.max(initial=-1)) + 1, *item_shape)
    check_indices(positions, shape[0])
    context.reserve(shape, data[0].dtype)
    merged, width = zeros(shape, data[0].dtype), prod(item_shape)
    for number, (part, items) in enumerate(zip(indices, data, strict=True)):
        sizes_of(items, f"data[{number}]", *part.shape, *item_shape)
        table, rows = merged.reshape(len(merged), width), items.reshape(part.size, width)
        combine_rows(table, part.ravel(), rows, None, context)
    return merged


@op("ParallelConcat(values: N*T) -> output: T")
def parallel_concat(values: list[Array], *, shape: Shape) -> Array:
    for x in values:
        sizes_of(x, "each value", 1, *values[0].shape[1:])
    return ensure_shape(np.concatenate(values), shape=shape)
