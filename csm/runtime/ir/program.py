"""A function as a straight list of checked operations, made once whatever the input shapes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from csm.dtypes import DType, Shape
from csm.ops.context import Site
from csm.ops.functions import Function
from csm.ops.registry import BoundKernel, Op
from csm.ops.traits import Cost, Effect
from csm.process.forking import cached_property
from csm.proto.attrs import Attrs
from csm.runtime.ir.record import Record
from csm.runtime.ir.values import Value

_HEAVY = Cost.PRODUCT, Cost.CONVOLUTION
_HARMLESS = Effect.NONE, Effect.READS
_WRITING = Effect.UPDATES, Effect.ASSIGNS, Effect.WRITES


class Operation(Record):
    """One node. Its `inputs` and `outputs` are the program's tensor numbers.

    Control flow has `bodies`: the branches, or a loop's condition and body.
    """

    site: Site
    op: Op
    attrs: Attrs
    inputs: Sequence[int]
    outputs: Sequence[int]
    dtypes: Sequence[DType]
    bodies: Sequence[Program] = ()
    precision: str = "float32"  # to which a product or convolution may narrow its inputs

    def __init__(self, *fields: Any) -> None:
        super().__init__(*fields)
        self.label = f"{self.op.name} node {self.site.name!r}"
        # Worth cutting a plan for, so that it runs natively once its shapes are known.
        self.is_heavy: bool = self.op.cost in _HEAVY
        self.has_effects: bool = self.op.effect not in _HARMLESS
        self.writes_state: bool = self.op.effect in _WRITING
        self.iterates: bool = self.op.effect is Effect.ITERATES
        if self.bodies:
            inner = [operation for body in self.bodies for operation in body.operations]
            self.is_heavy = any(operation.is_heavy for operation in inner)
            self.has_effects = any(operation.has_effects for operation in inner)
            self.writes_state = any(operation.writes_state for operation in inner)
            self.iterates = any(operation.iterates for operation in inner)

    @property
    def callees(self) -> list[Program]:
        """The functions that its kernel calls."""
        return [self.attrs[name].program for name in self.op.calls]

    @cached_property
    def signature(self) -> Hashable:
        """Equal for pure operations that do the same to their inputs."""
        try:
            return (
                (self.op, self.precision, frozenset(self.attrs.items()))
                if self.op.is_pure
                else id(self)
            )
        except TypeError:  # an attribute holds a tensor
            return id(self)

    def infer_shapes(self, inputs: list[Value]) -> list[Shape]:
        shapes = self._shape_rule(*inputs)
        return shapes if isinstance(shapes, list) else [shapes]

    @cached_property
    def _shape_rule(self) -> Callable[..., Shape | list[Shape]]:
        return self.op.bind_shape_rule(self.attrs)

    @cached_property
    def kernel(self) -> BoundKernel:
        return self.op.bind(self.attrs, self.site)

    @cached_property
    def fast_kernel(self) -> BoundKernel:
        return self.op.bind_fast(self.attrs, self.site)


class Program(Record):
    """`known` holds the tensors that need no operation: constants, handles and weights."""

    arguments: Sequence[int]
    operations: Sequence[Operation]
    results: Sequence[int]
    dtypes: Sequence[DType]
    known: dict[int, Value]

    @cached_property
    def has_effects(self) -> bool:
        return any(operation.has_effects for operation in self.operations)

    @cached_property
    def iterates(self) -> bool:
        return any(operation.iterates for operation in self.operations)

    @cached_property
    def may_write_state(self) -> bool:
        """Itself, or through a function that one of its kernels calls."""
        return any(
            x.writes_state or any(part.may_write_state for part in (*x.bodies, *x.callees))
            for x in self.operations
        )

    @cached_property
    def size(self) -> int:
        """How many operations it has, with a body counted at each place that runs it."""
        nested = [body.size for operation in self.operations for body in operation.bodies]
        return len(self.operations) + sum(nested)

    @cached_property
    def use_counts(self) -> Counter[int]:
        reads = [tensor for operation in self.operations for tensor in operation.inputs]
        return Counter([*reads, *self.results])

    def passes_through(self, index: int) -> bool:
        """Whether a loop's body hands this variable on unchanged."""
        return self.results[index] == self.arguments[index]


class Callee(Function):
    """A program in the place of an attribute that named it."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.takes = tuple(program.dtypes[tensor] for tensor in program.arguments)
        self.gives = tuple(program.dtypes[tensor] for tensor in program.results)
