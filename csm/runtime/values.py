"""What the planner knows of a tensor: its dtype, its shape, and where it will lie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from csm.dtypes import Array, DType, Shape
from csm.runtime.parameters import Constant, Ints, Parameter, View

_BOXED = frozenset({DType.string, DType.resource, DType.variant})
# A parameter is worked out by recursion, and a shared input once for each of its uses.
_MOST_STEPS = 64


class Buffer:
    """A stretch of the call's arena.

    It is `pinned` if it is written more than once, or in parts. `origin` is how it was made, for
    a consumer that would rather start from there. The step that makes it could as well write it
    over any of its `donors`.
    """

    def __init__(self, nbytes: int, pinned: bool = False) -> None:
        self.nbytes = nbytes
        self.pinned = pinned
        self.origin: Any = None
        self.donors: Sequence[Buffer] = ()


class Slot:
    """Holds an array that the caller passed in or that a NumPy kernel returned."""

    def __init__(self, describes_shape: bool = False) -> None:
        self.describes_shape = describes_shape


Storage = Buffer | Slot | Parameter


class Value:
    """A tensor in `storage`: the whole of it or, given `strides`, a view. Never changed.

    It `is_native` if native kernels can address it: numbers, of a known shape, and not empty.
    """

    def __init__(
        self,
        dtype: DType,
        shape: Shape,
        storage: Storage,
        strides: Ints | None = None,
        offset: int = 0,
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        self.dims: Ints = shape  # type: ignore[assignment]  # for code that has checked the shape
        self.storage = storage
        self.strides = strides
        self.offset = offset
        self._size: int | None = None
        self.is_native = dtype not in _BOXED and shape is not None and all(shape)
        self.is_invariant = isinstance(storage, Parameter)
        self.value = storage.array if type(storage) is Constant and strides is None else None

    @property
    def size(self) -> int:
        if self._size is None:
            self._size = math.prod(self.dims)
        return self._size

    @property
    def itemsize(self) -> int:
        return self.dtype.numpy.itemsize

    @property
    def byte_offset(self) -> int:
        return self.offset and self.offset * self.itemsize

    @property
    def steps(self) -> Ints:
        """The strides, in elements."""
        return dense_strides(self.dims) if self.strides is None else self.strides

    @property
    def walk(self) -> tuple[Ints, Ints]:
        """The shortest shape and strides that visit the same elements in the same order."""
        return ((self.size,), (1,)) if self.strides is None else collapse(self.dims, self.strides)

    @property
    def is_dense(self) -> bool:
        return self.strides is None or self.walk[1] == (1,)

    @property
    def is_derivable(self) -> bool:
        """Whether another parameter may be derived from it."""
        return self.is_invariant and self.storage.steps < _MOST_STEPS  # type: ignore[union-attr]

    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Value:
        return Value(self.dtype, tuple(shape), self.storage, tuple(strides), self.offset + offset)

    def moved_to(self, storage: Storage) -> Value:
        return Value(self.dtype, self.shape, storage, self.strides, self.offset)

    def transposed(self, order: Sequence[int]) -> Value:
        steps = self.steps
        return self.view([self.dims[axis] for axis in order], [steps[axis] for axis in order])

    def broadcast(self, shape: Ints) -> Value:
        if shape == self.shape:
            return self
        steps = [0 if self.dims[axis] == 1 else step for axis, step in enumerate(self.steps)]
        return self.view(shape, [0] * (len(shape) - len(steps)) + steps)

    def narrowed(self, axis: int, start: int, size: int) -> Value:
        shape = (*self.dims[:axis], size, *self.dims[axis + 1 :])
        return self.view(shape, self.steps, start * self.steps[axis])

    def reshaped(self, shape: Ints) -> Value | None:
        """A view with another shape, if strides can express one."""
        if shape == self.shape:
            return self
        strides = split_axes(*self.walk, shape)
        return None if strides is None else self.view(shape, strides)

    def as_parameter(self) -> Parameter:
        """An invariant value, as a parameter whose array has exactly its shape."""
        assert isinstance(self.storage, Parameter)
        if self.strides is None:
            return self.storage
        return self.storage.derive(View.of, View(self.dims, self.strides, self.offset))


class ListValue(Value):
    """A tensor list of known length, whose items are the rows of `stack`, or all unset.

    `declared` is the element shape that the list was made with.
    """

    def __init__(
        self, element_dtype: DType, declared: Shape, length: int, stack: Value | None
    ) -> None:
        super().__init__(DType.variant, (), stack.storage if stack else Slot())
        self.value, self.is_invariant = None, False
        self.element_dtype = element_dtype
        self.declared = declared
        self.length = length
        self.stack = stack
        self.was_exported = False

    def holding(self, stack: Value | None) -> ListValue:
        return ListValue(self.element_dtype, self.declared, self.length, stack)


def constant(array: Array, dtype: DType | None = None) -> Value:
    return Value(dtype or DType.from_numpy(array.dtype), array.shape, Constant(array))


def is_known(shape: Shape) -> bool:
    return shape is not None and None not in shape


@lru_cache(maxsize=4096)
def dense_strides(shape: Ints) -> Ints:
    return tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


@lru_cache(maxsize=4096)
def collapse(shape: Ints, strides: Ints) -> tuple[Ints, Ints]:
    sizes: list[int] = []
    steps: list[int] = []
    for size, stride in zip(shape, strides, strict=True):
        if size == 1:
            continue
        if steps and steps[-1] == size * stride:
            sizes[-1], steps[-1] = sizes[-1] * size, stride
        else:
            sizes.append(size)
            steps.append(stride)
    return (tuple(sizes), tuple(steps)) if sizes else ((1,), (1,))


@lru_cache(maxsize=4096)
def split_axes(sizes: Ints, steps: Ints, shape: Ints) -> Ints | None:
    """The strides of `shape`, if it only subdivides the axes of a collapsed walk."""
    runs = list(zip(sizes, steps, strict=True))
    strides = []
    remaining, step = 1, 1
    for size in reversed(shape):
        if remaining == 1 and runs:
            remaining, step = runs.pop()
        if remaining % size:
            return None
        strides.append(step)
        remaining, step = remaining // size, step * size
    return tuple(reversed(strides))
