"""Tensors that stay the same from call to call: constants, weights, and recipes over those."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple, Protocol
from weakref import ref

import numpy as np

from csm.dtypes import Array, DType
from csm.ops.context import Context
from csm.ops.resources import Signal, Variable
from csm.runtime.ir.taping import is_symbolic, made

Ints = tuple[int, ...]
HALVES = DType.float16, DType.bfloat16


class Recipe(Protocol):
    """Hashable data that says how to make an array from others."""

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array: ...


class Parameter:
    """An array that is worked out before a call, and kept until one of its `signals` fires.

    One of no subclass stands in for another, in a template.
    """

    signals: frozenset[Signal] = frozenset()
    recipe_count = 0  # how many it takes to work out
    is_symbolic = False  # it depends on the sizes that are being taped
    _kept: Array | None = None

    def __init__(self) -> None:
        self._derived: dict[object, ref[Derived]] = {}

    def compute(self, context: Context) -> Array:
        raise NotImplementedError

    def peek(self, context: Context) -> Array:
        """The array, for deriving another. It is not kept on that account."""
        return self.compute(context) if self._kept is None else self._kept

    def keep(self, context: Context) -> Array:
        """The array, laid out for native kernels. Call with the resource store's lock held."""
        if self._kept is None:
            array = contiguous(self.compute(context))
            for signal in self.signals:
                signal.watch(self)
            self._kept = array  # last, in case of an interrupt
        return self._kept

    def invalidate(self) -> None:
        self._kept = None

    def derive(self, recipe: Recipe, *others: Parameter) -> Derived:
        """The recipe over this and the others. All the plans that ask share one parameter."""
        if is_symbolic(recipe):
            return Derived(recipe, (self, *others))
        link = self._derived.get(key := (type(recipe), recipe, others))
        if not (derived := link and link()):
            derived = Derived(recipe, (self, *others))
            self._derived[key] = ref(derived, partial(self._derived.pop, key))
        return derived


class Constant(Parameter):
    def __init__(self, array: Array) -> None:
        super().__init__()
        self.array, self.is_symbolic = array, is_symbolic(array)

    def compute(self, context: Context) -> Array:
        return self.array


class Weight(Parameter):
    """The value of a variable that the function does not write."""

    def __init__(self, variable: Variable) -> None:
        super().__init__()
        self.variable, self.signals = variable, frozenset([variable.changed])

    def compute(self, context: Context) -> Array:
        return self.variable.read()

    def peek(self, context: Context) -> Array:
        return self.variable.peek()


class Derived(Parameter):
    def __init__(self, recipe: Recipe, inputs: tuple[Parameter, ...]) -> None:
        super().__init__()
        self.recipe, self.inputs = recipe, inputs
        self.signals = frozenset().union(*[parameter.signals for parameter in inputs])
        self.is_symbolic = is_symbolic(recipe) or any(x.is_symbolic for x in inputs)
        self.recipe_count = 1 + sum(parameter.recipe_count for parameter in inputs)

    def compute(self, context: Context) -> Array:
        return self.recipe.apply(context, self.inputs)


class View(NamedTuple):
    """Picks elements out of an array's row-major order. The offset and strides count elements."""

    shape: Ints
    strides: Ints
    offset: int

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        return self.of(inputs[0].peek(context))

    def of(self, array: Array) -> Array:
        size = array.itemsize
        strides = [stride * size for stride in self.strides]
        memory = contiguous(array).reshape(-1).view(np.uint8)
        return np.ndarray(self.shape, array.dtype, memory, self.offset * size, strides)


class Widened(NamedTuple):
    """The float32 copy of an array of int8, int16 or one of the `HALVES`."""

    dtype: DType

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        return inputs[0].peek(context).astype(np.float32)


class Scaled(NamedTuple):
    """`Widened` weights times scales, which have these strides when they are broadcast."""

    shape: Ints
    strides: Ints

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        weights, scales = [x.peek(context) for x in inputs]
        return weights * View(*self, 0).of(scales)


def for_plan(parameter: Parameter) -> Parameter:
    """Itself, unless each replay of a tape needs its own."""
    if not parameter.is_symbolic:
        return parameter
    if isinstance(parameter, Constant):
        return made(Constant, parameter.array)
    assert isinstance(parameter, Derived)
    first, *others = map(for_plan, parameter.inputs)
    return made(Parameter.derive, first, parameter.recipe, *others)


def contiguous(array: Array) -> Array:
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()
