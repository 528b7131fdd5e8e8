"""The table of lowering rules.

A rule gives the op's outputs, having emitted whatever computes them, or raises `NotNative` with the
reason. Any other exception is a bug. An ordinary rule is asked only when every input and output
`is_native` and the op's shape rule has accepted the inputs. An early rule is asked before anything
else, and checks all that it needs. An ordinary rule that refuses float16 or bfloat16 is asked again
in float32, unless it is a view, and so is an early rule that `computes`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from csm.dtypes import Array, Shape
from csm.errors import Error
from csm.proto.attrs import Attrs
from csm.runtime.ir.builder import NotNative, require
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.program import Operation
from csm.runtime.ir.record import Record, replace
from csm.runtime.ir.values import Value, size_of
from csm.runtime.lowering.builder import PlanBuilder

# What an op's kernel or shape rule raises for inputs that it refuses.
REFUSALS = (Error, ValueError, IndexError, OverflowError, MemoryError)


class Call(Record):
    """With `may_overwrite`, nothing else will look at the first input again."""

    builder: PlanBuilder
    operation: Operation
    inputs: list[Value]
    shapes: list[Shape]
    may_overwrite: bool = False

    @property
    def name(self) -> str:
        return self.operation.op.name

    @property
    def attrs(self) -> Attrs:
        return self.operation.attrs

    @property
    def shape(self) -> Ints:
        """Of the first output."""
        return self.shapes[0]  # type: ignore[return-value]

    def checked(self, count: int) -> Call:
        """For an early rule: with the shapes, having checked that the first inputs are native."""
        require_native(*self.inputs[:count])
        with left_to_kernel():
            shapes = self.operation.infer_shapes(self.inputs)
        require(size_of(shapes[0]), "its result is empty, or has a shape that depends on data")
        return replace(self, shapes=shapes)

    def constant(self, position: int) -> Array:
        if (value := self.inputs[position].value) is None:
            raise NotNative(f"its input {position % len(self.inputs)} is not a constant")
        return value

    def floats(self, count: int) -> list[Value]:
        """The first inputs, which must all be float32, or all float64."""
        for value in self.inputs[:count]:
            if value.dtype is not self.builder.real:
                raise NotNative(f"its native kernel is for floats, not {value.dtype}")
        return self.inputs[:count]


@contextmanager
def left_to_kernel() -> Iterator[None]:
    """Around the op's own checks. Its kernel will report their error, if the call gets that far."""
    try:
        yield
    except REFUSALS:
        raise NotNative("it refuses its inputs") from None


def require_native(*inputs: Value) -> None:
    for x in inputs:
        if not x.is_native:
            require(x.shape is not None and None not in x.shape, "an input's shape depends on data")
            raise NotNative(f"an input holds {x.dtype}" if x.size else "an input is empty")


Rule = Callable[[Call], Value | list[Value]]
SomeRule = TypeVar("SomeRule", bound=Rule)


class Rules:
    early: Rule | None = None
    ordinary: Rule | None = None
    early_computes = False
    is_view = False  # it only changes how a tensor is looked at, and so needs no copy of a weight


TABLE: dict[str, Rules] = {}


def lowers(
    *ops: str, early: bool = False, view: bool = False, computes: bool = False
) -> Callable[[SomeRule], SomeRule]:
    def register(rule: SomeRule) -> SomeRule:
        for rules in [TABLE.setdefault(op, Rules()) for op in ops]:
            if early:
                rules.early, rules.early_computes = rule, computes
            else:
                rules.ordinary, rules.is_view = rule, view
        return rule

    return register
