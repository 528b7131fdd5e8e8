"""Tensors that stay the same from call to call: constants, weights, and what derives from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from csm.dtypes import Array
from csm.native.core.alignment import is_aligned
from csm.native.core.kernel import Pool
from csm.native.kernels import packing
from csm.ops.resources import Signal, Variable

Ints = tuple[int, ...]


class ShapeChanged(Exception):
    """A variable no longer has the shape that a plan was made for."""


class Parameter:
    """An array that is worked out before a call, and kept until one of its `signals` fires."""

    def __init__(self, signals: frozenset[Signal]) -> None:
        self.signals = signals
        self.steps = 0  # how many functions it takes to work out
        self._kept: Array | None = None
        self._derived: dict[Hashable, Any] = {}  # weak references

    def compute(self) -> Array:
        raise NotImplementedError

    def peek(self) -> Array:
        """The array, for deriving another. It is not kept on that account."""
        return self.compute() if self._kept is None else self._kept

    def keep(self) -> Array:
        """The array, laid out for native kernels. Call with the resource store's lock held."""
        if self._kept is None:
            array = contiguous(self.compute())
            for signal in self.signals:
                signal.watch(self)
            self._kept = array  # last, in case of an interrupt
        return self._kept

    def invalidate(self) -> None:
        self._kept = None

    def derive(
        self, function: Callable[..., Array], recipe: Hashable, *others: Parameter
    ) -> Parameter:
        """`function` of the recipe, this and the others. All plans that ask share one parameter."""
        key = function, recipe, others
        return self._recall(key) or self._note(
            key, Derived(partial(function, recipe), [self, *others])
        )

    def packed(self, panels: Panels) -> Parameter:
        return self.derive(Panels.pack, panels)

    def remade(self, counterpart: Counterpart) -> Parameter:
        """The parameter that is made in the same way from the counterparts of its inputs."""
        return self

    def _recall(self, key: Hashable) -> Parameter | None:
        link = self._derived.get(key)
        return link and link()

    def _note(self, key: Hashable, derived: Parameter) -> Parameter:
        self._derived[key] = ref(derived, partial(self._derived.pop, key))
        return derived


Counterpart = Callable[[Parameter], Parameter]


class Constant(Parameter):
    def __init__(self, array: Array) -> None:
        super().__init__(frozenset())
        self.array = array

    def compute(self) -> Array:
        return self.array


class Derived(Parameter):
    def __init__(self, function: Callable[..., Array], inputs: Sequence[Parameter]) -> None:
        self._function = function
        self._inputs = list(inputs)
        super().__init__(frozenset().union(*[parameter.signals for parameter in self._inputs]))
        self.steps = 1 + sum([parameter.steps for parameter in self._inputs])

    def compute(self) -> Array:
        return self._function(*[parameter.peek() for parameter in self._inputs])

    def remade(self, counterpart: Counterpart) -> Parameter:
        inputs = [counterpart(parameter) for parameter in self._inputs]
        return self if inputs == self._inputs else Derived(self._function, inputs)


class StandIn(Parameter):
    """Takes a weight's place in a template, and notes what is asked of it."""

    def __init__(self, remake: Callable[[Counterpart], Parameter] | None = None) -> None:
        super().__init__(frozenset())
        self._remake = remake

    def derive(
        self, function: Callable[..., Array], recipe: Hashable, *others: Parameter
    ) -> Parameter:
        derived = StandIn(
            lambda counterpart: counterpart(self).derive(
                function, recipe, *map(counterpart, others)
            )
        )
        derived.steps = 1 + sum([parameter.steps for parameter in (self, *others)])
        return derived

    def packed(self, panels: Panels) -> Parameter:
        return StandIn(lambda counterpart: counterpart(self).packed(panels))

    def remade(self, counterpart: Counterpart) -> Parameter:
        assert self._remake, "an input's counterpart is given"
        return self._remake(counterpart)


class Stored(Parameter):
    """The value of a variable that the function does not write, plain or in `panels`."""

    def __init__(self, variable: Variable, shape: Ints, panels: Panels | None = None) -> None:
        super().__init__(frozenset([variable.changed]))
        self._variable = variable
        self._shape = shape
        self._panels = panels

    def compute(self) -> Array:
        self._check_shape()
        return self._variable.packed(self._panels) if self._panels else self._variable.read()

    def peek(self) -> Array:
        self._check_shape()
        return self._variable.peek()

    def packed(self, panels: Panels) -> Parameter:
        if known := self._recall(panels):
            return known
        if not panels.is_lossless(math.prod(self._shape)):
            return self.derive(Panels.pack, panels)
        return self._note(panels, Stored(self._variable, self._shape, panels))

    def _check_shape(self) -> None:
        if self._variable.stored_shape != self._shape:
            raise ShapeChanged


class View(NamedTuple):
    """Picks elements out of an array's row-major order. The offset and strides count elements."""

    shape: Ints
    strides: Ints
    offset: int

    def of(self, array: Array) -> Array:
        size = array.itemsize
        strides = [stride * size for stride in self.strides]
        memory = contiguous(array).reshape(-1).view(np.uint8)
        return np.ndarray(self.shape, array.dtype, memory, self.offset * size, strides)


class Panels(NamedTuple):
    """The layout of a product's right operand, whose `matrices` are [count, depth, columns]."""

    matrices: View
    pool: Pool

    def pack(self, plain: Array) -> Array:
        return packing.pack(self.matrices.of(plain), self.pool)

    def pack_into(self, layouts: dict[Any, Array], plain: Array, may_overwrite: bool) -> None:
        matrices = self.matrices.of(plain)
        fits = len(matrices) == 1 and packing.packed_size(matrices.shape) == plain.size
        if may_overwrite and fits and matrices.flags.c_contiguous and is_aligned(plain):
            # Compiled code handles no signal, so none comes between overwriting and storing.
            layouts[self] = packing.pack_in_place(matrices[0], self.pool)
        else:
            layouts[self] = packing.pack(matrices, self.pool)

    def unpack(self, packed: Array) -> Array:
        plain = np.empty(math.prod(self.matrices.shape), np.float32)
        packing.unpack(packed, self.matrices.of(plain))
        return plain

    def is_lossless(self, size: int) -> bool:
        """Whether the matrices hold each element of a tensor of that size once."""
        expected = 1
        for stride, extent in sorted(zip(self.matrices.strides, self.matrices.shape, strict=True)):
            if extent > 1 and stride != expected:
                return False
            expected *= extent
        return expected == size


def contiguous(array: Array) -> Array:
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()
