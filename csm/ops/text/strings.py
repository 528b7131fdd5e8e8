"""Ops that measure, cut, join and change the case of strings."""

import math

import numpy as np

from csm.dtypes import Array, Shape, format_shape
from csm.errors import Code, Error, invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, broadcast, unchanged
from csm.ops.operands import check_choice, scalar_of
from csm.ops.registry import op
from csm.ops.text import _strings
from csm.proto.attrs import attr_bytes


def _in_characters(unit: str) -> bool:
    check_choice(unit, ("BYTE", "UTF8_CHAR"), "unit")
    return unit == "UTF8_CHAR"


@op("StringLength(input: string) -> output: int32", shape=unchanged)
def string_length(strings: Array, *, unit: str = "BYTE") -> Array:
    return _strings.lengths(strings, _in_characters(unit))


@op("StringStrip(input: string) -> output: string", shape=unchanged)
def string_strip(strings: Array) -> Array:
    return _strings.map_strings(bytes.strip, strings)


@op("StringLower(input: string) -> output: string", shape=unchanged)
def string_lower(strings: Array, *, encoding: str = "") -> Array:
    check_choice(encoding, ("", "utf-8"), "encoding")
    return _strings.map_strings(_strings.lower_utf8 if encoding else bytes.lower, strings)


@op("StringUpper(input: string) -> output: string", shape=unchanged)
def string_upper(strings: Array, *, encoding: str = "") -> Array:
    check_choice(encoding, ("", "utf-8"), "encoding")
    return _strings.map_strings(_strings.upper_utf8 if encoding else bytes.upper, strings)


@op("Substr(input: string, pos: T, len: T) -> output: string", shape=broadcast)
def substr(strings: Array, positions: Array, sizes: Array, *, unit: str = "BYTE") -> Array:
    if positions.shape != sizes.shape:
        shapes = f"{format_shape(positions.shape)} and {format_shape(sizes.shape)}"
        raise invalid(f"pos and len must have the same shape, not {shapes}")
    if strings.shape != positions.shape:
        strings, positions, sizes = np.broadcast_arrays(strings, positions, sizes)
    return _strings.substrings(strings, positions, sizes, _in_characters(unit))


def _joined_shape(inputs: list[Fact]) -> Shape:
    return broadcast(*inputs)


@op("StringJoin(inputs: N*string) -> output: string", shape=_joined_shape)
def string_join(inputs: list[Array], *, separator: str = "") -> Array:
    return _strings.join_each(inputs, attr_bytes(separator))


def _distinct_axes(axes: Array, rank: int) -> list[int]:
    named = axes.ravel().tolist()
    if not all(-rank <= axis < rank for axis in named):
        raise Error(Code.OUT_OF_RANGE, f"the axes {named} are out of range for rank {rank}")
    distinct = [axis % rank for axis in named]
    if len(set(distinct)) < len(distinct):
        raise invalid(f"the axes {named} name an axis twice")
    return distinct


def _reduced_shape(strings: Fact, axes: Fact, *, keep_dims: bool) -> Shape:
    if strings.shape is None or axes.value is None:
        return None
    reduced = _distinct_axes(axes.value, len(strings.shape))
    return tuple(
        1 if axis in reduced else size
        for axis, size in enumerate(strings.shape)
        if keep_dims or axis not in reduced
    )


@op("ReduceJoin(inputs: string, reduction_indices: int32) -> output: string", shape=_reduced_shape)
def reduce_join(
    strings: Array, axes: Array, *, keep_dims: bool = False, separator: str = ""
) -> Array:
    reduced = _distinct_axes(axes, strings.ndim)
    kept = [axis for axis in range(strings.ndim) if axis not in reduced]
    shape = [strings.shape[axis] for axis in kept]
    run = math.prod(strings.shape[axis] for axis in reduced)
    # The first axis named is joined first, so it varies fastest.
    pieces = strings.transpose(kept + reduced[::-1])
    boundaries = np.arange(math.prod(shape) + 1) * run
    joined = _strings.join_runs(pieces, boundaries, attr_bytes(separator)).reshape(shape)
    return np.expand_dims(joined, tuple(reduced)) if keep_dims else joined


@op(
    "UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments=int32)"
    " -> output: string"
)
def unsorted_segment_join(
    strings: Array, ids: Array, num_segments: Array, *, context: Context, separator: str = ""
) -> Array:
    count = scalar_of(num_segments, "num_segments")
    if count < 0:
        raise invalid(f"num_segments is negative: {count}")
    if ids.ndim == 0:
        raise invalid("segment_ids must not be a scalar")
    if strings.shape[: ids.ndim] != ids.shape:
        shapes = f"{format_shape(strings.shape)} does not start with {format_shape(ids.shape)}"
        raise invalid(f"the shape of inputs must start with that of segment_ids, but {shapes}")
    ids, inner = ids.ravel(), strings.shape[ids.ndim :]
    if ids.size and not 0 <= ids.min() <= ids.max() < count:
        raise invalid(f"segment_ids must lie in [0, {count})")
    width = math.prod(inner)
    context.reserve((count, width), strings.dtype)
    targets = (ids.astype(np.int64)[:, None] * width + np.arange(width)).ravel()
    order = targets.argsort(kind="stable")
    pieces, targets = strings.ravel()[order], targets[order]
    # No separator follows the empty strings at the start of a segment.
    kept = np.maximum.accumulate(np.where(pieces != b"", targets, -1)) == targets
    boundaries = targets[kept].searchsorted(np.arange(count * width + 1))
    joined = _strings.join_runs(pieces[kept], boundaries, attr_bytes(separator))
    return joined.reshape(count, *inner)
