"""Ops that select a regular part of a tensor. Each returns views, and reads no element."""

from typing import Any, TypeAlias

from csm.dtypes import Array, Shape, format_shape
from csm.errors import invalid
from csm.ops.facts import Fact, known, merge_shapes, normalize_axis, unknown_sizes, with_size
from csm.ops.operands import Operand, integer, integers, sole_integer, value_of
from csm.ops.registry import op
from csm.ops.shortcuts import Fast
from csm.ops.traits import Cost

# A NumPy index. It always holds an ellipsis, so that even a scalar result is a view.
Index: TypeAlias = tuple[Any, ...]

_ALL = slice(None)
_REVERSED = slice(None, None, -1)
# In an index, a position that is not known until the graph runs.
_UNKNOWN = object()
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _sliced(x: Operand, begin: Operand, size: Operand) -> Shape:
    starts, lengths = integers(begin, "begin"), integers(size, "size")
    vectors = [vector for vector in (x.shape, starts, lengths) if vector is not None]
    if not vectors:
        return None
    blank = (None,) * len(vectors[0])
    if any(len(vector) != len(blank) for vector in vectors):
        raise invalid(f"begin and size must have one item for each axis of {format_shape(x.shape)}")
    result = []
    for limit, start, length in zip(
        x.shape or blank, starts or blank, lengths or blank, strict=True
    ):
        end = (start or 0) + max(length or 0, 0)
        if (start or 0) < 0 or (length or 0) < -1 or (limit is not None and end > limit):
            raise invalid(
                f"a slice of size {format_shape(lengths)} at {format_shape(starts)}"
                f" does not fit in {format_shape(x.shape)}"
            )
        if length == -1:
            length = None if limit is None or start is None else limit - start
        result.append(length)
    return tuple(result)


@op("Slice(input: T, begin: Index, size: Index) -> output: T", shape=_sliced, fast="slice_box")
def slice_tensor(x: Array, begin: Array, size: Array) -> Array:
    spans = zip(begin.ravel().tolist(), known(_sliced(x, begin, size)), strict=True)
    return select(x, (*[slice(start, start + length) for start, length in spans], ...))


def strided_index(
    begin: Operand,
    end: Operand,
    strides: Operand,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Index:
    """The NumPy index that StridedSlice's arguments spell. Their length must be known."""
    shape = begin.shape
    if not shape == end.shape == strides.shape:
        shape = _common_shape(begin, end, strides)
    if shape is None or len(shape) != 1 or shape[0] is None:
        raise invalid(f"begin, end and strides must be vectors, not of shape {format_shape(shape)}")
    if ellipsis_mask & (ellipsis_mask - 1):
        raise invalid("a slice may have only one ellipsis")
    columns = [
        [_UNKNOWN] * shape[0] if value is None else value.tolist()
        for value in (value_of(begin), value_of(end), value_of(strides))
    ]
    index: list[Any] = []
    for position, (start, stop, step) in enumerate(zip(*columns, strict=True)):
        bit = 1 << position
        if ellipsis_mask & bit:
            index.append(...)
        elif new_axis_mask & bit:
            index.append(None)
        elif step == 0:
            raise invalid(f"strides[{position}] must not be 0")
        elif not shrink_axis_mask & bit:
            index.append(
                slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
            )
        elif step is _UNKNOWN or step > 0:
            index.append(start)
        else:
            raise invalid(f"strides[{position}] must be positive, since it selects one item")
    return tuple(index) if ... in index else (*index, ...)


def _common_shape(begin: Operand, end: Operand, strides: Operand) -> Shape:
    what = "begin, end and strides"
    return merge_shapes(merge_shapes(begin.shape, end.shape, what), strides.shape, what)


def indexed_shape(shape: tuple[int | None, ...], index: Index) -> Shape:
    """The shape of `tensor[index]`."""
    spare = len(shape) - (len(index) - index.count(None) - 1)
    if spare < 0:
        raise invalid(f"the slice has more axes than shape {format_shape(shape)}")
    rest = iter(shape)
    result: list[int | None] = []
    for entry in index:
        if entry is None:
            result.append(1)
        elif entry is ...:
            result += [next(rest) for _ in range(spare)]
        elif isinstance(entry, slice):
            result.append(_span_length(next(rest), entry))
        else:
            size = next(rest)
            if size is not None and entry is not _UNKNOWN and not -size <= entry < size:
                raise invalid(f"slice index {entry} is out of range for an axis of size {size}")
    return tuple(result)


def _span_length(size: int | None, span: slice) -> int | None:
    if size is None or _UNKNOWN in (span.start, span.stop, span.step):
        return None
    if span.step not in (None, 1):
        return len(range(size)[span])
    # By plain arithmetic, which the planner can follow when sizes are symbols.
    start, stop = [
        default if bound is None else min(bound, size) if bound >= 0 else max(bound + size, 0)
        for bound, default in ((span.start, 0), (span.stop, size))
    ]
    return max(stop - start, 0)


def select(x: Array, index: Index) -> Array:
    try:
        return x[index]
    except IndexError:
        indexed_shape(x.shape, index)  # says why in csm's words
        raise


def _strided_shape(
    x: Fact,
    begin: Fact,
    end: Fact,
    strides: Fact,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Shape:
    if _common_shape(begin, end, strides) in (None, (None,)):
        return None
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    index = strided_index(begin, end, strides, *masks)
    return None if x.shape is None else indexed_shape(x.shape, index)


@op(
    "StridedSlice(input: T, begin: Index, end: Index, strides: Index) -> output: T",
    shape=_strided_shape,
    cost=Cost.BOOKKEEPING,
    fast=Fast("strided_slice", *_MASKS),
)
def strided_slice(
    x: Array,
    begin: Array,
    end: Array,
    strides: Array,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return select(x, strided_index(begin, end, strides, *masks))


def _pieces(x: Array, axis: Array, shapes: list[Shape]) -> list[Array]:
    along = axis.item() % x.ndim
    before, start, pieces = (_ALL,) * along, 0, []
    for shape in shapes:
        stop = start + known(shape)[along]
        pieces.append(x[(*before, slice(start, stop))])
        start = stop
    return pieces


def _equal_parts(axis: Operand, x: Operand, *, num_split: int) -> list[Shape]:
    along = integer(axis, "split_dim")
    if num_split < 1:
        raise invalid(f"num_split must be positive, not {num_split}")
    if x.shape is None or along is None:
        return [unknown_sizes(x.shape)] * num_split
    along = normalize_axis(along, len(x.shape))
    size = x.shape[along]
    if size is not None and size % num_split:
        raise invalid(f"axis {along} of {format_shape(x.shape)} has no {num_split} equal parts")
    return [with_size(x.shape, along, None if size is None else size // num_split)] * num_split


@op("Split(split_dim: int32, value: T) -> output: num_split*T", shape=_equal_parts)
def split(axis: Array, x: Array, *, num_split: int) -> list[Array]:
    return _pieces(x, axis, _equal_parts(axis, x, num_split=num_split))


def _sized_parts(x: Operand, size_splits: Operand, axis: Operand, *, num_split: int) -> list[Shape]:
    along, lengths = sole_integer(axis, "split_dim"), integers(size_splits, "size_splits")
    if num_split < 1 or (lengths is not None and len(lengths) != num_split):
        raise invalid(f"size_splits {format_shape(lengths)} must hold {num_split} sizes")
    if x.shape is None or along is None:
        return [unknown_sizes(x.shape)] * num_split
    along = normalize_axis(along, len(x.shape))
    if lengths is None or None in lengths:
        return [with_size(x.shape, along, None)] * num_split
    given, size = [length for length in known(lengths) if length != -1], x.shape[along]
    if len(given) < max(num_split - 1, 1) or min(given, default=0) < 0:
        raise invalid(f"size_splits {format_shape(lengths)} may leave only one of several as -1")
    rest = None if size is None else size - sum(given)
    if rest is not None and (rest < 0 or (rest > 0 and -1 not in lengths)):
        raise invalid(f"size_splits {format_shape(lengths)} do not add up to {size}")
    return [with_size(x.shape, along, rest if length == -1 else length) for length in lengths]


@op(
    "SplitV(value: T, size_splits: Tlen=int64, split_dim: int32) -> output: num_split*T",
    shape=_sized_parts,
)
def split_by_sizes(x: Array, size_splits: Array, axis: Array, *, num_split: int) -> list[Array]:
    return _pieces(x, axis, _sized_parts(x, size_splits, axis, num_split=num_split))


def _reversed_shape(x: Operand, axis: Operand) -> Shape:
    if x.shape is None:
        return None
    listed = integers(axis, "axis") or ()
    axes = [normalize_axis(along, len(x.shape)) for along in listed if along is not None]
    if len(set(axes)) < len(axes):
        raise invalid(f"axis {format_shape(listed)} names an axis twice")
    return x.shape


@op("ReverseV2(tensor: T, axis: Tidx=int32) -> output: T", shape=_reversed_shape)
def reverse(x: Array, axis: Array) -> Array:
    if not _reversed_shape(x, axis):
        return x
    index = [_ALL] * x.ndim
    for along in axis.tolist():
        index[along] = _REVERSED
    return x[tuple(index)]


def _flagged_shape(x: Operand, dims: Operand) -> Shape:
    if x.shape:
        if x.shape[0] == 0:
            raise invalid(f"cannot reverse the empty shape {format_shape(x.shape)}")
        merge_shapes(dims.shape, (len(x.shape),), "dims and a flag for each axis")
    return x.shape


@op("Reverse(tensor: T, dims: bool) -> output: T", shape=_flagged_shape)
def reverse_flagged(x: Array, dims: Array) -> Array:
    return reverse(x, dims.nonzero()[0]) if _flagged_shape(x, dims) else x
