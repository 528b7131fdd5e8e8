"""Drop the assignments that give a variable the value that it has.

A Keras model from the JAX backend hands every statistic back after each call. Counted as written,
they could not be folded into anything.
"""

from csm.dtypes import DType
from csm.ops.resources import Variable
from csm.runtime.analysis.effects import variable_behind, written_by
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import replace


def without_idle_writes(program: Program) -> Program:
    if DType.resource in [program.dtypes[tensor] for tensor in program.arguments]:
        return program  # any variable might be written through it
    read: dict[int, Variable] = {}
    idle: dict[Operation, Variable] = {}
    for operation in program.operations:
        if operation.op.name == "EnsureShape" and operation.inputs[0] in read:
            read[operation.outputs[0]] = read[operation.inputs[0]]
        handle = program.known.get(operation.inputs[0]) if operation.inputs else None
        if not (
            handle and handle.dtype is DType.resource and (variable := variable_behind(handle))
        ):
            continue
        if operation.op.name == "ReadVariableOp":
            read[operation.outputs[0]] = variable
        elif operation.op.name == "AssignVariableOp" and read.get(operation.inputs[1]) is variable:
            idle[operation] = variable
    if not idle:
        return program
    written = written_by(
        replace(program, operations=[x for x in program.operations if x not in idle])
    )
    kept = [x for x in program.operations if x not in idle or idle[x] in written]
    return replace(program, operations=kept)
