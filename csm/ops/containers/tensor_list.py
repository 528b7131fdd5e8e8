"""The value that the TensorList ops pass around."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, repeat
from typing import TypeAlias

import numpy as np

from csm.dtypes import Array, DType, Shape, zeros
from csm.errors import invalid
from csm.ops import variants
from csm.ops.facts import merge_shapes

# None stands for an item that was never set, which reads as zeros.
Item: TypeAlias = Array | None
_Chunks: TypeAlias = tuple[tuple[Item, ...], ...]

_CHUNK = 256
_UNSET_CHUNK = (None,) * _CHUNK


class TensorList:
    """An immutable list of tensors. A changed list shares all but one chunk with the original.

    It is not a Python sequence, or NumPy would unpack it when storing it in an object array.
    """

    __slots__ = ("_chunks", "capacity", "dtype", "element_shape", "length")

    def __init__(self, dtype: DType, element_shape: Shape, capacity: int = -1) -> None:
        self.dtype = dtype
        self.element_shape = element_shape
        self.capacity = capacity
        self.length = 0
        # Every chunk is full: the slots past `length` hold None.
        self._chunks: _Chunks = ()

    def get(self, index: int) -> Item:
        self._check(index)
        return self._chunks[index // _CHUNK][index % _CHUNK]

    def items(self) -> list[Item]:
        return list(chain.from_iterable(self._chunks))[: self.length]

    def with_item(self, index: int, item: Item) -> TensorList:
        self._check(index)
        chunks = list(self._chunks)
        chunk = list(chunks[index // _CHUNK])
        chunk[index % _CHUNK] = item
        chunks[index // _CHUNK] = tuple(chunk)
        return self._holding(tuple(chunks), self.length)

    def with_items(self, items: Sequence[Item]) -> TensorList:
        """A list of the same kind that holds `items` and nothing else."""
        padded = (*items, *_UNSET_CHUNK)
        chunks = [padded[start : start + _CHUNK] for start in range(0, len(items), _CHUNK)]
        return self._holding(tuple(chunks), len(items))

    def resized(self, length: int) -> TensorList:
        whole, rest = divmod(length, _CHUNK)
        if length >= self.length:
            missing = whole + bool(rest) - len(self._chunks)
            return self._holding(self._chunks + (_UNSET_CHUNK,) * missing, length)
        last = (self._chunks[whole][:rest] + _UNSET_CHUNK[rest:],) if rest else ()
        return self._holding(self._chunks[:whole] + last, length)

    def zeros_like(self) -> TensorList:
        return self.with_items([x if x is None else variants.zeros_like(x) for x in self.items()])

    def __add__(self, other: object) -> TensorList:
        if not isinstance(other, TensorList) or other.dtype != self.dtype:
            raise invalid(f"a list of {self.dtype} can be added only to another such list")
        if other.length != self.length:
            raise invalid(f"cannot add lists of {self.length} and {other.length} items")
        shape = merge_shapes(self.element_shape, other.element_shape, "the lists' elements")
        sums = [
            b if a is None else a if b is None else variants.add(a, b)
            for a, b in zip(self.items(), other.items(), strict=True)
        ]
        return TensorList(self.dtype, shape).with_items(sums)

    def _check(self, index: int) -> None:
        if not 0 <= index < self.length:
            raise invalid(f"index {index} is out of range for a list of {self.length} items")

    def _holding(self, chunks: _Chunks, length: int) -> TensorList:
        result = TensorList(self.dtype, self.element_shape, self.capacity)
        result._chunks, result.length = chunks, length
        return result


def rows_of(tensor: Array) -> list[Array]:
    """The rows of `tensor`, as arrays even if they are scalars."""
    return list(map(tensor.__getitem__, zip(range(len(tensor)), repeat(...))))


def stack_rows(rows: Sequence[Array], shape: tuple[int, ...], dtype: DType) -> Array:
    """One tensor from `rows`, each of which has `shape`."""
    if rows and dtype.numpy.kind == "O":
        return np.stack(rows)
    return np.array(rows, dtype.numpy).reshape(len(rows), *shape)


def blank(shape: tuple[int, ...], dtype: DType) -> Array:
    """What an item that was never set reads as. An empty variant is None."""
    return np.empty(shape, object) if dtype is DType.variant else zeros(shape, dtype.numpy)


def split_rows(tensor: Array, lengths: Array) -> list[Array]:
    """`tensor`, cut along its first axis."""
    if not tensor.ndim or lengths.ndim != 1:
        raise invalid("the tensor to split must have an axis, and lengths must be a vector")
    counts = lengths.tolist()
    if min(counts, default=0) < 0 or sum(counts) != len(tensor):
        raise invalid(f"lengths must not be negative, and must add up to {len(tensor)}")
    return np.split(tensor, lengths.cumsum())[:-1]
