"""What one operation becomes: a constant, a parameter, native instructions, or a NumPy step."""

from collections.abc import Sequence
from functools import partial

from csm.dtypes import DType, Shape
from csm.errors import Code, Error
from csm.graph.inlining import BYTES_PER_NODE
from csm.ops.traits import Cost, Effect
from csm.process.limits import poll
from csm.runtime.analysis.effects import variable_behind
from csm.runtime.ir.builder import NotNative
from csm.runtime.ir.instructions import Convolution, MatMul
from csm.runtime.ir.parameters import HALVES
from csm.runtime.ir.program import Operation
from csm.runtime.ir.values import Slot, Value, is_known, size_of
from csm.runtime.lowering import folding
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.rules import rules_for
from csm.runtime.lowering.rules.table import REFUSALS, Call, Rule, require_native
from csm.runtime.lowering.sizes import refusal


def lower_operation(
    builder: PlanBuilder,
    operation: Operation,
    inputs: list[Value],
    may_overwrite: bool = False,
    is_shared: bool = False,
) -> list[Value]:
    """Its outputs. It `is_shared` if every plan of the function will have them."""
    builder.label, op, reason = operation.label, operation.op, ""
    poll(len(builder.instructions) * BYTES_PER_NODE)
    if not builder.settings.optimize:
        return builder.numpy(operation, inputs, "optimisation is off")
    if op.effect is Effect.ASSIGNS:
        variable = variable_behind(inputs[0])
        if variable and inputs[1].shape != variable.stored_shape:
            builder.reshaped.add(variable)
    if op.cost is Cost.BOOKKEEPING and (outputs := folding.fold_small(builder, operation, inputs)):
        return outputs
    if (rules := rules_for(op.name)).early:
        try:
            call = Call(builder, operation, inputs, [], may_overwrite)
            return _apply(rules.early, call, rules.early_computes)
        except NotNative as refused:
            reason = str(refused)
    try:
        shapes = operation.infer_shapes(inputs)
    except REFUSALS:  # the kernel will say so, if the call ever gets here
        return builder.numpy(operation, inputs, "it refuses its inputs")
    if op.is_pure:
        if failure := refusal(operation, inputs, shapes, builder.settings.memory_limit):
            return builder.host(failure)
        if outputs := folding.fold(builder, operation, inputs, shapes, is_shared, rules.is_view):
            return outputs
    is_on_shapes = op.cost is Cost.MEASURES or describe_shapes(inputs)
    if is_on_shapes:
        reason = "it computes a shape that depends on data"
    elif rules.ordinary:
        try:
            _require_fit(inputs, shapes)
            return _apply(
                rules.ordinary, Call(builder, operation, inputs, shapes), not rules.is_view
            )
        except NotNative as refused:
            reason = str(refused)
    reason = reason or f"{op.name} has no native kernel"
    return builder.numpy(operation, inputs, reason, shapes, is_on_shapes and op.is_pure)


def _apply(rule: Rule, call: Call, computes: bool) -> list[Value]:
    """A rule that `computes`, and refuses halves, is asked again in float32."""
    mark, dtypes = len(call.builder.instructions), [x.dtype for x in call.inputs]
    call.builder.real = DType.float64 if DType.float64 in dtypes else DType.float32
    try:
        outputs = rule(call)
    except NotNative:
        del call.builder.instructions[mark:]
        if not (computes and any(x in HALVES for x in (*dtypes, *call.operation.dtypes))):
            raise
        from csm.runtime.lowering.halves import in_float32  # which few models need

        return _apply(partial(in_float32, rule), call, computes=False)
    except (MemoryError, RecursionError):
        raise
    except Exception as cause:
        if isinstance(cause, Error) and cause.code is Code.DEADLINE_EXCEEDED:
            raise
        raise Error(
            Code.INTERNAL, f"{call.builder.label}: lowering it failed: {cause!r}"
        ) from cause
    if call.operation.precision != "float32":
        for each in call.builder.instructions[mark:]:
            if isinstance(each, MatMul | Convolution):
                each.precision = call.operation.precision
    return outputs if isinstance(outputs, list) else [outputs]


def _require_fit(inputs: list[Value], shapes: Sequence[Shape]) -> None:
    require_native(*inputs)
    if not all(map(is_known, shapes)):
        raise NotNative("the shape of its result depends on data")
    if not any(map(size_of, shapes)):  # a split may have empty parts
        raise NotNative("its result is empty")


def describe_shapes(inputs: list[Value]) -> bool:
    """Whether these are integers worked out from shapes, and not from data."""
    verdicts = {
        type(x.storage) is Slot
        and x.storage.describes_shape
        and x.dtype in (DType.int32, DType.int64)
        for x in inputs
        if x.value is None
    }
    return verdicts == {True}
