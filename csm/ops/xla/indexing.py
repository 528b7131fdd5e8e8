"""General gathers, scatters and padding."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from csm.dtypes import Array, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.arrays.scatter import combine_rows
from csm.ops.context import Context
from csm.ops.facts import Fact, common_shape, known, unchanged
from csm.ops.operands import Operand, integers, require_rank, sizes
from csm.ops.registry import op
from csm.ops.xla.bodies import UFUNCS, Body, body_of, combine
from csm.ops.xla.dimensions import SliceDimensions, dimensions_of, inverse, other_axes
from csm.ops.xla.geometry import Padding, padded

Sizes = Sequence[int | None]


def _batch_shape(operand: Sizes, indices: Sizes, numbers: SliceDimensions) -> list[int | None]:
    """How the windows are arranged. It checks the indices against the operand."""
    axis = numbers.index_vector
    if not 0 <= axis <= len(indices) or (*indices, 1)[axis] not in (None, len(numbers.indexed)):
        shape = format_shape(tuple(indices))
        raise invalid(f"axis {axis} of indices {shape} is no index into {list(numbers.indexed)}")
    other_axes(len(operand), numbers.indexed + numbers.operand_batch, "the operand")
    other_axes(max(len(indices), axis + 1), (*numbers.indices_batch, axis), "the indices")
    ours = tuple(operand[n] for n in numbers.operand_batch)
    if not shapes_agree(ours, tuple(indices[n] for n in numbers.indices_batch)):
        raise invalid("the batch axes of the operand and of the indices differ")
    return [*indices[:axis], *indices[axis + 1 :]]


def _layout(rank: int, batch_rank: int, numbers: SliceDimensions) -> tuple[list[int], list[int]]:
    """The operand's axes that a window keeps, and the places of the batch's axes and then those."""
    kept = other_axes(rank, numbers.collapsed + numbers.operand_batch, "the operand")
    if len(kept) != len(numbers.window):
        raise invalid(f"a window has {len(kept)} axes, not {list(numbers.window)}")
    batch_axes = other_axes(batch_rank + len(kept), numbers.window, "the windows")
    return kept, [*batch_axes, *numbers.window]


def _starts(rank: int, indices: Array, numbers: SliceDimensions) -> list[Array]:
    """For each axis of the operand, where each window starts."""
    axis = numbers.index_vector
    vectors = indices[None] if axis == indices.ndim else np.moveaxis(indices, axis, 0)
    if vectors.dtype == np.uint64:
        vectors = np.minimum(vectors, np.iinfo(np.int64).max)
    starts = dict(zip(numbers.indexed, vectors.astype(np.int64, copy=False), strict=True))
    batch = vectors.shape[1:]
    for ours, theirs in zip(numbers.operand_batch, numbers.indices_batch, strict=True):
        starts[ours] = np.indices(batch, sparse=True)[theirs - (theirs > axis)]
    return [np.broadcast_to(starts.get(n, 0), batch) for n in range(rank)]


def _gathered_shape(
    x: Operand, indices: Operand, slice_sizes: Operand, *, dimension_numbers: object
) -> Shape:
    numbers = dimensions_of(SliceDimensions, dimension_numbers)
    window = sizes(slice_sizes, "slice_sizes")
    if x.shape is None or indices.shape is None or window is None:
        return None
    batch = _batch_shape(x.shape, indices.shape, numbers)
    kept, places = _layout(len(x.shape), len(batch), numbers)
    if len(window) != len(x.shape) or any(
        (room is not None and (size or 0) > room) or (axis not in kept and (size or 0) > 1)
        for axis, (size, room) in enumerate(zip(window, x.shape, strict=True))
    ):
        raise invalid(f"slices of {format_shape(window)} do not fit {format_shape(x.shape)}")
    shape = [*batch, *[window[axis] for axis in kept]]
    return tuple(shape[axis] for axis in inverse(places))


@op(
    "XlaGather(operand: T, start_indices: Tindices, slice_sizes: Tindices) -> output: T",
    shape=_gathered_shape,
    ignores={"indices_are_sorted": ...},
    dtypes={"Tindices": "iu"},
)
def gather(
    x: Array, indices: Array, slice_sizes: Array, *, dimension_numbers: object, context: Context
) -> Array:
    """A slice is moved to lie inside the operand."""
    numbers = dimensions_of(SliceDimensions, dimension_numbers)
    shape = known(_gathered_shape(x, indices, slice_sizes, dimension_numbers=numbers))
    context.reserve(shape, x.dtype)
    if 0 in shape or not x.size:
        return np.zeros(shape, x.dtype)
    if not x.ndim:
        return np.broadcast_to(x, shape)
    window = [max(size, 1) for size in slice_sizes.tolist()]
    starts = [
        np.clip(start, 0, room - size)
        for start, room, size in zip(
            _starts(x.ndim, indices, numbers), x.shape, window, strict=True
        )
    ]
    _, places = _layout(x.ndim, len(shape) - len(numbers.window), numbers)
    slices: Array = sliding_window_view(x, tuple(window))[tuple(starts)]
    return slices.reshape([shape[axis] for axis in places]).transpose(inverse(places))


def scatter_flat(
    targets: list[Array], places: Array, updates: list[Array], body: Body, context: Context
) -> None:
    """Combine updates into the rows of matrices, or vectors' elements, in place.

    Those for one place take their turns in order, and those for a negative place are left out.
    """
    if body.simple:
        table, rows = [x if x.ndim > 1 else x[:, None] for x in (targets[0], updates[0])]
        combine_rows(table, places, rows, UFUNCS.get(body.simple), context)
        return
    places, updates = places[places >= 0], [x[places >= 0] for x in updates]
    order = np.argsort(places, kind="stable")
    ranked = places[order]
    turns = np.arange(len(places)) - np.searchsorted(ranked, ranked)
    order, done = order[np.argsort(turns, kind="stable")], 0
    for count in np.bincount(turns).tolist():
        context.poll()
        chosen, done = order[done : done + count], done + count
        at = places[chosen]
        results = combine(body, context, [x[at] for x in targets], [x[chosen] for x in updates])
        for target, result in zip(targets, results, strict=True):
            target[at] = result


def _scattered_shapes(operands: list[Fact], *_: object) -> list[Shape]:
    return [x.shape for x in operands]


@op(
    "HloScatter(operands: *T, scatter_indices: Tindices, updates: *T) -> outputs: *T",
    shape=_scattered_shapes,
    dtypes={"Tindices": "iu"},
)
def scatter_several(
    operands: list[Array],
    indices: Array,
    updates: list[Array],
    *,
    update_computation: object,
    dimension_numbers: object,
    context: Context,
) -> list[Array]:
    """A window that does not lie wholly inside the operand is left out."""
    numbers = dimensions_of(SliceDimensions, dimension_numbers)
    shape, given = [known(common_shape(*[x.shape for x in xs])) for xs in (operands, updates)]
    batch = _batch_shape(shape, indices.shape, numbers)
    kept, order = _layout(len(shape), len(batch), numbers)
    if len(given) != len(order) or [given[axis] for axis in order[: len(batch)]] != batch:
        raise invalid(f"updates {format_shape(given)} do not fit indices {list(indices.shape)}")
    if 0 in given or 0 in shape:
        return operands
    window = dict(zip(kept, [given[axis] for axis in numbers.window], strict=True))
    corners, offsets = np.zeros(known(tuple(batch)), np.int64), np.zeros(1, np.int64)
    inside, rank = np.ones(corners.shape, bool), len(shape)
    while rank and window.get(rank - 1, 1) == shape[rank - 1]:  # the last axes make whole rows
        rank -= 1
    for axis, (start, room) in enumerate(
        zip(_starts(len(shape), indices, numbers), shape, strict=True)
    ):
        if (size := window.get(axis, 1)) > room:
            raise invalid(f"updates {format_shape(given)} do not fit in {format_shape(shape)}")
        if axis in numbers.indexed:
            inside &= (start >= 0) & (start <= room - size)
        if axis < rank:
            corners = corners * room + start
            offsets = (offsets[:, None] * room + np.arange(size)).ravel()
    context.reserve(given, offsets.dtype)
    places = np.where(inside[..., None], np.asarray(corners)[..., None] + offsets, -1).ravel()
    width = math.prod(shape[rank:])
    targets = [x.copy().reshape(-1, width) for x in operands]
    values = [x.transpose(order).reshape(-1, width) for x in updates]
    scatter_flat(targets, places, values, body_of(update_computation), context)
    return [x.reshape(shape) for x in targets]


@op(
    "XlaScatter(operand: T, scatter_indices: Tindices, updates: T) -> output: T",
    shape=unchanged,
    ignores={"indices_are_sorted": ...},
    dtypes={"Tindices": "iu"},
)
def scatter(
    x: Array,
    indices: Array,
    updates: Array,
    *,
    update_computation: object,
    dimension_numbers: object,
    context: Context,
) -> Array:
    attrs = {"update_computation": update_computation, "dimension_numbers": dimension_numbers}
    return scatter_several([x], indices, [updates], **attrs, context=context)[0]


def paddings_of(rank: int, *amounts: Operand) -> list[Padding] | None:
    """From XlaPad's last three inputs, if they are known."""
    columns: list[Any] = [integers(x, "the padding") for x in amounts]
    if any(column is not None and len(column) != rank for column in columns):
        raise invalid(f"the padding must have one number for each of {rank} axes")
    if any(column is None or None in column for column in columns):
        return None
    if min(columns[2], default=0) < 0:
        raise invalid(f"the interior padding {list(columns[2])} is negative")
    return list(map(Padding, *columns))


def _padded_shape(x: Operand, value: Operand, *amounts: Operand) -> Shape:
    require_rank(value, "padding_value", 0)
    if x.shape is None:
        return None
    if (paddings := paddings_of(len(x.shape), *amounts)) is None:
        return (None,) * len(x.shape)
    shape = tuple(None if n is None else p.size(n) for p, n in zip(paddings, x.shape, strict=True))
    if any((size or 0) < 0 for size in shape):
        raise invalid(f"the padding cuts off more than shape {format_shape(x.shape)} has")
    return shape


@op(
    "XlaPad(input: T, padding_value: T, padding_low: Tindices, padding_high: Tindices, "
    "padding_interior: Tindices) -> output: T",
    shape=_padded_shape,
)
def pad(x: Array, value: Array, *amounts: Array, context: Context) -> Array:
    _padded_shape(x, value, *amounts)
    return padded(x, value, paddings_of(x.ndim, *amounts) or [], context)
