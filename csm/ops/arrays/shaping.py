"""Ops that ask for a shape, change one, or build a tensor of one."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape, zeros
from csm.errors import invalid
from csm.ops import variants
from csm.ops.context import Context
from csm.ops.facts import (
    Fact,
    known,
    merge_shapes,
    normalize_axis,
    scalar,
    unchanged,
    unknown_sizes,
    with_size,
)
from csm.ops.operands import Operand, integers, require_rank, sizes, sole_integer, value_of
from csm.ops.registry import op
from csm.ops.shortcuts import INTS, PLAIN, Fast
from csm.ops.traits import Cost


def _one_per_axis(x: Fact) -> Shape:
    return (None if x.shape is None else len(x.shape),)


@op(
    "Shape(input: T) -> output: out_type=int32",
    shape=_one_per_axis,
    cost=Cost.MEASURES,
    fast=Fast("shape_of", "out_type", out_type=INTS),
)
def shape_of(x: Array, *, out_type: DType) -> Array:
    return np.array(x.shape, out_type.numpy)


@op(
    "ShapeN(input: N*T) -> output: N*out_type=int32",
    shape=lambda xs: [*map(_one_per_axis, xs)],
    cost=Cost.MEASURES,
)
def shapes_of(tensors: list[Array], *, out_type: DType) -> list[Array]:
    return [shape_of(x, out_type=out_type) for x in tensors]


@op(
    "Size(input: T) -> output: out_type=int32",
    shape=scalar,
    cost=Cost.MEASURES,
    fast=Fast("size_of", "out_type", out_type=INTS),
)
def size_of(x: Array, *, out_type: DType) -> Array:
    return np.array(x.size, out_type.numpy)


@op("Rank(input: T) -> output: int32", shape=scalar, cost=Cost.MEASURES)
def rank_of(x: Array) -> Array:
    return np.array(x.ndim, np.int32)


def _ensured_shape(x: Operand, *, shape: Shape) -> Shape:
    return merge_shapes(x.shape, shape, "the tensor and what is expected of it")


@op("EnsureShape(input: T) -> output: T", shape=_ensured_shape)
def ensure_shape(x: Array, *, shape: Shape) -> Array:
    _ensured_shape(x, shape=shape)
    return x


def _reshaped(x: Operand, shape: Operand) -> Shape:
    wanted = integers(shape, "shape", or_scalar=True)
    if wanted is None or None in wanted:
        return wanted
    target = known(wanted)
    if target.count(-1) > 1 or any(size < -1 for size in target):
        raise invalid(f"shape {format_shape(target)} may hold one -1 and no other negative size")
    if x.shape is None or None in x.shape:
        return tuple(None if size == -1 else size for size in target)
    source = known(x.shape)
    if -1 in target:
        # When both shapes hold a zero, the other sizes still decide the missing one.
        count = prod(filter(None, source)) if 0 in target else prod(source)
        target = known(with_size(target, target.index(-1), count // -prod(filter(None, target))))
    if prod(target) != prod(source):
        raise invalid(f"cannot reshape {format_shape(source)} to {format_shape(wanted)}")
    return target


@op("Reshape(tensor: T, shape: Tshape=int32) -> output: T", shape=_reshaped, fast="reshape")
def reshape(x: Array, shape: Array) -> Array:
    return x.reshape(known(_reshaped(x, shape)))


def _expanded(x: Operand, dim: Operand) -> Shape:
    axis = sole_integer(dim, "dim")
    if x.shape is None:
        return None
    if axis is None:
        return (None,) * (len(x.shape) + 1)
    axis = normalize_axis(axis, len(x.shape) + 1)
    return (*x.shape[:axis], 1, *x.shape[axis:])


@op("ExpandDims(input: T, dim: Tdim=int32) -> output: T", shape=_expanded, fast="expand_dims")
def expand_dims(x: Array, dim: Array) -> Array:
    return x.reshape(known(_expanded(x, dim)))


def _squeezed(x: Operand, *, squeeze_dims: tuple[int, ...]) -> Shape:
    shape = x.shape
    if shape is None:
        return None
    if not squeeze_dims:
        return None if None in shape else tuple(size for size in shape if size != 1)
    axes = [normalize_axis(axis, len(shape)) for axis in squeeze_dims]
    for axis in axes:
        if shape[axis] not in (1, None):
            raise invalid(f"cannot squeeze axis {axis} of {format_shape(shape)}: its size is not 1")
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


@op("Squeeze(input: T) -> output: T", shape=_squeezed, fast=Fast("squeeze", "squeeze_dims"))
def squeeze(x: Array, *, squeeze_dims: tuple[int, ...] = ()) -> Array:
    return x.reshape(known(_squeezed(x, squeeze_dims=squeeze_dims)))


def _transposed(x: Operand, perm: Operand) -> Shape:
    order = integers(perm, "perm")
    shape = unknown_sizes(order) if x.shape is None else x.shape
    if order is None or shape is None:
        return unknown_sizes(shape)
    rank = len(shape)
    if len(order) != rank:
        raise invalid(f"perm has {len(order)} axes, but the tensor has {rank}")
    if None in order:
        return unknown_sizes(shape)
    axes = [normalize_axis(axis, rank) for axis in known(order)]
    if len(set(axes)) != rank:
        raise invalid(f"perm {format_shape(order)} repeats an axis")
    return tuple([shape[axis] for axis in axes])


@op("Transpose(x: T, perm: Tperm=int32) -> y: T", shape=_transposed)
def transpose(x: Array, perm: Array) -> Array:
    _transposed(x, perm)
    return x.transpose(perm.tolist())


@op("ConjugateTranspose(x: T, perm: Tperm=int32) -> y: T", shape=_transposed)
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x, perm).conj() if x.dtype.kind == "c" else transpose(x, perm)


def filled(shape: tuple[int, ...], value: Array, context: Context) -> Array:
    context.reserve(shape, value.dtype)
    result = np.empty(shape, value.dtype)
    result[...] = value
    return result


def _filled_shape(dims: Operand, value: Operand) -> Shape:
    if value.shape not in (None, (), (1,), (None,)):
        raise invalid(f"value must be a scalar, not of shape {format_shape(value.shape)}")
    return sizes(dims, "dims", or_scalar=True)


@op("Fill(dims: index_type=int32, value: T) -> output: T", shape=_filled_shape, fast="fill")
def fill(dims: Array, value: Array, *, context: Context) -> Array:
    return filled(known(_filled_shape(dims, value)), value.reshape(()), context)


@op("ZerosLike(x: T) -> y: T", shape=unchanged, fast=Fast("zeros_like", T=PLAIN))
def zeros_like(x: Array, *, T: DType) -> Array:
    if T is DType.variant:
        require_rank(x, "a variant", 0)
        return variants.zeros_like(x)
    return zeros(x.shape, x.dtype)


@op("OnesLike(x: T) -> y: T", shape=unchanged)
def ones_like(x: Array) -> Array:
    if x.dtype.kind == "O":
        raise invalid("only numbers and booleans have a one")
    return np.ones(x.shape, x.dtype)


def _concatenated(values: Sequence[Operand], axis: Operand) -> Shape:
    require_rank(axis, "axis", 0, 1)
    along = sole_integer(axis, "axis")
    shapes = [x.shape for x in values if x.shape is not None]
    if not shapes or along is None:
        return unknown_sizes(shapes[0]) if shapes else None
    rank = len(shapes[0])
    along = normalize_axis(along, rank)
    if any(len(shape) != rank for shape in shapes):
        raise invalid(f"cannot join tensors of ranks {[len(shape) for shape in shapes]}")
    others: Shape = None
    for shape in shapes:
        others = merge_shapes(others, with_size(shape, along, None), "the tensors to join")
    lengths: list[Any] = [shape[along] for shape in shapes]
    is_known = len(shapes) == len(values) and None not in lengths
    return with_size(known(others), along, sum(lengths) if is_known else None)


@op(
    "ConcatV2(values: N*T, axis: Tidx=int32) -> output: T",
    shape=_concatenated,
    cost=Cost.BOOKKEEPING,
    fast="concatenate",
)
def concat(values: list[Array], axis: Array) -> Array:
    if axis.ndim:
        _concatenated(values, axis)
    try:
        return np.concatenate(values, normalize_axis(axis.item(), values[0].ndim))
    except ValueError:
        _concatenated(values, axis)  # says why in csm's words
        raise


@op(
    "Concat(concat_dim: int32, values: N*T) -> output: T",
    shape=lambda axis, values: _concatenated(values, axis),
)
def concat_axis_first(axis: Array, values: list[Array]) -> Array:
    return concat(values, axis)


def _packed(values: Sequence[Operand], *, axis: int) -> Shape:
    shape: Shape = None
    for x in values:
        shape = merge_shapes(shape, x.shape, "the tensors to stack")
    if shape is None:
        return None
    axis = normalize_axis(axis, len(shape) + 1)
    return (*shape[:axis], len(values), *shape[axis:])


@op(
    "Pack(values: N*T) -> output: T",
    shape=_packed,
    cost=Cost.BOOKKEEPING,
    fast=Fast("stack", axis=[0]),
)
def pack(values: Sequence[Array], *, axis: int = 0) -> Array:
    shape = known(_packed(values, axis=axis))
    axis %= len(shape)
    if axis == 0 and values[0].dtype.kind != "O":
        return np.array(values)
    new_axis = (*(slice(None),) * axis, None)
    return np.concatenate([x[new_axis] for x in values], axis)


def _unpacked(x: Operand, *, num: int, axis: int) -> list[Shape]:
    if x.shape is None:
        return [None] * num
    axis = normalize_axis(axis, len(x.shape))
    if x.shape[axis] not in (num, None):
        raise invalid(f"axis {axis} of {format_shape(x.shape)} does not have {num} items")
    return [x.shape[:axis] + x.shape[axis + 1 :]] * num


@op("Unpack(value: T) -> output: num*T", shape=_unpacked)
def unpack(x: Array, *, num: int, axis: int = 0) -> list[Array]:
    _unpacked(x, num=num, axis=axis)
    before: tuple[Any, ...] = (slice(None),) * (axis % x.ndim)
    return [x[(*before, position, ...)] for position in range(num)]


def _tiled(x: Operand, multiples: Operand) -> Shape:
    counts = sizes(multiples, "multiples")
    if x.shape is None or counts is None:
        return unknown_sizes(counts if x.shape is None else x.shape)
    if len(counts) != len(x.shape):
        raise invalid(f"multiples has {len(counts)} items, but the tensor has rank {len(x.shape)}")
    pairs = zip(x.shape, counts, strict=True)
    return tuple(None if size is None or count is None else size * count for size, count in pairs)


@op("Tile(input: T, multiples: Tmultiples=int32) -> output: T", shape=_tiled, fast="tile")
def tile(x: Array, multiples: Array, *, context: Context) -> Array:
    shape = known(_tiled(x, multiples))
    if shape == x.shape:
        return x
    context.reserve(shape, x.dtype)
    result = np.empty(shape, x.dtype)
    if result.size:
        copies = [size for pair in zip(multiples.tolist(), x.shape, strict=True) for size in pair]
        result.reshape(copies)[...] = x[(None, slice(None)) * x.ndim]
    return result


def _broadcast_shape(x: Operand, shape: Operand) -> Shape:
    target = sizes(shape, "shape", or_scalar=True)
    if x.shape is not None and target is not None:
        pairs = zip(reversed(x.shape), reversed(target), strict=False)
        clashes = any(
            size not in (1, None, wanted) and wanted is not None for size, wanted in pairs
        )
        if clashes or len(x.shape) > len(target):
            raise invalid(f"cannot broadcast {format_shape(x.shape)} to {format_shape(target)}")
    return target


@op("BroadcastTo(input: T, shape: Tidx=int32) -> output: T", shape=_broadcast_shape)
def broadcast_to(x: Array, shape: Array) -> Array:
    target = known(_broadcast_shape(x, shape))
    return x if target == x.shape else np.broadcast_to(x, target)


def padded_shape(x: Operand, paddings: Operand, constant: Operand | None = None) -> Shape:
    if constant is not None:
        require_rank(constant, "constant_values", 0)
    rank = None if x.shape is None else len(x.shape)
    table = merge_shapes(paddings.shape, (rank, 2), "paddings and a pair for each axis")
    amounts = value_of(paddings)
    if amounts is None:
        return None if table is None or table[0] is None else (None,) * table[0]
    pairs = amounts.tolist()
    if any(before < 0 or after < 0 for before, after in pairs):
        raise invalid(f"paddings {pairs} must not be negative")
    shape = (None,) * len(pairs) if x.shape is None else x.shape
    return tuple(
        None if size is None else size + sum(pair) for size, pair in zip(shape, pairs, strict=True)
    )


@op("Pad(input: T, paddings: Tpaddings=int32) -> output: T", shape=padded_shape)
@op(
    "PadV2(input: T, paddings: Tpaddings=int32, constant_values: T) -> output: T",
    shape=padded_shape,
)
def pad(x: Array, paddings: Array, constant: Array | None = None, *, context: Context) -> Array:
    shape = known(padded_shape(x, paddings, constant))
    if shape == x.shape:
        return x
    result = filled(shape, zeros((), x.dtype) if constant is None else constant, context)
    starts = zip(paddings[:, 0].tolist(), x.shape, strict=True)
    result[tuple(slice(start, start + size) for start, size in starts)] = x
    return result
