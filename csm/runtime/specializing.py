"""Specialise a program for its inputs' shapes: fold what is known, and lower the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence, Set
from functools import partial
from typing import Any

from csm.dtypes import MAX_DIMENSIONS, Array, DType, Shape, check_rank, format_shape, nominal_size
from csm.errors import Code, Error, from_exception, invalid
from csm.graph.inlining import BYTES_PER_NODE, MAX_NODES
from csm.ops.context import Context
from csm.process.limits import poll
from csm.proto.attrs import Attrs
from csm.runtime.builder import BYTES_PER_STEP, Builder, NotNative
from csm.runtime.instructions import Host, HostFunction
from csm.runtime.lowering import lowering_of
from csm.runtime.lowering.rules import Call, Lowering, Rule
from csm.runtime.parameters import Derived, Ints
from csm.runtime.program import CALL, OBSERVERS, Operation, Program
from csm.runtime.values import ListValue, Slot, Value, constant, is_known, size_of
from csm.runtime.weights import note_assignment

# A result up to this many elements is worth keeping, however small its inputs.
_SMALL = 16384
# A loop is planned again for each guess at its shapes, which nesting multiplies.
_MOST_REPLANS = 1000
_SHAPE_READERS = frozenset({"Shape", "ShapeN", "Size", "Rank"})
_ON_SHAPES = frozenset({"StridedSlice", "GatherV2", "Prod", "Pack", "ConcatV2", "Cast"})
# What a kernel, a shape rule or a lowering rule raises for inputs that it refuses.
_REFUSALS = (NotNative, Error, ValueError, IndexError, OverflowError, MemoryError)

# Makes the step that runs a program for the shapes that it is given. The second argument is the
# positions of those inputs whose values are to be specialised on too.
SegmentFactory = Callable[[Program, Sequence[int]], HostFunction]
_Values = dict[int, Value]
# By op and inputs, the attributes and outputs of what a program has emitted so far.
_Emitted = dict[Hashable, tuple[Attrs, list[Value]]]


class Specializer:
    def __init__(self, builder: Builder, segment: SegmentFactory) -> None:
        self.builder = builder
        self._segment = segment
        self._memory_limit = builder.settings.memory_limit
        self._optimizes = builder.settings.optimize
        self._templates: dict[Hashable, Any] = {}
        # Invariant values that follow from the input shapes, so that no other plan can share them.
        self._of_this_plan: set[Value] = set()
        self._planned = self._allowance = 0

    def inline(
        self, program: Program, arguments: list[Value], owned: Set[int] = frozenset()
    ) -> list[Value]:
        """Emit `program`, and give its results. It may overwrite the `owned` arguments."""
        self._spend(program)
        values: dict[int, Value] = program.known.copy()
        values.update(zip(program.arguments, arguments, strict=True))
        writable = {program.arguments[position] for position in owned}
        operation: Operation
        emitted: _Emitted = {}
        postponed: list[Operation] = []
        effect_is_postponed = False
        for operation in program.operations:
            inputs = [values[tensor] for tensor in operation.inputs if tensor in values]
            if self._optimizes and (memo := operation.memo) and memo[0] == inputs:
                _note(values, operation, memo[1])
                continue
            if self._optimizes and (
                len(inputs) < len(operation.inputs)
                or (postponed and _must_keep_its_place(operation, effect_is_postponed))
                or (operation.is_heavy and False in [is_known(x.shape) for x in inputs])
            ):
                postponed.append(operation)
                effect_is_postponed = effect_is_postponed or operation.has_effects
                continue
            spent = _last_uses(program, operation, writable) if writable else frozenset()
            outputs = self._emit(operation, inputs, spent, emitted)
            for place in spent:
                if place < len(outputs) and isinstance(outputs[place], ListValue):
                    writable.add(operation.outputs[place])
            _note(values, operation, outputs)
        if postponed:
            self._emit_segment(program, postponed, values)
        return [values[tensor] for tensor in program.results]

    def _spend(self, program: Program) -> None:
        self._planned += 1 + len(program.operations)
        self._allowance = self._allowance or min(_MOST_REPLANS * (1 + program.size), 4 * MAX_NODES)
        if self._planned > self._allowance:
            raise Error(Code.RESOURCE_EXHAUSTED, "its loops are nested too deeply to plan")

    def _emit(
        self, operation: Operation, inputs: list[Value], spent: Set[int], emitted: _Emitted
    ) -> list[Value]:
        builder = self.builder
        builder.label = operation.label
        poll(len(builder.instructions) * BYTES_PER_NODE)
        if operation.bodies:
            return self._emit_bodies(operation, inputs, spent)
        if not self._optimizes:
            outputs = builder.host(operation.kernel, inputs, operation.dtypes, _unknown(operation))
            return self._described([operation], outputs)
        if operation.op_name == "AssignVariableOp":
            note_assignment(builder, *inputs)
        if (twin := emitted.get(key := (operation.op, *inputs))) and twin[0] == operation.attrs:
            return self._remembered(operation, inputs, twin[1])
        lowering: Lowering = lowering_of(operation.op_name)
        outputs = self._optimize(operation, lowering, inputs, 0 in spent)
        if _can_be_shared(operation, lowering, outputs):
            emitted[key] = operation.attrs, outputs
        return self._remembered(operation, inputs, outputs)

    def _emit_bodies(
        self, operation: Operation, inputs: list[Value], spent: Set[int]
    ) -> list[Value]:
        if operation.op_name == CALL:
            from csm.runtime.templates import emit_repeat

            return emit_repeat(self.builder, self.inline, operation, inputs, self._templates)
        from csm.runtime import control_flow

        return control_flow.emit(self.builder, self.inline, operation, inputs, spent)

    def _remembered(
        self, operation: Operation, inputs: list[Value], outputs: list[Value]
    ) -> list[Value]:
        """Invariant outputs are kept for later plans, unless they are particular to this one."""
        if outputs and outputs[0].is_invariant and operation.is_pure:
            if False in [x.is_invariant and x not in self._of_this_plan for x in inputs]:
                own = [x for x in outputs if x not in inputs]
                self._of_this_plan.update(own)
                self.builder.own_bytes += sum([x.size * x.itemsize for x in own if not x.strides])
            elif False not in [x.is_invariant for x in outputs]:
                operation.memo = inputs, outputs
        return outputs

    def _optimize(
        self, operation: Operation, lowering: Lowering, inputs: list[Value], overwrite: bool
    ) -> list[Value]:
        builder = self.builder
        if _is_shape_arithmetic(operation, inputs) and (
            folded := self._fold(operation, inputs, [])
        ):
            return folded
        if lowering.early:
            call = Call(builder, operation, inputs, [], overwrite)
            if (outputs := self._lower(lowering.early, call)) is not None:
                return outputs
        try:
            shapes = operation.infer_shapes(inputs)
        except _REFUSALS:
            # The kernel will say so, if the call ever gets here.
            outputs = builder.host(operation.kernel, inputs, operation.dtypes, _unknown(operation))
            return self._described([operation], outputs)
        if operation.is_pure and (
            refusal := _refusal(operation, inputs, shapes, self._memory_limit)
        ):
            return builder.host(refusal, inputs, operation.dtypes, _unknown(operation))
        if operation.is_pure and False not in [x.is_invariant for x in inputs]:
            if False not in [x.value is not None for x in inputs]:
                if folded := self._fold(operation, inputs, shapes):
                    return folded
            elif not lowering.is_view and self._is_derivable(inputs, shapes):
                return self._derive(operation, inputs, shapes)
        return self._run(operation, lowering.ordinary, inputs, shapes)

    def _run(
        self, operation: Operation, rule: Rule | None, inputs: list[Value], shapes: list[Shape]
    ) -> list[Value]:
        describes_shape = operation.op_name in _SHAPE_READERS or _only_describe_shapes(inputs)
        if rule and not describes_shape and False not in [x.is_native for x in inputs]:
            call = Call(self.builder, operation, inputs, shapes)
            if _suit_native_kernels(shapes) and (outputs := self._lower(rule, call)) is not None:
                return outputs
        describes_shape = describes_shape and operation.is_pure
        outputs = self.builder.host(
            operation.quick_kernel, inputs, operation.dtypes, shapes, describes_shape
        )
        return self._described([operation], outputs)

    def _described(self, operations: list[Operation], outputs: list[Value]) -> list[Value]:
        """Say of the latest step, which runs these, what it does with its inputs and the state."""
        step = self.builder.instructions[-1]
        assert isinstance(step, Host)
        step.writes_state = any(operation.writes_state for operation in operations)
        step.borrows = not any(operation.has_effects for operation in operations) and all(
            x.dtype is not DType.variant for x in outputs
        )
        return outputs

    def _lower(self, rule: Rule, call: Call) -> list[Value] | None:
        mark = len(self.builder.instructions)
        try:
            outputs = rule(call)
        except _REFUSALS:
            del self.builder.instructions[mark:]
            return None
        return outputs if isinstance(outputs, list) else [outputs]

    def _fold(
        self, operation: Operation, inputs: list[Value], shapes: list[Shape]
    ) -> list[Value] | None:
        if False in [self._is_modest(shape, inputs) for shape in shapes if is_known(shape)]:
            return None
        arrays = [x.value for x in inputs if x.value is not None]
        try:
            results = operation.quick_kernel(self.builder.settings.context, arrays)
        except _REFUSALS:
            return None
        # Native kernels go by the declared dtypes, which a kernel need not have heeded.
        if [x.dtype for x in results] != [dtype.numpy for dtype in operation.dtypes]:
            return None
        return [constant(results[port], dtype) for port, dtype in enumerate(operation.dtypes)]

    def _is_derivable(self, inputs: list[Value], shapes: list[Shape]) -> bool:
        return all(x.is_derivable for x in inputs) and all(
            is_known(shape) and self._is_modest(shape, inputs) for shape in shapes
        )

    def _is_modest(self, shape: Shape, inputs: list[Value]) -> bool:
        """Whether a result is small, or is shared by all plans and about its inputs' size."""
        size = math.prod(shape)  # type: ignore[arg-type]
        is_shared = self._of_this_plan.isdisjoint(inputs)
        return size <= _SMALL or (is_shared and size <= sum(x.size for x in inputs))

    def _derive(
        self, operation: Operation, inputs: list[Value], shapes: list[Shape]
    ) -> list[Value]:
        sources = [x.as_parameter() for x in inputs]
        context = self.builder.settings.context
        # The operation's memo will hold the outputs, and a cycle would keep the weights alive.
        twin = Operation(operation.name, operation.op, operation.attrs, (), (), operation.dtypes)
        return [
            Value(dtype, shape, Derived(partial(_output, twin, context, port, shape), sources))
            for port, (dtype, shape) in enumerate(zip(operation.dtypes, shapes, strict=True))
        ]

    def _emit_segment(
        self, program: Program, operations: list[Operation], values: dict[int, Value]
    ) -> None:
        """One step for all that had to wait until more shapes were known."""
        read = {x: values[x] for operation in operations for x in operation.inputs if x in values}
        known = {tensor: value for tensor, value in read.items() if value.is_invariant}
        arguments = [tensor for tensor in read if tensor not in known]
        results = [tensor for tensor in dict.fromkeys(program.results) if tensor not in values]
        segment = Program(arguments, operations, results, program.dtypes, known)
        inputs = [read[tensor] for tensor in arguments]
        by_value = [index for index, x in enumerate(inputs) if _only_describe_shapes([x])]
        dtypes = [program.dtypes[tensor] for tensor in results]
        self.builder.label = ""
        step = self._segment(segment, by_value)
        outputs = self.builder.host(step, inputs, dtypes, [None] * len(dtypes))
        self.builder.own_bytes += BYTES_PER_STEP * len(operations)
        values.update(zip(results, self._described(operations, outputs), strict=True))


def _last_uses(program: Program, operation: Operation, writable: set[int]) -> Set[int]:
    """The places of the inputs that it may overwrite, and give back in the same places."""
    inputs = operation.inputs if operation.is_loop else operation.inputs[:1]
    return {n for n, x in enumerate(inputs) if x in writable and program.use_counts[x] == 1}


def _note(values: _Values, operation: Operation, outputs: list[Value]) -> None:
    if len(outputs) != len(operation.outputs):
        raise invalid(f"{operation.label} gives {len(outputs)} tensors")
    for port, tensor in enumerate(operation.outputs):
        values[tensor] = outputs[port]


def _suit_native_kernels(shapes: list[Shape]) -> bool:
    """A split may have empty parts."""
    return False not in [is_known(x) for x in shapes] and True in [size_of(x) > 0 for x in shapes]


def _can_be_shared(operation: Operation, lowering: Lowering, outputs: list[Value]) -> bool:
    """Whether a twin may take its results. A list, unlike a tensor, may be changed in place."""
    is_plain = lowering.has_rule or operation.op_name in _ON_SHAPES
    return is_plain and operation.is_pure and ListValue not in [type(x) for x in outputs]


def _is_shape_arithmetic(operation: Operation, inputs: list[Value]) -> bool:
    """Whether its result is so small a constant that it is not worth asking how small."""
    return operation.op_name in _ON_SHAPES and False not in [
        x.value is not None and x.size <= MAX_DIMENSIONS for x in inputs
    ]


def _must_keep_its_place(operation: Operation, effect_is_postponed: bool) -> bool:
    """Whether it may not overtake the postponed operations, whatever they are."""
    if operation.has_effects:
        return True
    return effect_is_postponed and (operation.op_name in OBSERVERS or bool(operation.bodies))


def _unknown(operation: Operation) -> list[Shape]:
    return [None] * len(operation.dtypes)


def _refusal(
    operation: Operation, inputs: list[Value], shapes: list[Shape], limit: int
) -> HostFunction | None:
    """The step that fails for a result too large to exist. As a view, it would cost only time."""
    for port, dtype in enumerate(operation.dtypes[: len(shapes)]):
        size = size_of(shapes[port]) or _size_if_known(shapes[port])
        if size * dtype.numpy.itemsize > limit and size > _largest_size(inputs):
            return partial(_refuse, shapes[port], dtype)  # type: ignore[arg-type]
    return None


def _largest_size(values: list[Value]) -> int:
    return max([nominal_size(x.dims) for x in values if is_known(x.shape)], default=0)


def _size_if_known(shape: Shape) -> float:
    if shape is None or None in shape:
        return 0
    return nominal_size(shape) if len(shape) <= MAX_DIMENSIONS else math.inf  # type: ignore[arg-type]


def _refuse(shape: Ints, dtype: DType, *_: object) -> list[Array]:
    check_rank(len(shape))
    problem = f"its result, {dtype}{format_shape(shape)}, would pass the memory limit"
    raise Error(Code.RESOURCE_EXHAUSTED, problem)


def _only_describe_shapes(inputs: list[Value]) -> bool:
    """Whether these are integers worked out from shapes, and not from data."""
    verdicts = [_describes_shape(x) for x in inputs if x.value is None]
    return True in verdicts and False not in verdicts


def _describes_shape(x: Value) -> bool:
    is_measured = type(x.storage) is Slot and x.storage.describes_shape
    return is_measured and x.dtype in (DType.int32, DType.int64)


def _output(
    operation: Operation, context: Context, port: int, shape: Shape, *inputs: Array
) -> Array:
    try:
        output = operation.quick_kernel(context, inputs)[port]
    except _REFUSALS as cause:
        raise from_exception(cause).within(operation.label) from None
    if (output.shape, output.dtype) != (shape, operation.dtypes[port].numpy):
        raise Error(Code.INTERNAL, f"{operation.label} gives another tensor than was planned")
    return output
