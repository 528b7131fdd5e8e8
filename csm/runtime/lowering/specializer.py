"""Go through a program for one set of input shapes, and lower each operation that can be."""

from collections.abc import Set
from typing import Any

from csm.errors import Code, Error, invalid
from csm.graph.inlining import MAX_NODES
from csm.ops.traits import Effect, Role
from csm.runtime.ir.instructions import Segment
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.values import ListValue, Slot, Value, is_known
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.operations import describe_shapes, lower_operation

# A loop is planned again for each guess at its shapes, which nesting multiplies.
_MOST_REPLANS = 1000


class Specializer:
    def __init__(self, builder: PlanBuilder) -> None:
        self._builder = builder
        self._templates: list[Any] = []
        self._planned = self._allowance = 0

    def inline(
        self, program: Program, arguments: list[Value], owned: Set[int] = frozenset()
    ) -> list[Value]:
        """Emit `program`, and give its results. It may overwrite the `owned` arguments."""
        self._spend(program)
        values = program.known | dict(zip(program.arguments, arguments, strict=True))
        writable = {program.arguments[position] for position in owned}
        waiting: list[Operation] = []
        effect_waits = False
        for operation in program.operations:
            inputs = [values[tensor] for tensor in operation.inputs if tensor in values]
            if self._lacks_shapes(operation, inputs) or (
                waiting and _must_keep_its_place(operation, effect_waits)
            ):
                waiting.append(operation)
                effect_waits |= operation.has_effects
                continue
            spent = _last_uses(program, operation, writable) if writable else writable
            outputs = self._lower(operation, inputs, spent)
            if len(outputs) != len(operation.outputs):
                raise invalid(f"{operation.label} gives {len(outputs)} tensors")
            values.update(zip(operation.outputs, outputs, strict=True))
            if spent:
                writable.update(operation.outputs[n] for n in _handed_on(inputs, outputs, spent))
        if waiting:
            self._add_segment(program, waiting, values)
        return [values[tensor] for tensor in program.results]

    def _spend(self, program: Program) -> None:
        self._planned += 1 + len(program.operations)
        self._allowance = self._allowance or min(_MOST_REPLANS * (1 + program.size), 4 * MAX_NODES)
        if self._planned > self._allowance:
            raise Error(Code.RESOURCE_EXHAUSTED, "its loops are nested too deeply to plan")

    def _lacks_shapes(self, operation: Operation, inputs: list[Value]) -> bool:
        if operation.is_heavy and not all(is_known(x.shape) for x in inputs):
            return self._builder.settings.optimize
        return len(inputs) < len(operation.inputs)

    def _lower(self, operation: Operation, inputs: list[Value], spent: Set[int]) -> list[Value]:
        builder = self._builder
        if not operation.bodies:
            return lower_operation(builder, operation, inputs, 0 in spent)
        builder.label = operation.label
        if operation.op.role is Role.CALL:
            from csm.runtime.lowering.templates import lower_repeat  # few models need either

            return lower_repeat(builder, self.inline, operation, inputs, self._templates)
        from csm.runtime.lowering.control_flow import lower_branches, lower_loop

        if operation.op.role is Role.WHILE:
            return lower_loop(builder, self.inline, operation, inputs, spent)
        return lower_branches(builder, self.inline, operation, inputs)

    def _add_segment(
        self, program: Program, operations: list[Operation], values: dict[int, Value]
    ) -> None:
        """One step for all that had to wait until more shapes were known."""
        read = {x: values[x] for operation in operations for x in operation.inputs if x in values}
        known = {tensor: value for tensor, value in read.items() if value.is_invariant}
        arguments = [tensor for tensor in read if tensor not in known]
        results = [tensor for tensor in dict.fromkeys(program.results) if tensor not in values]
        rest = Program(arguments, operations, results, program.dtypes, known)
        inputs = [read[tensor] for tensor in arguments]
        outputs = [Value(program.dtypes[tensor], None, Slot()) for tensor in results]
        by_value = [index for index, x in enumerate(inputs) if describe_shapes([x])]
        self._builder.label, reason = "", f"the shapes at {operations[0].label} depend on data"
        self._builder.host(Segment("", inputs, outputs, reason, rest, by_value))
        values.update(zip(results, outputs, strict=True))


def _last_uses(program: Program, operation: Operation, writable: set[int]) -> set[int]:
    """The places of the inputs that it may overwrite, and give back in the same places."""
    inputs = operation.inputs if operation.op.role is Role.WHILE else operation.inputs[:1]
    return {n for n, x in enumerate(inputs) if x in writable and program.use_counts[x] == 1}


def _handed_on(inputs: list[Value], outputs: list[Value], spent: Set[int]) -> list[int]:
    """The places of the outputs that took over an input, and so may be overwritten in turn."""
    if len(outputs) == 1 and outputs[0] is inputs[0] and 0 in spent:
        return [0]
    return [n for n, x in enumerate(outputs) if n in spent and isinstance(x, ListValue)]


def _must_keep_its_place(operation: Operation, effect_waits: bool) -> bool:
    """Whether it may not overtake the operations that wait, whatever they are."""
    return operation.has_effects or (effect_waits and operation.op.effect is not Effect.NONE)
