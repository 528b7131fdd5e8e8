"""Ops that compute with shapes and indices, mostly for gradients."""

from math import prod

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.arrays.gather import check_indices
from csm.ops.facts import (
    Fact,
    broadcast_shapes,
    known,
    merge_shapes,
    normalize_axis,
    unchanged,
    with_size,
)
from csm.ops.operands import integers, require_rank, scalar_of, sizes, sizes_of
from csm.ops.registry import op


@op("InvertPermutation(x: T=int32) -> y: T", shape=unchanged)
def invert_permutation(x: Array) -> Array:
    require_rank(x, "x", 1)
    check_indices(x, len(x), "x")
    inverse = np.full(len(x), -1, x.dtype)
    inverse[x] = np.arange(len(x))
    if inverse.min(initial=0) < 0:
        raise invalid(f"x is not a permutation: it lacks {inverse.argmin()}")
    return inverse


def _coordinates_shape(indices: Fact, dims: Fact) -> Shape:
    return None if indices.shape is None else (*sizes_of(dims, "dims", None), *indices.shape)


@op("UnravelIndex(indices: Tidx=int32, dims: Tidx) -> output: Tidx", shape=_coordinates_shape)
def unravel_index(indices: Array, dims: Array) -> Array:
    require_rank(indices, "indices", 1, 0)
    shape = known(sizes(dims, "dims"))
    if not indices.size or not 0 < prod(shape) <= np.iinfo(dims.dtype).max:
        raise invalid(f"there must be indices, and dims {list(shape)} must be able to hold them")
    check_indices(indices, prod(shape))
    return np.array(np.unravel_index(indices, shape), dims.dtype)


@op(
    "ConcatOffset(concat_dim: int32, shape: N*shape_type=int32) -> offset: N*shape_type",
    shape=lambda _, shapes: [shape.shape for shape in shapes],
)
def concat_offsets(axis: Array, shapes: list[Array]) -> list[Array]:
    parts = [known(sizes(shape, "shape")) for shape in shapes]
    along = normalize_axis(scalar_of(axis, "concat_dim"), len(parts[0]))
    for part in parts:
        merge_shapes(with_size(parts[0], along, None), part, "the tensors to join")
    offsets = np.zeros((len(parts), len(parts[0])), shapes[0].dtype)
    offsets[1:, along] = np.cumsum([part[along] for part in parts[:-1]])
    return list(offsets)


def _longer(first: Fact, second: Fact) -> Shape:
    lengths = sizes_of(first, "s0", None) + sizes_of(second, "s1", None)
    return (None if None in lengths else max(lengths),)


@op("BroadcastArgs(s0: T=int32, s1: T) -> r0: T", shape=_longer)
def broadcast_arguments(first: Array, second: Array) -> Array:
    """A negative size, such as the -1 of an unknown one, broadcasts as any other does."""
    shapes = integers(first, "s0"), integers(second, "s1")
    return np.array(broadcast_shapes(*shapes), first.dtype)


@op("BroadcastGradientArgs(s0: T=int32, s1: T) -> r0: T, r1: T", shape=lambda *_: [(None,)] * 2)
def axes_to_sum(first: Array, second: Array) -> tuple[Array, ...]:
    shapes = known(sizes(first, "s0")), known(sizes(second, "s1"))
    if shapes[0] == shapes[1]:
        return first[:0], first[:0]
    rank = len(known(broadcast_shapes(*shapes)))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(
        np.array([axis for axis, size in enumerate(shape) if size == 1], first.dtype)
        for shape in padded
    )
