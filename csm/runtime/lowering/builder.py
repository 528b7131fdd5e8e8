"""A builder that also knows the function that it is building a plan for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.ops.context import Context, Site
from csm.ops.registry import find_op
from csm.ops.resources import Variable
from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import Host, Instruction, NumPy
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.values import ListValue, Slot, Storage, Value, constant
from csm.runtime.passes.target import Target

# Emits a program on some arguments, of which it may overwrite those in some places.
Inline = Callable[[Program, list[Value], Set[int]], list[Value]]


class Settings(NamedTuple):
    """What all the plans of a function have in common."""

    optimize: bool
    target: Target
    precision: str
    memory_limit: int
    folding: Context  # for kernels that run while planning
    weights: dict[Variable, Value]  # the model's, so that what derives from one is shared too
    written: Set[Variable] = frozenset()
    reassigned: Set[Variable] = frozenset()  # written in a way that may hide a new shape


class PlanBuilder(Builder):
    """The plan holds for as long as variables keep their `assumed_shapes`."""

    def __init__(self, settings: Settings, assumed_shapes: dict[Variable, Shape]) -> None:
        super().__init__()
        self.settings = settings
        self.assumed_shapes = dict(assumed_shapes)
        self.reshaped: set[Variable] = set()  # perhaps, by the instructions so far
        self.wide_twins: dict[Storage, Storage] = {}  # of halves: the same numbers in float32
        self.own_bytes = 0  # of the tensors that no other plan shares

    @contextmanager
    def emitting_to(self, block: list[Instruction]) -> Iterator[None]:
        saved, self.instructions = (self.instructions, self.label), block
        try:
            yield
        finally:
            self.instructions, self.label = saved

    def constant(self, array: Array) -> Value:
        self.own_bytes += array.nbytes
        return constant(array)

    def numpy(
        self,
        operation: Operation,
        inputs: list[Value],
        reason: str,
        shapes: Sequence[Shape] = (),
        describes_shape: bool = False,
    ) -> list[Value]:
        pairs = zip(operation.dtypes, shapes or [None] * len(operation.dtypes), strict=True)
        outputs = [Value(dtype, shape, Slot(describes_shape)) for dtype, shape in pairs]
        return self.host(NumPy(self.label, inputs, outputs, reason, operation))

    def host(self, instruction: Host) -> list[Value]:
        instruction.inputs = [self.export(value) for value in instruction.inputs]
        self.instructions.append(instruction)
        return instruction.outputs

    def export(self, value: Value) -> Value:
        """The value in a form that Python code can be given."""
        if not isinstance(value, ListValue):
            return value
        value.was_exported = True
        sizes = -1 if value.declared is None else [-1 if n is None else n for n in value.declared]
        declared, length = (
            constant(np.array(sizes, np.int64)),
            constant(np.array(value.length, np.int32)),
        )
        op = find_op("TensorListFromTensor" if value.stack else "TensorListReserve")
        assert op
        attrs = {"element_dtype": value.element_dtype, "shape_type": DType.int64}
        operation = Operation(Site(self.label), op, attrs, (), (), [DType.variant])
        inputs = [value.stack, declared] if value.stack else [declared, length]
        return self.numpy(operation, inputs, "it hands a list to Python code", [()])[0]
