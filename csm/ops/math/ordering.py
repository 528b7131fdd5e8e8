"""Ops that rank values, or look for them among sorted ones."""

import math
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid, unimplemented
from csm.ops.context import Context
from csm.ops.facts import Fact, common_shape, normalize_axis, unchanged
from csm.ops.math._isotonic import fit_decreasing
from csm.ops.math._searching import search_rows
from csm.ops.numeric import INTEGER, REAL, finite_range, widened
from csm.ops.operands import integer, require_min_rank, with_rank
from csm.ops.registry import op
from csm.ops.sharing import share_calls
from csm.ops.shortcuts import Fast, compiled
from csm.proto.attrs import Attrs

# Values whose bins are worked out together, in the cache.
_HISTOGRAM_BLOCK = 1 << 16


def _top_shapes(shape: Shape, k: int | None, axis: int = -1) -> list[Shape]:
    require_min_rank(shape, 1, "input")
    if k is not None and k < 0:
        raise invalid(f"k is negative: {k}")
    if shape is None:
        return [None, None]
    axis = normalize_axis(axis, len(shape))
    size = shape[axis]
    if k is not None and size is not None and k > size:
        raise invalid(f"cannot take the top {k} of {size} values")
    return [(*shape[:axis], k, *shape[axis + 1 :])] * 2


def ranking(keys: Array, descending: bool = False) -> Any:
    """The stable order of each row, in which NaN is above all else."""
    if not descending:
        return np.argsort(widened(keys), kind="stable")
    return keys.shape[-1] - 1 - ranking(keys[..., ::-1])[..., ::-1]


def _top(x: Array, k: int, index_type: DType, largest: bool = True) -> tuple[Array, Array]:
    """Equal values keep their order, and NaN ranks first."""
    if x.shape[-1] - 1 > finite_range(index_type.numpy)[1]:
        raise invalid(f"{index_type} cannot index {x.shape[-1]} values")
    keys = widened(x)
    keys = keys if largest else ~keys if x.dtype.kind in INTEGER else -keys
    positions = ranking(keys, descending=True)[..., :k]
    return np.take_along_axis(x, positions, -1), positions.astype(index_type.numpy)


def _top_k_shapes(x: Fact | Array, k: Fact | Array) -> list[Shape]:
    return _top_shapes(x.shape, integer(k, "k"))


@op(
    "TopKV2(input: T, k: Tk=int32) -> values: T, indices: index_type=int32",
    shape=_top_k_shapes,
    ignores={"sorted": True},  # without it, any order is allowed
    fast=Fast("_ranking.top", True, False, "index_type", shares=True),
    dtypes=REAL,
)
def top_k_v2(x: Array, k: Array, *, index_type: DType) -> tuple[Array, Array]:
    _top_k_shapes(x, k)
    return _top(x, int(k), index_type)


def _check_aggregated(attrs: Attrs) -> None:
    if not attrs["aggregate_to_topk"]:
        raise unimplemented("aggregate_to_topk=False is not supported")


def _approximate_shapes(x: Fact | Array, *, k: int, reduction_dimension: int) -> list[Shape]:
    return _top_shapes(x.shape, k, reduction_dimension)


def _approximate_quickly(k: int, axis: int, largest: bool, context: Context, x: Array) -> Any:
    if not largest and x.dtype.kind not in INTEGER and np.isnan(x).any():
        return None
    top = compiled("csm.ops.math._ranking", "top")
    results = top(largest, False, DType.int32, context, x.swapaxes(axis, -1), np.array(k))
    return results and [result.swapaxes(axis, -1) for result in results]


@op(
    "ApproxTopK(input: T) -> values: T, indices: int32",
    shape=_approximate_shapes,
    ignores={"recall_target": 0.95, "reduction_input_size_override": -1, "aggregate_to_topk": True},
    dtypes=REAL,
    check=_check_aggregated,
    fast=Fast(_approximate_quickly, "k", "reduction_dimension", "is_max_k", shares=True),
)
def approx_top_k(
    x: Array,
    *,
    k: int,
    reduction_dimension: int = -1,
    is_max_k: bool = True,
) -> tuple[Array, Array]:
    """Exact, which meets every recall target."""
    axis = reduction_dimension
    _approximate_shapes(x, k=k, reduction_dimension=axis)
    values, positions = _top(x.swapaxes(axis, -1), k, DType.int32, is_max_k)
    return values.swapaxes(axis, -1), positions.swapaxes(axis, -1)


def _in_top_k_shape(predictions: Fact | Array, targets: Fact | Array, *_: object) -> Shape:
    batch = with_rank(predictions.shape, 2, "predictions")[:1]
    return common_shape(batch, with_rank(targets.shape, 1, "targets"))


@op("InTopK(predictions: float32, targets: T=int32) -> precision: bool", shape=_in_top_k_shape)
def in_top_k(predictions: Array, targets: Array, *, k: int) -> Array:
    """False for a target that is out of range, and for a row that is not finite."""
    _in_top_k_shape(predictions, targets)
    hits = (targets >= 0) & (targets < predictions.shape[1]) & np.isfinite(predictions).all(1)
    rows = hits.nonzero()[0]
    hits[rows] = (predictions[rows] > predictions[rows, targets[rows], None]).sum(1) < k
    return np.asarray(hits)


@op(
    "InTopKV2(predictions: float32, targets: T=int32, k: T) -> precision: bool",
    shape=_in_top_k_shape,
)
def in_top_k_v2(predictions: Array, targets: Array, k: Array) -> Array:
    with_rank(k.shape, 0, "k")
    return in_top_k(predictions, targets, k=int(k))


def _nth_shape(x: Fact | Array, n: Fact | Array) -> Shape:
    require_min_rank(x.shape, 1, "input")
    rank, size = integer(n, "n"), x.shape[-1] if x.shape else None
    if rank is not None and size is not None and not 0 <= rank < size:
        raise invalid(f"n is {rank}, which is out of range for {size} values")
    return x.shape and x.shape[:-1]


@op("NthElement(input: T, n: int32) -> values: T", shape=_nth_shape, dtypes=REAL)
def nth_element(x: Array, n: Array, *, reverse: bool = False) -> Array:
    _nth_shape(x, n)
    rank = -1 - int(n) if reverse else int(n)
    return np.partition(widened(x), rank)[..., rank].astype(x.dtype)


def _bound_shape(rows: Fact | Array, values: Fact | Array) -> Shape:
    shape = with_rank(values.shape, 2, "values")
    return common_shape(shape, (with_rank(rows.shape, 2, "sorted_inputs")[0], None))


def _register_bound(name: str, after_equals: bool) -> None:
    @op(
        f"{name}(sorted_inputs: T, values: T) -> output: out_type=int32",
        shape=_bound_shape,
        fast=Fast(search_rows, after_equals, "out_type", shares=True),
        dtypes=REAL,
    )
    def bound(rows: Array, values: Array, *, out_type: DType, context: Context) -> Array:
        _bound_shape(rows, values)
        return search_rows(after_equals, out_type, context, rows, values)


_register_bound("LowerBound", False)
_register_bound("UpperBound", True)


@op(
    "Bucketize(input: T) -> output: int32",
    shape=unchanged,
    fast=Fast("_searching.bucketize", "boundaries", shares=True),
    dtypes=REAL,
)
def bucketize(x: Array, *, boundaries: tuple[float, ...]) -> Any:
    if tuple(sorted(boundaries)) != boundaries:
        raise invalid("the boundaries must be sorted")
    # Integers too are compared in single precision.
    values = x if x.dtype == np.float64 else np.asarray(widened(x), np.float32)
    return np.array(boundaries, np.float32).searchsorted(values, "right").astype(np.int32)


def _bucket_shapes(features: list[Any], boundaries: list[Any]) -> list[Shape]:
    for values, edges in zip(features, boundaries, strict=True):
        require_min_rank(values.shape, 1, "a feature")
        with_rank(edges.shape, 1, "its boundaries")
    return [(None if x.shape is None else x.shape[0],) for x in features]


@op(
    "BoostedTreesBucketize(float_values: num_features*float32,"
    " bucket_boundaries: num_features*float32) -> buckets: num_features*int32",
    shape=_bucket_shapes,
)
def bucketize_features(features: list[Array], boundaries: list[Array]) -> list[Array]:
    """The first boundary that is no less than each value, or else the last one."""
    _bucket_shapes(features, boundaries)
    buckets = []
    for values, edges in zip(features, boundaries, strict=True):
        if values.size < len(values):
            raise invalid(f"a feature of {len(values)} rows has no values")
        row = values.reshape(1, -1)[:, : len(values)]
        places = search_rows(False, DType.int32, None, edges[None], row)
        buckets.append(np.minimum(places.reshape(-1), max(len(edges) - 1, 0)))
    return buckets


def _histogram_shape(_: object, value_range: Fact | Array, nbins: Fact | Array) -> Shape:
    common_shape(value_range.shape, (2,))
    count = integer(nbins, "nbins")
    if count is not None and count <= 0:
        raise invalid(f"nbins must be positive, but is {count}")
    return (count,)


@op(
    "HistogramFixedWidth(values: T, value_range: T, nbins: int32) -> out: dtype=int32",
    shape=_histogram_shape,
)
def histogram_fixed_width(
    values: Array, value_range: Array, nbins: Array, *, dtype: DType, context: Context
) -> Array:
    _histogram_shape(values, value_range, nbins)
    count, (low, high) = int(nbins), value_range.astype(np.float64)
    if not low < high:
        raise invalid(f"the range from {low} to {high} is empty")
    context.reserve((count,), np.dtype(np.intp))
    values, step = values.ravel(), max(_HISTOGRAM_BLOCK, count)
    parts = [np.zeros(count, np.intp)]

    def tally(blocks: slice) -> None:
        totals = np.zeros(count, np.intp)
        for start in range(blocks.start * step, blocks.stop * step, step):
            bins = np.maximum(values[start : start + step].astype(np.float64), low)
            bins -= low
            bins /= high / count - low / count
            if np.isnan(np.minimum(bins, count - 1, out=bins).max()):
                raise invalid("the values must not be NaN, and their range must be finite")
            totals += np.bincount(bins.astype(np.intp), minlength=count)
        parts.append(totals)

    share_calls(context, tally, -(-len(values) // step), 10 * len(values))
    return np.asarray(sum(parts), dtype.numpy)


def _isotonic_shapes(x: Fact | Array) -> list[Shape]:
    require_min_rank(x.shape, 1, "input")
    return [x.shape, x.shape]


@op(
    "IsotonicRegression(input: T) -> output: output_dtype=float32, segments: int32",
    shape=_isotonic_shapes,
    dtypes=REAL,
)
def isotonic_regression(x: Array, *, output_dtype: DType) -> tuple[Array, Array]:
    _isotonic_shapes(x)
    rows = np.ascontiguousarray(x, np.float64).reshape(math.prod(x.shape[:-1]), x.shape[-1])
    fitted, segments = fit_decreasing(rows)
    return fitted.astype(output_dtype.numpy).reshape(x.shape), segments.reshape(x.shape)
