"""Let products and convolutions work in a narrower precision, unless they read raw inputs.

Neighbouring values share a scale there, so a raw feature of 1e6 would drown one of 1. What a
product has made, or a table holds, is of the size that training gave it.
"""

from collections.abc import Sequence

from csm.dtypes import DType
from csm.ops.facts import broadcast
from csm.ops.traits import Role
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import replace


def with_precision(program: Program, precision: str) -> Program:
    return _narrowed(program, [True] * len(program.arguments), precision)[0]


def _narrowed(
    program: Program, given: Sequence[bool], precision: str
) -> tuple[Program, list[bool]]:
    """`given` says which arguments are raw. Gives the program, and which results are."""
    raw = {tensor for tensor, is_raw in zip(program.arguments, given, strict=True) if is_raw}
    operations = []
    for operation in program.operations:
        inputs = [tensor in raw for tensor in operation.inputs]
        if operation.bodies:
            arguments = inputs if operation.op.role is Role.WHILE else inputs[1:]
            bodies, results = zip(
                *[_narrowed(x, arguments, precision) for x in operation.bodies], strict=True
            )
            operation = replace(operation, bodies=bodies)
            results = results[1:] if operation.op.role is Role.WHILE else results
            raw.update(x for x, *each in zip(operation.outputs, *results, strict=True) if any(each))
        elif operation.is_heavy:
            is_raw = _hands_on_raw(program, operation, raw)
            operation = operation if is_raw else replace(operation, precision=precision)
        elif _hands_on_raw(program, operation, raw):
            raw.update(operation.outputs)
        operations.append(operation)
    return replace(program, operations=operations), [tensor in raw for tensor in program.results]


def _hands_on_raw(program: Program, operation: Operation, raw: set[int]) -> bool:
    """Beside floats or a variable, integers are indices and sizes. A mask makes nothing raw."""
    dtypes = {tensor: program.dtypes[tensor] for tensor in operation.inputs}
    data = list(dtypes)
    if any(dtype is DType.resource or dtype.numpy.kind == "f" for dtype in dtypes.values()):
        data = [tensor for tensor, dtype in dtypes.items() if dtype.numpy.kind not in "biu"]
    verdicts = [tensor in raw for tensor in data if tensor not in program.known]
    return any(verdicts) and (all(verdicts) or operation.op.shape_rule is not broadcast)
