"""The table of lowering rules.

A rule gives the op's outputs, having emitted whatever computes them, or raises `NotNative`. An
ordinary rule is asked only when every input and output `is_native` and the op's shape rule has
accepted the inputs. An early rule is asked before anything else, and checks all that it needs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from csm.dtypes import Array, DType, Shape
from csm.runtime.builder import Builder, NotNative, require
from csm.runtime.parameters import Ints
from csm.runtime.program import Operation
from csm.runtime.values import Value


class Call:
    """With `may_overwrite`, nothing else will look at the first input again."""

    def __init__(
        self,
        builder: Builder,
        operation: Operation,
        inputs: list[Value],
        shapes: list[Shape],
        may_overwrite: bool = False,
    ) -> None:
        self.builder = builder
        self.operation = operation
        self.name = operation.op_name
        self.attrs = operation.attrs
        self.inputs = inputs
        self.shapes = shapes
        self.may_overwrite = may_overwrite

    @property
    def shape(self) -> Ints:
        """Of the first output."""
        return self.shapes[0]  # type: ignore[return-value]

    def checked(self, count: int) -> Call:
        """For an early rule: with the shapes, having checked that the first inputs are native."""
        require(all(value.is_native for value in self.inputs[:count]))
        shapes = self.operation.infer_shapes(self.inputs)
        require(shapes[0] is not None and all(shapes[0]))
        return Call(self.builder, self.operation, self.inputs, shapes, self.may_overwrite)

    def constant(self, position: int) -> Array:
        value = self.inputs[position].value
        if value is None:
            raise NotNative
        return value

    def floats(self, count: int) -> list[Value]:
        """The first inputs, which must be float32."""
        values = self.inputs[:count]
        require(False not in [value.dtype is DType.float32 for value in values])
        return values


Rule = Callable[[Call], Value | list[Value]]
SomeRule = TypeVar("SomeRule", bound=Rule)


class Lowering:
    def __init__(self) -> None:
        self.early: Rule | None = None
        self.ordinary: Rule | None = None
        # It only changes how a tensor is looked at, and so needs no copy of a weight.
        self.is_view = False
        self.has_rule = False


TABLE: dict[str, Lowering] = {}


def lowers(*ops: str, early: bool = False, view: bool = False) -> Callable[[SomeRule], SomeRule]:
    def register(rule: SomeRule) -> SomeRule:
        for op in ops:
            entry = TABLE.setdefault(op, Lowering())
            entry.has_rule = True
            if early:
                entry.early = rule
            else:
                entry.ordinary, entry.is_view = rule, view
        return rule

    return register
