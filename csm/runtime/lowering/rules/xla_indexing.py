"""XLA's gathers, dynamic slices and padding. A start is moved so that its window lies inside."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from csm.dtypes import Array, DType
from csm.native.kernels.stages import MAX_RANK
from csm.ops.xla.dimensions import SliceDimensions, dimensions_of, inverse, other_axes
from csm.ops.xla.geometry import Padding
from csm.ops.xla.indexing import paddings_of
from csm.runtime.ir.builder import TOO_MANY_AXES, require
from csm.runtime.ir.instructions import PutRows
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.taping import computed
from csm.runtime.ir.values import Value, size_of
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.rules.table import Call, left_to_kernel, lowers

# A window is gathered row by row, and the plan holds each row's offset.
_MOST_ROWS = 1 << 16
# A view is copied before a part of it is taken only if that costs little more than the part.
_SMALL, _MOST_WASTE = 4096, 8


@lowers("XlaGather")
def _gather(call: Call) -> Value:
    builder, (x, indices, _) = call.builder, call.inputs
    numbers = dimensions_of(SliceDimensions, call.attrs["dimension_numbers"])
    window, vector = tuple(call.constant(2).tolist()), numbers.index_vector
    require(window and 0 not in window, "its slices are empty, or of a scalar")
    if vector == len(indices.dims):
        indices = builder.reshape(indices, (*indices.dims, 1))
    batch = indices.dims[:vector] + indices.dims[vector + 1 :]
    starts = {
        axis: builder.reshape(indices.narrowed(vector, place, 1), batch)
        for place, axis in enumerate(numbers.indexed)
    }
    for ours, theirs in zip(numbers.operand_batch, numbers.indices_batch, strict=True):
        trailing = len(batch) - 1 - theirs + (theirs > vector)
        counts = computed(np.arange, 0, x.dims[ours], 1, indices.dtype.numpy)
        starts[ours] = builder.constant(counts.reshape(-1, *[1] * trailing))
    slices = _windows(builder, x, starts, window, batch)
    places = [*other_axes(len(call.shape), numbers.window, "its result"), *numbers.window]
    slices = builder.reshape(slices, [call.shape[axis] for axis in places])
    return slices.transposed(inverse(places))


@lowers("XlaDynamicSlice", view=True)
def _slice(call: Call) -> Value:
    x, starts, _ = call.inputs
    _require_box(x, starts, call.shape)
    if starts.value is not None:
        return _box(x, starts.value.tolist(), call.shape)
    return _windows(call.builder, x, _each(starts), call.shape, ())


@lowers("XlaDynamicUpdateSlice", early=True)
def _update_slice(call: Call) -> Value:
    builder, (x, update, starts) = call.builder, call.checked(3).inputs
    _require_box(x, starts, update.dims)
    if update.dims == x.dims:
        return update
    require(not all(y.is_invariant for y in call.inputs), "it depends only on weights")
    is_own = call.may_overwrite and x.is_pinned and not x.is_view
    output = x if is_own else builder.write(builder.buffer(x.dtype, x.dims, pinned=True), x)
    if starts.value is not None:
        builder.write(_box(output, starts.value.tolist(), update.dims), update, barrier=True)
        return output
    first, end = _cut_axes(x.dims, update.dims)
    count = size_of(update.dims[:end])
    # Axes before the first that is cut are taken whole, so they count as cut at no offset.
    indices = _row_indices(builder, x.dims[:end], _each(starts, first, end), update.dims[:end], ())
    rows = builder.reshape(builder.dense(update), (count, update.size // count))
    table = builder.reshape(output, (size_of(x.dims[:end]), rows.dims[1]))
    indices = builder.reshape(builder.dense(indices), (count,))
    builder.add(PutRows(builder.label, [rows, indices], [table]))
    return output


def _require_box(x: Value, starts: Value, window: Ints) -> None:
    is_sound = starts.dims == (len(window),) == (len(x.dims),) and all(
        map(operator.le, window, x.dims)
    )
    require(is_sound, "it refuses its inputs")
    require(len(window) <= MAX_RANK, TOO_MANY_AXES)


def _each(starts: Value, first: int = 0, end: int | None = None) -> dict[int, Value]:
    axes = range(starts.size)[first:end]
    return {axis: starts.view((), (), axis * starts.strides[0]) for axis in axes}


def _box(x: Value, starts: Sequence[int], window: Ints) -> Value:
    for axis, (start, size) in enumerate(zip(starts, window, strict=True)):
        x = x.narrowed(axis, min(max(start, 0), x.dims[axis] - size), size)
    return x


def _cut_axes(dims: Ints, window: Ints) -> tuple[int, int]:
    """From the first to past the last of the axes that a window does not take whole."""
    cut = [axis for axis, size in enumerate(window) if size < dims[axis]]
    return cut[0], cut[-1] + 1


def _windows(
    builder: PlanBuilder, x: Value, starts: dict[int, Value], window: Ints, batch: Ints
) -> Value:
    """As [*batch, *window]. An axis without a start is taken from its beginning."""
    if x.dims == window:
        return x.broadcast((*batch, *window))
    affordable = max(_SMALL, _MOST_WASTE * size_of((*batch, *window)))
    is_laid_out = x.is_dense or (x.is_derivable and 0 not in x.walk[1])
    require(is_laid_out or x.size <= affordable, "it takes a small part of a view")
    first, end = _cut_axes(x.dims, window)
    starts = {axis - first: start for axis, start in starts.items() if first <= axis < end}
    indices = _row_indices(builder, x.dims[first:end], starts, window[first:end], batch)
    table = builder.reshape(x, (*x.dims[:first], size_of(x.dims[first:end]), *x.dims[end:]))
    rows = builder.gather(table, indices, first, is_item=not first and indices.size == 1)
    middle = first + len(batch)
    return rows.transposed([*range(first, middle), *range(first), *range(middle, len(rows.dims))])


def _row_indices(
    builder: PlanBuilder, dims: Ints, starts: dict[int, Value], window: Ints, batch: Ints
) -> Value:
    """As [*batch, *window], the place of each element of each window in a tensor of `dims`."""
    require(math.prod(window) <= _MOST_ROWS, f"a slice has more than {_MOST_ROWS} rows")
    dtype = next((start.dtype for start in starts.values()), DType.int32)
    require(dtype in (DType.int32, DType.int64), "its indices are not int32 or int64")
    require(math.prod(dims) < 1 << 31, "it has very many rows")
    corner = None
    for axis, start in starts.items():
        if room := dims[axis] - window[axis]:
            start = builder.map("maximum", start, builder.scalar(0, dtype))
            start = builder.map("minimum", start, builder.scalar(room, dtype))
            if (stride := math.prod(dims[axis + 1 :])) > 1:
                start = builder.map("multiply", start, builder.scalar(stride, dtype))
            corner = builder.map("add", corner, start) if corner else start
    corner = (corner or builder.scalar(0, dtype)).broadcast(batch)
    corner = builder.reshape(corner, (*batch, *[1] * len(window)))
    if math.prod(window) == 1:
        return corner
    return builder.map("add", corner, builder.constant(computed(_offsets, window, dims, dtype)))


def _offsets(window: Ints, dims: Ints, dtype: DType) -> Array:
    offsets = np.ravel_multi_index(tuple(np.indices(window, sparse=True)), dims)
    return np.asarray(offsets, dtype.numpy)


@lowers("XlaPad")
def _pad(call: Call) -> Value:
    x, filling, *amounts = call.inputs
    with left_to_kernel():
        paddings = paddings_of(len(x.dims), *amounts)
    return pad(call.builder, x, filling, paddings or [])


def pad(builder: PlanBuilder, x: Value, filling: Value, paddings: Sequence[Padding]) -> Value:
    shape = tuple(padding.size(size) for padding, size in zip(paddings, x.dims, strict=True))
    before = []
    for axis, (low, _, interior) in enumerate(paddings):
        step = interior + 1
        first, end = max(-(low // step), 0), min(-((low - shape[axis]) // step), x.dims[axis])
        if first >= end:
            return filling.broadcast(shape)
        x = x.narrowed(axis, first, end - first) if end - first < x.dims[axis] else x
        before.append(low + first * step)
    if not any(padding.interior for padding in paddings):
        return builder.pad(x, tuple(before), shape, filling)
    output = builder.write(builder.buffer(x.dtype, shape, pinned=True), filling)
    axes = zip(output.strides, paddings, x.dims, strict=True)
    steps = [step * (padding.interior + 1) * (size > 1) for step, padding, size in axes]
    builder.write(output.view(x.dims, steps, sum(map(operator.mul, before, output.strides))), x)
    return output
