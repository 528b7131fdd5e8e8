"""What the planner knows of a tensor: its dtype, its shape, and where it will lie."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from csm.dtypes import MAX_DIMENSIONS, Array, DType, Shape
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
        self.size = size_of(shape)
        self.is_native = self.size > 0 and dtype not in _BOXED
        self.is_invariant = isinstance(storage, Parameter)
        self.value = storage.array if type(storage) is Constant and strides is None else None
        self._walk: tuple[Ints, Ints] | None = None

    @property
    def itemsize(self) -> int:
        return self.dtype.numpy.itemsize

    @property
    def byte_offset(self) -> int:
        return self.offset and self.offset * self.itemsize

    @property
    def steps(self) -> Ints:
        """The strides, in elements."""
        return _dense_strides(self.dims) if self.strides is None else self.strides

    @property
    def walk(self) -> tuple[Ints, Ints]:
        """The shortest shape and strides that visit the same elements in the same order."""
        if self.strides is None:
            return (self.size,), (1,)
        if self._walk is None:
            self._walk = _collapse(self.dims, self.strides)
        return self._walk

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
        steps = [0] * (len(shape) - len(self.dims))
        for axis, step in enumerate(self.steps):
            steps.append(0 if self.dims[axis] == 1 else step)
        return self.view(shape, steps)

    def narrowed(self, axis: int, start: int, size: int) -> Value:
        shape = (*self.dims[:axis], size, *self.dims[axis + 1 :])
        return self.view(shape, self.steps, start * self.steps[axis])

    def reshaped(self, shape: Ints) -> Value | None:
        """A view with another shape, if strides can express one."""
        if shape == self.shape:
            return self
        sizes, steps = self.walk
        strides = _split_axes(sizes, steps, shape)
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


def size_of(shape: Shape) -> int:
    """The number of elements, or 0 unless the shape is known and an array can have its rank."""
    if shape is None or len(shape) > MAX_DIMENSIONS:
        return 0
    size = 1
    for extent in shape:
        size *= extent or 0
    return size


def _dense_strides(shape: Ints) -> Ints:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def _collapse(shape: Ints, strides: Ints) -> tuple[Ints, Ints]:
    sizes: list[int] = []
    steps: list[int] = []
    for axis, size in enumerate(shape):
        if size == 1:
            continue
        if steps and steps[-1] == size * strides[axis]:
            sizes[-1], steps[-1] = sizes[-1] * size, strides[axis]
        else:
            sizes.append(size)
            steps.append(strides[axis])
    return (tuple(sizes), tuple(steps)) if sizes else ((1,), (1,))


def _split_axes(sizes: Ints, steps: Ints, shape: Ints) -> list[int] | None:
    """The strides of `shape`, if it only subdivides the axes of a collapsed walk."""
    strides = [0] * len(shape)
    run, remaining, step = len(sizes), 1, 1
    for axis in reversed(range(len(shape))):
        if remaining == 1 and run:
            run -= 1
            remaining, step = sizes[run], steps[run]
        if remaining % shape[axis]:
            return None
        strides[axis] = step
        remaining, step = remaining // shape[axis], step * shape[axis]
    return strides
