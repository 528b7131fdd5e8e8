"""Ops that move a sparse tensor's entries without computing on their values."""

import math

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, normalize_axis
from csm.ops.operands import check_indices, scalar_of, sizes_of
from csm.ops.registry import op
from csm.ops.shortcuts import PLAIN, Fast
from csm.ops.sparse._loops import fill_rows, flat_positions, locate, reshape_indices
from csm.ops.sparse.entries import (
    INT64,
    as_int64,
    check_parts,
    filled,
    row_major_order,
    sizes_in,
)

_SPARSE_OUTPUT = "output_indices: int64, output_values: T, output_shape: int64"


def _dense_shape(_: Fact, shape: Fact, *__: Fact) -> Shape:
    (rank,) = sizes_of(shape, "output_shape", None)
    if shape.value is not None:
        return tuple(sizes_in(shape.value))
    return None if rank is None else (None,) * rank


@op(
    "SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T,"
    " default_value: T) -> dense: T",
    shape=_dense_shape,
    fast=Fast("to_dense", T=(*PLAIN, DType.string)),
)
def sparse_to_dense(
    indices: Array,
    shape: Array,
    values: Array,
    default: Array,
    *,
    validate_indices: bool = True,
    context: Context,
) -> Array:
    if indices.ndim < 2:
        indices = indices.reshape(-1, 1)
    check_parts(indices, values if values.ndim else filled(len(indices), values), shape)
    scalar_of(default, "default_value")
    sizes = tuple(sizes_in(shape))
    positions = flat_positions(as_int64(indices), as_int64(shape), validate_indices)
    context.reserve(sizes, values.dtype)
    dense = filled(sizes, default)
    dense.ravel()[positions] = values
    return dense


def fill_empty_rows(
    indices: Array, values: Array, rows: int, default: Array, context: Context
) -> tuple[Array, Array, Array, Array]:
    scalar_of(default, "default_value")
    if rows < 0:
        raise invalid(f"a tensor cannot have {rows} rows")
    context.reserve((rows, indices.shape[1]), INT64)
    new_indices, was_empty, moves = fill_rows(as_int64(indices), rows)
    new_values = filled(len(new_indices), default)
    new_values[moves] = values
    return new_indices, new_values, was_empty, moves


@op(
    "SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T)"
    " -> output_indices: int64, output_values: T, empty_row_indicator: bool,"
    " reverse_index_map: int64",
    fast=Fast("fill_empty_rows", T=PLAIN),
)
def sparse_fill_empty_rows(
    indices: Array, values: Array, shape: Array, default: Array, *, context: Context
) -> tuple[Array, Array, Array, Array]:
    check_parts(indices, values, shape)
    if not len(shape):
        raise invalid("a sparse tensor of rank 0 has no rows")
    return fill_empty_rows(indices, values, shape.item(0), default, context)


_FILL_GRADIENT = "(reverse_index_map: int64, grad_values: T) -> d_values: T, d_default_value: T"


@op("SparseFillEmptyRowsGrad" + _FILL_GRADIENT, shape=lambda moves, _: [moves.shape, ()])
@op("RaggedFillEmptyRowsGrad" + _FILL_GRADIENT, shape=lambda moves, _: [moves.shape, ()])
def fill_empty_rows_grad(moves: Array, grads: Array) -> tuple[Array, Array]:
    sizes_of(moves, "reverse_index_map", None)
    (count,) = sizes_of(grads, "grad_values", None)
    check_indices(moves, count, "reverse_index_map")
    return grads[moves], np.delete(grads, moves).sum(dtype=grads.dtype)


def _reshaped_shapes(indices: Fact, _: Fact, new_shape: Fact) -> list[Shape]:
    count = sizes_of(indices, "input_indices", None, None)[0]
    (rank,) = sizes_of(new_shape, "new_shape", None)
    return [(count, rank), (rank,)]


@op(
    "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64)"
    " -> output_indices: int64, output_shape: int64",
    shape=_reshaped_shapes,
    fast="reshape",
)
def sparse_reshape(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    if (indices.ndim, shape.ndim, new_shape.ndim) != (2, 1, 1):
        raise invalid("input_indices must be a matrix, and both shapes vectors")
    old, new = sizes_in(shape), new_shape.tolist()
    size = math.prod(old)
    if -1 in new and (rest := -math.prod(new)) > 0:
        new[new.index(-1)] = size // rest
    if math.prod(new) != size or (new and min(new) < 0):
        raise invalid(f"cannot reshape a sparse tensor of shape {old} to {new_shape.tolist()}")
    if new == old:
        return indices, shape
    new_shape = np.array(new, INT64)
    return reshape_indices(as_int64(indices), as_int64(shape), new_shape), new_shape


@op(
    "SparseReorder(input_indices: int64, input_values: T, input_shape: int64)"
    " -> output_indices: int64, output_values: T",
    shape=lambda indices, values, _: [indices.shape, values.shape],
)
def sparse_reorder(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    check_parts(indices, values, shape)
    order = row_major_order(indices)
    return indices[order], values[order]


@op(f"SparseConcat(indices: N*int64, values: N*T, shapes: N*int64) -> {_SPARSE_OUTPUT}")
def sparse_concat(
    indices: list[Array], values: list[Array], shapes: list[Array], *, concat_dim: int
) -> tuple[Array, Array, Array]:
    axis = normalize_axis(concat_dim, shapes[0].size)
    shape, shifted = shapes[0].copy(), []
    shape[axis] = 0
    for part_indices, part_values, part_shape in zip(indices, values, shapes, strict=True):
        check_parts(part_indices, part_values, part_shape)
        first, sizes = sizes_in(shapes[0]), sizes_in(part_shape)
        if len(sizes) != len(first) or [*first[:axis], sizes[axis], *first[axis + 1 :]] != sizes:
            raise invalid(
                f"cannot join sparse tensors of shapes {first} and {sizes} on axis {axis}"
            )
        shifted.append(part_indices.copy())
        shifted[-1][:, axis] += shape[axis]
        shape[axis] += sizes[axis]
    return *sparse_reorder(np.concatenate(shifted), np.concatenate(values), shape), shape


@op(
    "SparseSlice(indices: int64, values: T, shape: int64, start: int64, size: int64)"
    f" -> {_SPARSE_OUTPUT}"
)
def sparse_slice(
    indices: Array, values: Array, shape: Array, start: Array, size: Array
) -> tuple[Array, Array, Array]:
    check_parts(indices, values, shape)
    sizes_of(start, "start", len(shape))
    sizes_of(size, "size", len(shape))
    new_shape = np.minimum(size, np.maximum(shape - start, 0))
    sizes_in(new_shape)
    shifted = indices - start
    kept = ((shifted >= 0) & (shifted < size)).all(1)
    return shifted[kept], values[kept], new_shape


@op(
    "SparseSliceGrad(backprop_val_grad: T, input_indices: int64, input_start: int64,"
    " output_indices: int64) -> val_grad: T"
)
def sparse_slice_grad(grads: Array, indices: Array, start: Array, sliced: Array) -> Array:
    check_parts(sliced, grads, start)
    sizes_of(indices, "input_indices", None, len(start))
    places = locate(as_int64(sliced + start), as_int64(indices))
    if len(places) != len(grads):
        raise invalid("output_indices is not a slice of input_indices")
    result = np.zeros(len(indices), grads.dtype)
    result[places] = grads
    return result


@op(
    "SparseSplit(split_dim: int64, indices: int64, values: T, shape: int64) -> output_indices:"
    " num_split*int64, output_values: num_split*T, output_shape: num_split*int64"
)
def sparse_split(
    split_dim: Array, indices: Array, values: Array, shape: Array, *, num_split: int
) -> tuple[tuple[Array, ...], ...]:
    check_parts(indices, values, shape)
    axis = normalize_axis(scalar_of(split_dim, "split_dim"), len(shape))
    if not 1 <= num_split <= shape[axis]:
        raise invalid(f"cannot split an axis of size {shape[axis]} into {num_split}")
    check_indices(indices[:, axis], shape[axis], "indices")
    least, longer = divmod(shape[axis], num_split)
    start, size, parts = np.zeros_like(shape), shape.copy(), []
    for part in range(num_split):
        size[axis] = least + (part < longer)
        parts.append(sparse_slice(indices, values, shape, start, size))
        start[axis] += size[axis]
    return tuple(zip(*parts, strict=True))
