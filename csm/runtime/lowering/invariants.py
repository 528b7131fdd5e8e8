"""Do once, for all of a function's plans, the work that depends only on constants and weights."""

from csm.ops.traits import Role
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Value
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.operations import lower_operation


def settle_invariants(builder: PlanBuilder, program: Program) -> Program:
    """The program without the operations that need no instruction. Their results are `known`."""
    known, operations = dict(program.known), []
    for operation in program.operations:
        if operation.bodies:
            operation = _with_bodies_settled(builder, operation, known)
        elif not operation.has_effects and all(tensor in known for tensor in operation.inputs):
            builder.instructions = []
            inputs = [known[tensor] for tensor in operation.inputs]
            outputs = lower_operation(builder, operation, inputs, is_shared=True)
            if not builder.instructions and all(x.is_invariant for x in outputs):
                known.update(zip(operation.outputs, outputs, strict=True))
                continue
        operations.append(operation)
    settled = replace(program, operations=operations)
    settled.known = {x: value for x, value in known.items() if x in settled.use_counts}
    return settled


def _with_bodies_settled(
    builder: PlanBuilder, flow: Operation, known: dict[int, Value]
) -> Operation:
    is_loop = flow.op.role is Role.WHILE
    given = {
        place: known[tensor]
        for place, tensor in enumerate(flow.inputs if is_loop else flow.inputs[1:])
        if tensor in known and (not is_loop or flow.bodies[1].passes_through(place))
    }
    bodies = [
        replace(body, known=body.known | {body.arguments[n]: x for n, x in given.items()})
        for body in flow.bodies
    ]
    return replace(flow, bodies=[settle_invariants(builder, body) for body in bodies])
