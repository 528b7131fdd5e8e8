"""Drop each pure operation that does what an earlier one has done."""

from collections.abc import Hashable

from csm.dtypes import DType
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import replace


def merge_twins(program: Program) -> Program:
    firsts: dict[Hashable, int] = {}
    constants = {x: firsts.setdefault(v.constant_key or x, x) for x, v in program.known.items()}
    same: dict[int, int] = {}
    seen: dict[Hashable, Operation] = {}
    merged: dict[Program, Program] = {}
    operations = []
    for operation in program.operations:
        inputs = [same.get(tensor, tensor) for tensor in operation.inputs]
        twin = seen.setdefault((operation.op, *[constants.get(x, x) for x in inputs]), operation)
        if twin is not operation and _are_twins(twin, operation):
            same.update(zip(operation.outputs, twin.outputs, strict=True))
            continue
        if operation.bodies or not same.keys().isdisjoint(operation.inputs):
            merged |= {x: merge_twins(x) for x in operation.bodies if x not in merged}
            operation = replace(
                operation, inputs=inputs, bodies=[merged[x] for x in operation.bodies]
            )
        operations.append(operation)
    results = [same.get(tensor, tensor) for tensor in program.results]
    return replace(program, operations=operations, results=results)


def _are_twins(first: Operation, second: Operation) -> bool:
    """A list, unlike a tensor, may be changed in place."""
    return first.signature == second.signature and DType.variant not in first.dtypes
