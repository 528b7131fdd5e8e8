"""What the planner knows of a tensor: its dtype, its shape, and where it will lie."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from csm.dtypes import MAX_DIMENSIONS, Array, DType, Shape
from csm.runtime.ir.parameters import Constant, Ints, Parameter, View

_BOXED = frozenset({DType.string, DType.resource, DType.variant})
# A parameter is worked out by recursion, and a shared input once for each of its uses.
_MOST_RECIPES = 64
# A constant of up to this many elements may decide a shape or a fusion.
_SMALL = 16


class Buffer:
    """A stretch of the call's arena. It is `pinned` if it is written again, or in parts."""

    def __init__(self, nbytes: int, pinned: bool = False) -> None:
        self.nbytes, self.pinned = nbytes, pinned


class Slot:
    """Holds an array that the caller passed in or that a NumPy kernel returned."""

    def __init__(self, describes_shape: bool = False) -> None:
        self.describes_shape = describes_shape


Storage = Buffer | Slot | Parameter


class Value:
    """A tensor in `storage`: the whole of it or, given `strides`, a view. Never changed.

    It `is_native` if native kernels can address it: numbers, of a known shape, and not empty. It
    `is_invariant` if it lies in a parameter, and has a `value` if it is the whole of a constant.
    """

    def __init__(
        self,
        dtype: DType,
        shape: Shape,
        storage: Storage,
        strides: Ints | None = None,
        offset: int = 0,
    ) -> None:
        self.dtype, self.shape, self.storage = dtype, shape, storage
        self.dims: Ints = shape  # type: ignore[assignment]  # for code that has checked the shape
        self.offset, self.size = offset, size_of(shape)
        self.is_view = strides is not None
        self.is_native = self.size > 0 and dtype not in _BOXED
        self.is_invariant = isinstance(storage, Parameter)
        self.value = storage.array if type(storage) is Constant and strides is None else None
        self._strides = strides
        self._walk: tuple[Ints, Ints] | None = None

    @property
    def itemsize(self) -> int:
        return self.dtype.numpy.itemsize

    @property
    def byte_offset(self) -> int:
        return self.offset and self.offset * self.itemsize

    @property
    def strides(self) -> Ints:
        """In elements."""
        return _dense_strides(self.dims) if self._strides is None else self._strides

    @property
    def walk(self) -> tuple[Ints, Ints]:
        """The shortest shape and strides that visit the same elements in the same order."""
        if self._strides is None:
            return (self.size,), (1,)
        if self._walk is None:
            self._walk = _collapse(self.dims, self._strides)
        return self._walk

    @property
    def distinct_size(self) -> int:
        """Its size, less what it only repeats by broadcasting."""
        return math.prod([n for n, step in zip(*self.walk, strict=True) if step])

    @property
    def layout(self) -> tuple[Shape, Ints | None, int]:
        return self.shape, self._strides, self.offset

    @property
    def is_dense(self) -> bool:
        return not self.is_view or self.walk[1] == (1,)

    @property
    def is_pinned(self) -> bool:
        return type(self.storage) is Buffer and self.storage.pinned

    @property
    def is_derivable(self) -> bool:
        """Whether another parameter may be derived from it."""
        return isinstance(self.storage, Parameter) and self.storage.recipe_count < _MOST_RECIPES

    @property
    def constant_key(self) -> Hashable:
        """Equal for equal small constants, and None for anything else."""
        if self.value is None or self.size > _SMALL or self.dtype in _BOXED:
            return None
        return self.dtype, self.shape, self.value.tobytes()

    @property
    def number(self) -> float | None:
        """The one constant that all its elements are, unless that is NaN."""
        is_scalar = type(storage := self.storage) is Constant and storage.array.size == 1
        number = float(storage.array.item()) if is_scalar else math.nan  # type: ignore[union-attr]
        return None if math.isnan(number) else number

    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Value:
        return Value(self.dtype, tuple(shape), self.storage, tuple(strides), self.offset + offset)

    def moved_to(self, storage: Storage, dtype: DType | None = None) -> Value:
        return Value(dtype or self.dtype, self.shape, storage, self._strides, self.offset)

    def transposed(self, order: Sequence[int]) -> Value:
        strides = self.strides
        return self.view([self.dims[axis] for axis in order], [strides[axis] for axis in order])

    def has_shape(self, shape: Ints) -> bool:
        """Ranks go first: to compare the sizes of unrelated axes would narrow a tape."""
        return len(shape) == len(self.dims) and shape == self.shape

    def broadcast(self, shape: Ints) -> Value:
        if self.has_shape(shape):
            return self
        if self.size == 1:
            return self.view(shape, (0,) * len(shape))
        own = [0 if size == 1 else step for size, step in zip(self.dims, self.strides, strict=True)]
        return self.view(shape, [0] * (len(shape) - len(own)) + own)

    def unbroadcast(self) -> Value:
        """With a size of 1 along each axis that only repeats."""
        axes = zip(self.dims, self.strides, strict=True)
        return self.view([n if step else 1 for n, step in axes], self.strides)

    def narrowed(self, axis: int, start: int, size: int) -> Value:
        shape = (*self.dims[:axis], size, *self.dims[axis + 1 :])
        return self.view(shape, self.strides, start * self.strides[axis])

    def reshaped(self, shape: Ints) -> Value | None:
        """A view with another shape, if strides can express one."""
        if self.has_shape(shape):
            return self
        strides = _split_axes(*self.walk, shape)
        return None if strides is None else self.view(shape, strides)

    def as_parameter(self) -> Parameter:
        """An invariant value, as a parameter whose array has exactly its shape."""
        assert isinstance(self.storage, Parameter)
        if not self.is_view:
            return self.storage
        return self.storage.derive(View(self.dims, self.strides, self.offset))


class ListValue(Value):
    """A tensor list of known length, whose items are the rows of `stack`, or all unset.

    `declared` is the element shape that the list was made with.
    """

    def __init__(
        self, element_dtype: DType, declared: Shape, length: int, stack: Value | None
    ) -> None:
        super().__init__(DType.variant, (), stack.storage if stack else Slot())
        self.value, self.is_invariant = None, False
        self.element_dtype, self.declared = element_dtype, declared
        self.length, self.stack = length, stack
        self.was_exported = False

    def holding(self, stack: Value | None) -> ListValue:
        return ListValue(self.element_dtype, self.declared, self.length, stack)


def constant(array: Array, dtype: DType | None = None) -> Value:
    return Value(dtype or DType.from_numpy(array.dtype), array.shape, Constant(array))


def is_known(shape: Shape) -> bool:
    return shape is not None and None not in shape


def size_of(shape: Shape) -> int:
    """The number of elements, or 0 unless the shape is known and an array can have its rank."""
    if shape is None or None in shape or len(shape) > MAX_DIMENSIONS:
        return 0
    return math.prod(shape)  # type: ignore[arg-type]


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
