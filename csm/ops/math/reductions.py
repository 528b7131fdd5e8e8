"""Ops that reduce a tensor along some of its axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid
from csm.ops.facts import Fact, normalize_axis
from csm.ops.numeric import INTEGER, NUMBER, REAL, finite_range, truncated_quotient, widened
from csm.ops.operands import integer
from csm.ops.registry import op
from csm.ops.shortcuts import INTS, PLAIN, Fast
from csm.ops.traits import Cost

Axes = tuple[int, ...]

# NumPy adds pairwise only along the innermost axis. Elsewhere a float32 sum of more terms than
# this drifts visibly, so it is taken in float64.
_LONGEST_RUNNING_SUM = 4096


def reduced_axes(indices: Array, rank: int) -> Axes:
    """A reduction's second input as distinct axes, counted from the front."""
    axes = tuple([normalize_axis(axis, rank) for axis in indices.ravel().tolist()])
    if len(set(axes)) < len(axes):
        raise invalid(f"the axes {indices.tolist()} name one axis twice")
    return axes


def _reduced_shape(x: Fact, indices: Fact, *, keep_dims: bool) -> Shape:
    if x.shape is None:
        return None
    if indices.value is None:
        return (None,) * len(x.shape) if keep_dims else None
    axes = reduced_axes(indices.value, len(x.shape))
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return tuple(size for axis, size in enumerate(x.shape) if axis not in axes)


def _reduction(
    name: str, kinds: str, function: Callable[[Array, Axes], Any], ufunc: np.ufunc | None = None
) -> None:
    def kernel(x: Array, indices: Array, *, keep_dims: bool = False) -> Array:
        axes = reduced_axes(indices, x.ndim)
        result = np.asarray(function(widened(x), axes)).astype(x.dtype, copy=False)
        return result if keep_dims else result.squeeze(axes)

    dtype = "bool" if kinds == "b" else "T"
    notation = f"{name}(input: {dtype}, reduction_indices: Tidx=int32) -> output: {dtype}"
    cases: dict[str, Any] = {} if kinds == "b" else {"T": PLAIN}
    fast = Fast("reduce", ufunc.reduce, "keep_dims", **cases) if ufunc else None
    cost = Cost.BOOKKEEPING if ufunc is np.multiply else Cost.ORDINARY
    op(notation, shape=_reduced_shape, dtypes=kinds if cases else None, cost=cost, fast=fast)(
        kernel
    )


def _term_count(x: Array, axes: Axes) -> int:
    return math.prod([x.shape[axis] for axis in axes])


def _sum(x: Array, axes: Axes) -> Any:
    drifts = x.dtype == np.float32 and _term_count(x, axes) > _LONGEST_RUNNING_SUM
    return np.add.reduce(x, axes, np.float64 if drifts else None, keepdims=True)


def _mean(x: Array, axes: Axes) -> Any:
    total, count = _sum(x, axes), _term_count(x, axes)
    if count == 0 and x.dtype.kind != "f":
        return total
    return truncated_quotient(total, count) if x.dtype.kind in INTEGER else total / count


def _euclidean_norm(x: Array, axes: Axes) -> Any:
    return np.sqrt(_sum((x * x.conj()).real, axes))


def _max(x: Array, axes: Axes) -> Any:
    lowest = finite_range(x.dtype)[0] if x.dtype.kind in INTEGER else -np.inf
    return np.maximum.reduce(x, axes, keepdims=True, initial=lowest)


def _min(x: Array, axes: Axes) -> Any:
    highest = finite_range(x.dtype)[1] if x.dtype.kind in INTEGER else np.inf
    return np.minimum.reduce(x, axes, keepdims=True, initial=highest)


_reduction("Sum", NUMBER, _sum, np.add)
_reduction("Mean", NUMBER, _mean)
_reduction("EuclideanNorm", NUMBER, _euclidean_norm)
_reduction("Prod", NUMBER, lambda x, axes: np.multiply.reduce(x, axes, keepdims=True), np.multiply)
_reduction("Max", REAL, _max, np.maximum)
_reduction("Min", REAL, _min, np.minimum)
_reduction("All", "b", lambda x, axes: x.all(axes, keepdims=True), np.logical_and)
_reduction("Any", "b", lambda x, axes: x.any(axes, keepdims=True), np.logical_or)


def _position_shape(x: Fact | Array, dimension: Fact | Array) -> Shape:
    axis = integer(dimension, "dimension")
    if x.shape is None:
        return None
    if axis is None:
        return (None,) * (len(x.shape) - 1)
    axis = normalize_axis(axis, len(x.shape))
    if x.shape[axis] == 0:
        raise invalid(f"axis {axis} of shape {format_shape(x.shape)} is empty")
    return x.shape[:axis] + x.shape[axis + 1 :]


@op(
    "ArgMax(input: T, dimension: Tidx=int32) -> output: output_type=int64",
    shape=_position_shape,
    fast=Fast("_ranking.best_position", True, "output_type", shares=True, output_type=INTS),
    dtypes=REAL + "b",
)
def arg_max(x: Array, dimension: Array, *, output_type: DType) -> Any:
    _position_shape(x, dimension)
    x = widened(x)
    if x.dtype.kind == "f":  # NaN never wins
        x = np.fmax(x, finite_range(x.dtype)[0])
    return x.argmax(int(dimension)).astype(output_type.numpy, copy=False)


@op(
    "ArgMin(input: T, dimension: Tidx=int32) -> output: output_type=int64",
    shape=_position_shape,
    fast=Fast("_ranking.best_position", False, "output_type", shares=True, output_type=INTS),
    dtypes=REAL + "b",
)
def arg_min(x: Array, dimension: Array, *, output_type: DType) -> Any:
    _position_shape(x, dimension)
    x = widened(x)
    if x.dtype.kind == "f":
        x = np.fmin(x, finite_range(x.dtype)[1])
    return x.argmin(int(dimension)).astype(output_type.numpy, copy=False)
