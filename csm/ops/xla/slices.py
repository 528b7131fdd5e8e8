"""XLA's slices, which text generators use for their caches. A start is moved to stay in range."""

from csm.dtypes import Array, Shape, format_shape
from csm.errors import invalid
from csm.ops.facts import Fact, known, unchanged
from csm.ops.operands import sizes, sizes_of
from csm.ops.registry import op


def _box(x: Array, starts: Array, shape: tuple[int, ...]) -> tuple[slice, ...]:
    sizes_of(starts, "the start", x.ndim)
    if len(shape) != x.ndim or any(size > room for size, room in zip(shape, x.shape, strict=True)):
        raise invalid(f"shape {format_shape(shape)} does not fit in {format_shape(x.shape)}")
    firsts = [
        min(max(start, 0), room - size)
        for start, size, room in zip(starts.tolist(), shape, x.shape, strict=True)
    ]
    return tuple(slice(first, first + size) for first, size in zip(firsts, shape, strict=True))


def _sliced_shape(x: Fact, starts: Fact, shape: Fact) -> Shape:
    return sizes(shape, "size_indices")


@op(
    "XlaDynamicSlice(input: T, start_indices: Tindices, size_indices: Tindices) -> output: T",
    shape=_sliced_shape,
)
def dynamic_slice(x: Array, starts: Array, shape: Array) -> Array:
    return x[_box(x, starts, known(sizes(shape, "size_indices")))]


@op("XlaDynamicUpdateSlice(input: T, update: T, indices: Tindices) -> output: T", shape=unchanged)
def dynamic_update_slice(x: Array, update: Array, starts: Array) -> Array:
    result = x.copy()
    result[_box(x, starts, update.shape) or ...] = update
    return result
