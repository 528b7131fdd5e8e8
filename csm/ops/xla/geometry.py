"""Padding, dilation and sliding windows, for any number of axes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.operands import Operand, sizes_of, value_of


class Padding(NamedTuple):
    """Of one axis. A negative edge cuts elements off."""

    low: int
    high: int
    interior: int = 0

    def size(self, size: int) -> int:
        return self.low + size + max(size - 1, 0) * self.interior + self.high


def padded(x: Array, value: Any, paddings: Sequence[Padding], context: Context) -> Array:
    if not any(map(any, paddings)):
        return x
    shape = [max(padding.size(size), 0) for padding, size in zip(paddings, x.shape, strict=True)]
    context.reserve(shape, x.dtype)
    result, kept, places = np.full(shape, value, x.dtype), [], []
    for (low, _, interior), size, room in zip(paddings, x.shape, shape, strict=True):
        step = interior + 1
        first, end = max(-(low // step), 0), min(-((low - room) // step), size)
        if first >= end:
            return result
        kept.append(slice(first, end))
        places.append(slice(low + first * step, low + (end - 1) * step + 1, step))
    result[tuple(places)] = x[tuple(kept)]
    return result


class Window(NamedTuple):
    """How a window slides along one axis. The padding's interior is the input's dilation."""

    size: int
    stride: int
    dilation: int
    padding: Padding

    def count(self, size: int) -> int:
        """The number of its positions."""
        span = (self.size - 1) * self.dilation + 1 if self.size else 0
        room = self.padding.size(size)
        return (room - span) // self.stride + 1 if room >= span and room > 0 else 0


def windows_of(
    sizes: Sequence[int],
    strides: Operand,
    padding: Operand,
    base_dilations: Operand | None = None,
    dilations: Operand | None = None,
) -> list[Window] | None:
    """A window for each size, unless a part of them is not known."""
    rank, columns = len(sizes), []
    for name, given in (
        ("strides", strides),
        ("dilations", dilations),
        ("dilations", base_dilations),
    ):
        operand = np.ones(rank, int) if given is None else given
        sizes_of(operand, f"the {name}", rank)
        if (value := value_of(operand)) is None:
            return None
        if (value < 1).any():
            raise invalid(f"the {name} must be positive, but are {value.tolist()}")
        columns.append(value.tolist())
    if rank:
        sizes_of(padding, "the padding", rank, 2)
    if (edges := value_of(padding)) is None:
        return None
    return [
        Window(size, stride, dilation, Padding(low, high, base - 1))
        for size, stride, dilation, base, (low, high) in zip(
            sizes, *columns, edges.tolist(), strict=True
        )
    ]


def taps(
    windows: Sequence[Window], counts: Sequence[int], context: Context
) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each offset in a window, with the part of the padded input that all windows have there."""
    if 0 in counts:
        return
    for offsets in product(*[range(window.size) for window in windows]):
        context.poll()
        starts = [offset * x.dilation for offset, x in zip(offsets, windows, strict=True)]
        parts = zip(starts, counts, windows, strict=True)
        yield offsets, tuple(slice(at, at + (n - 1) * x.stride + 1, x.stride) for at, n, x in parts)
