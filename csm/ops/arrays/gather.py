"""Ops that look items up by index."""

from math import prod
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape, format_shape, zeros
from csm.errors import invalid
from csm.ops.arrays.shaping import filled
from csm.ops.context import Context
from csm.ops.facts import known, merge_shapes, normalize_axis
from csm.ops.operands import Operand, integer, require_min_rank, require_rank, value_of
from csm.ops.registry import op
from csm.ops.shortcuts import Fast
from csm.ops.traits import Cost

_POLICIES = "DEFAULT", "ERROR", "IGNORE"


def check_indices(indices: Array, limit: int, name: str = "indices") -> None:
    """Refuse any index outside `range(limit)`. Unlike NumPy's, none counts from the end."""
    # Seen as unsigned, a negative index is larger than any limit: one pass checks both ends.
    if indices.size and indices.astype(np.int64, copy=False).view(np.uint64).max() >= limit:
        position = np.argwhere((indices < 0) | (indices >= limit))[0].tolist()
        raise invalid(f"{name}{position} = {indices[tuple(position)]} is not in [0, {limit})")


def take(x: Array, indices: Array, axis: int = 0) -> Array:
    """`np.take`, which would first copy the whole of a tensor that is not contiguous."""
    if x.flags.c_contiguous and x.flags.aligned and indices.ndim:
        return x.take(indices, axis)
    index: tuple[Any, ...] = (*(slice(None),) * axis, indices, ...)
    return np.asarray(x[index])


def gathered_shape(params: Shape, indices: Operand, axis: int, batch_dims: int) -> Shape:
    if params is None or indices.shape is None:
        return None
    axis, rank = normalize_axis(axis, len(params)), len(indices.shape)
    batch = batch_dims + rank if batch_dims < 0 else batch_dims
    if not 0 <= batch <= min(rank, axis):
        raise invalid(
            f"batch_dims {batch_dims} does not suit axis {axis} and indices of rank {rank}"
        )
    merge_shapes(params[:batch], indices.shape[:batch], "the batches of params and indices")
    shape = (*params[:axis], *indices.shape[batch:], *params[axis + 1 :])
    positions, limit = value_of(indices), params[axis]
    if positions is not None and limit is not None and all(shape):
        check_indices(positions, limit)
    return shape


def gather_along(
    params: Array, indices: Array, axis: int, batch_dims: int, context: Context
) -> Array:
    shape = known(gathered_shape(params.shape, indices, axis, batch_dims))
    if 0 in shape:
        return np.empty(shape, params.dtype)
    context.reserve(shape, params.dtype)
    axis %= params.ndim
    if batch_dims < 0:
        batch_dims += indices.ndim
    if batch_dims == 0:
        return take(params, indices, axis)
    batches, outer = prod(shape[:batch_dims]), prod(shape[batch_dims:axis])
    starts = np.arange(batches * outer).reshape(batches, outer, 1) * params.shape[axis]
    rows = params.reshape(-1, *params.shape[axis + 1 :])
    return take(rows, starts + indices.reshape(batches, 1, -1)).reshape(shape)


def _gather_shape(params: Operand, indices: Operand, axis: Operand, *, batch_dims: int) -> Shape:
    along = integer(axis, "axis")
    return None if along is None else gathered_shape(params.shape, indices, along, batch_dims)


@op(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> output: Tparams",
    shape=_gather_shape,
    cost=Cost.BOOKKEEPING,
    fast=Fast("_gathering.gather", "batch_dims", shares=True),
)
def gather(
    params: Array, indices: Array, axis: Array, *, context: Context, batch_dims: int = 0
) -> Array:
    require_rank(axis, "axis", 0)
    return gather_along(params, indices, int(axis), batch_dims, context)


@op(
    "Gather(params: Tparams, indices: Tindices) -> output: Tparams",
    shape=lambda params, indices: gathered_shape(params.shape, indices, 0, 0),
    ignores={"validate_indices": True},
    fast=Fast("_gathering.take", shares=True),
)
def gather_rows(params: Array, indices: Array, *, context: Context) -> Array:
    return gather_along(params, indices, 0, 0, context)


def ignores_bad_indices(policy: str) -> bool:
    if policy and policy not in _POLICIES:
        raise invalid(f"bad_indices_policy must be DEFAULT, ERROR or IGNORE, not {policy!r}")
    return policy == "IGNORE"


def valid_coordinates(coordinates: Array, shape: tuple[int, ...], policy: str) -> Array | None:
    """Which rows of `coordinates` lie inside `shape`, or None if all do."""
    is_lenient = ignores_bad_indices(policy)
    limits = np.array(shape[: coordinates.shape[1]], np.uint64)
    inside = coordinates.astype(np.int64, copy=False).view(np.uint64) < limits
    if inside.all():
        return None
    valid: Any = inside.all(axis=1)
    if not is_lenient:
        row = valid.argmin()
        raise invalid(
            f"indices[{row}] = {coordinates[row].tolist()} is outside shape {format_shape(shape)}"
        )
    return np.asarray(valid)


def _gather_nd_shape(params: Operand, indices: Operand) -> Shape:
    require_min_rank(params.shape, 1, "params")
    require_min_rank(indices.shape, 1, "indices")
    if params.shape is None or indices.shape is None or indices.shape[-1] is None:
        return None
    depth = indices.shape[-1]
    if depth > len(params.shape):
        raise invalid(f"{depth} coordinates are too many for shape {format_shape(params.shape)}")
    return (*indices.shape[:-1], *params.shape[depth:])


@op(
    "GatherNd(params: Tparams, indices: Tindices) -> output: Tparams",
    shape=_gather_nd_shape,
    fast=Fast("_gathering.gather_nd", shares=True, bad_indices_policy=["", *_POLICIES]),
)
def gather_nd(
    params: Array, indices: Array, *, context: Context, bad_indices_policy: str = ""
) -> Array:
    shape = known(_gather_nd_shape(params, indices))
    coordinates = indices.reshape(prod(indices.shape[:-1]), indices.shape[-1])
    if len(coordinates) and not params.size:
        raise invalid(f"cannot gather from params of the empty shape {format_shape(params.shape)}")
    context.reserve(shape, params.dtype)
    valid = valid_coordinates(coordinates, params.shape, bad_indices_policy)
    if not coordinates.size:
        return np.broadcast_to(params, shape) if len(coordinates) else zeros(shape, params.dtype)
    if valid is None:
        return params[tuple(coordinates.T)].reshape(shape)
    result = zeros((len(coordinates), *params.shape[indices.shape[-1] :]), params.dtype)
    result[valid] = params[tuple(coordinates[valid].T)]
    return result.reshape(shape)


def _one_hot_shape(
    indices: Operand, depth: Operand, on: Operand, off: Operand, *, axis: int
) -> Shape:
    require_rank(on, "on_value", 0)
    require_rank(off, "off_value", 0)
    classes = integer(depth, "depth")
    if classes is not None and classes < 0:
        raise invalid(f"depth must not be negative, but is {classes}")
    if indices.shape is None:
        return None
    rank = len(indices.shape)
    if not -1 <= axis <= rank:
        raise invalid(f"axis must be -1 or between 0 and {rank}, not {axis}")
    axis %= rank + 1
    return (*indices.shape[:axis], classes, *indices.shape[axis:])


@op(
    "OneHot(indices: TI=int64, depth: int32, on_value: T, off_value: T) -> output: T",
    shape=_one_hot_shape,
    fast=Fast("_gathering.one_hot", "axis", shares=True),
)
def one_hot(
    indices: Array, depth: Array, on: Array, off: Array, *, context: Context, axis: int = -1
) -> Array:
    shape = known(_one_hot_shape(indices, depth, on, off, axis=axis))
    result = filled(shape, off, context)
    if result.size:
        axis %= len(shape)
        classes = indices.astype(np.int64, copy=False).reshape(prod(shape[:axis]), -1)
        before, after = (classes.view(np.uint64) < shape[axis]).nonzero()
        result.reshape(len(classes), shape[axis], -1)[before, classes[before, after], after] = on
    return result
