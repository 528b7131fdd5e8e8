"""Ops that write into chosen places of a copy of a tensor."""

from collections.abc import Callable
from math import prod
from typing import TypeAlias

import numpy as np

from csm.dtypes import Array, DType, format_shape, zeros
from csm.errors import invalid
from csm.ops.arrays._scattering import flat_rows, fold_rows
from csm.ops.arrays.gather import check_indices, ignores_bad_indices, valid_coordinates
from csm.ops.arrays.slicing import Index, select, strided_index
from csm.ops.context import Context
from csm.ops.facts import known, unchanged
from csm.ops.operands import require_min_rank, sizes, sizes_of
from csm.ops.registry import op
from csm.ops.traits import Effect

# How an update joins the element that is there. None overwrites it.
Combine: TypeAlias = np.ufunc | None


def _subtract_at(target: Array, positions: Array, terms: Array) -> None:
    subtract: np.ufunc = np.logical_xor if target.dtype.kind == "b" else np.subtract
    subtract.at(target, positions, terms)


def _divide_at(target: Array, positions: Array, divisors: Array) -> None:
    if target.dtype.kind not in "iu":
        np.divide.at(target, positions, divisors)
        return
    if not divisors.all():
        raise invalid("cannot divide integers by zero")
    # NumPy rounds down and TensorFlow towards zero, so signs and magnitudes go separately.
    is_negative, magnitudes = target < 0, np.abs(target).astype(f"u{target.itemsize}")
    np.logical_xor.at(is_negative, positions, divisors < 0)
    np.floor_divide.at(magnitudes, positions, np.abs(divisors).astype(magnitudes.dtype))
    target[...] = np.where(is_negative, -magnitudes, magnitudes)


_OWN_WAYS: dict[np.ufunc, Callable[..., None]] = {np.subtract: _subtract_at, np.divide: _divide_at}
# By the suffix of the op's name.
COMBINERS: dict[str, Combine] = {
    "Update": None,
    "Add": np.add,
    "Sub": np.subtract,
    "Min": np.minimum,
    "Max": np.maximum,
    "Mul": np.multiply,
    "Div": np.divide,
}
ND_SUFFIXES = ("Update", "Add", "Sub", "Min", "Max")


def combine_rows(
    table: Array, rows: Array, updates: Array, combine: Combine, context: Context
) -> None:
    """Join each update in turn to its row of a contiguous matrix. A negative row is skipped."""
    if fold_rows(combine, context, table, rows, updates):
        return
    if rows.size and rows.min() < 0:
        rows, updates = rows[rows >= 0], updates[rows >= 0]
    if combine is None:
        table[rows] = updates
        return
    # A ufunc's `at` is many times faster on vectors than on the rows of a matrix.
    width = table.shape[1]
    positions = rows.astype(np.intp)[:, None] * width + np.arange(width)
    at: Callable[..., None] = _OWN_WAYS.get(combine, combine.at)
    at(table.reshape(-1), positions.ravel(), updates.ravel())


def scatter_rows(
    target: Array, indices: Array, updates: Array, combine: Combine, context: Context
) -> None:
    """Update rows of the contiguous `target` in place, or raise before touching it."""
    require_min_rank(target.shape, 1, "the tensor to update")
    if updates.ndim:
        sizes_of(updates, "updates", *indices.shape, *target.shape[1:])
    check_indices(indices, len(target))
    width = prod(target.shape[1:])
    shape = (indices.size, width)
    updates = updates.reshape(shape) if updates.ndim else np.broadcast_to(updates, shape)
    combine_rows(target.reshape(len(target), width), indices.ravel(), updates, combine, context)


def scatter_slices(
    target: Array, indices: Array, updates: Array, combine: Combine, policy: str, context: Context
) -> None:
    """Like `scatter_rows`, with coordinates along the last axis of `indices`."""
    require_min_rank(target.shape, 1, "the tensor to update")
    require_min_rank(indices.shape, 2, "indices")
    depth = indices.shape[-1]
    if not 0 < depth <= target.ndim:
        raise invalid(f"{depth} coordinates do not suit shape {format_shape(target.shape)}")
    sizes_of(updates, "updates", *indices.shape[:-1], *target.shape[depth:])
    if not indices.size:
        return
    if not target.size:
        raise invalid(f"cannot scatter into the empty shape {format_shape(target.shape)}")
    coordinates = indices.reshape(-1, depth)
    updates = updates.reshape(len(coordinates), -1)
    ignores_bad_indices(policy)
    if (rows := flat_rows(coordinates, target.shape[:depth])) is None:
        valid = valid_coordinates(coordinates, target.shape, policy)
        coordinates, updates = coordinates[valid], updates[valid]
        rows = np.asarray(np.ravel_multi_index(tuple(coordinates.T), target.shape[:depth]))
    combine_rows(target.reshape(-1, updates.shape[1]), rows, updates, combine, context)


@op(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> output: T",
    shape=lambda indices, updates, shape: sizes(shape, "shape"),
)
def scatter_nd(
    indices: Array, updates: Array, shape: Array, *, context: Context, bad_indices_policy: str = ""
) -> Array:
    dims = known(sizes(shape, "shape"))
    context.reserve(dims, updates.dtype)
    result = zeros(dims, updates.dtype)
    scatter_slices(result, indices, updates, np.add, bad_indices_policy, context)
    return result


def _register_tensor_scatter(name: str, first: str, combine: Combine) -> None:
    @op(f"{name}({first}: T, indices: Tindices, updates: T) -> output: T", shape=unchanged)
    def tensor_scatter(
        x: Array, indices: Array, updates: Array, *, context: Context, bad_indices_policy: str = ""
    ) -> Array:
        result = x.copy()
        scatter_slices(result, indices, updates, combine, bad_indices_policy, context)
        return result


def _register_inplace(name: str, combine: Combine) -> None:
    @op(f"{name}(x: T, i: int32, v: T) -> y: T", shape=unchanged)
    def update_rows(x: Array, rows: Array, updates: Array, *, context: Context) -> Array:
        require_min_rank(updates.shape, 1, "v")
        sizes_of(rows, "i", len(updates))
        result = x.copy()
        if x.size:
            scatter_rows(result, rows % len(np.atleast_1d(x)), updates, combine, context)
        return result


for _suffix in ND_SUFFIXES:
    _register_tensor_scatter(f"TensorScatter{_suffix}", "tensor", COMBINERS[_suffix])
_register_tensor_scatter("ScatterNdNonAliasingAdd", "input", np.add)
for _suffix in ("Update", "Add", "Sub"):
    _register_inplace(f"Inplace{_suffix}", COMBINERS[_suffix])


@op(
    "Empty(shape: int32) -> output: dtype",
    shape=lambda shape: sizes(shape, "shape"),
    effect=Effect.ACTS,
    ignores={"init": False},
)
def empty(shape: Array, *, context: Context, dtype: DType) -> Array:
    """Always zeros, so that a model cannot read what memory held before."""
    dims = known(sizes(shape, "shape"))
    context.reserve(dims, dtype.numpy)
    return zeros(dims, dtype.numpy)


def assign_slice(target: Array, index: Index, value: Array) -> None:
    part = select(target, index)
    try:
        if part.size:
            part[...] = value
    except ValueError:
        shapes = f"{format_shape(value.shape)} to a slice of shape {format_shape(part.shape)}"
        raise invalid(f"cannot assign a value of shape {shapes}") from None


@op(
    "TensorStridedSliceUpdate(input: T, begin: Index, end: Index, strides: Index, value: T)"
    " -> output: T",
    shape=unchanged,
)
def update_slice(
    x: Array,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    result = x.copy()
    assign_slice(result, strided_index(begin, end, strides, *masks), value)
    return result


@op(
    "StridedSliceGrad(shape: Index, begin: Index, end: Index, strides: Index, dy: T) -> output: T",
    shape=lambda shape, *_: sizes(shape, "shape"),
)
def slice_gradient(
    shape: Array,
    begin: Array,
    end: Array,
    strides: Array,
    dy: Array,
    *,
    context: Context,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    dims = known(sizes(shape, "shape"))
    context.reserve(dims, dy.dtype)
    result = zeros(dims, dy.dtype)
    part = select(result, strided_index(begin, end, strides, *masks))
    sizes_of(dy, "dy", *part.shape)
    part[...] = dy
    return result
