"""A variable that a function never writes is a weight, which plans take as a parameter."""

from csm.dtypes import DType, Shape
from csm.ops.resources import Variable
from csm.runtime.builder import Builder, Settings
from csm.runtime.parameters import Stored
from csm.runtime.program import Program
from csm.runtime.values import Value


def variable_behind(handle: Value) -> Variable | None:
    resource = handle.value.item() if handle.value is not None and handle.value.size == 1 else None
    return resource if isinstance(resource, Variable) else None


def steady_variable(handle: Value, dtype: DType, settings: Settings) -> Variable | None:
    """The variable behind `handle`, if it has a value whose shape the function leaves alone."""
    variable = variable_behind(handle)
    if variable is None or variable in settings.reassigned:
        return None
    if variable.stored_shape is None or variable.dtype is not dtype:
        return None
    variable.shape_is_assumed = True
    return variable


def note_assignment(builder: Builder, handle: Value, value: Value) -> None:
    if (variable := variable_behind(handle)) and value.shape != variable.stored_shape:
        builder.reshaped.add(variable)


def weight(variable: Variable, settings: Settings) -> Value:
    shape, known = variable.stored_shape, settings.weights.get(variable)
    assert shape is not None
    if known is None or known.shape != shape:
        known = settings.weights[variable] = Value(variable.dtype, shape, Stored(variable, shape))
    return known


def with_weights_known(
    program: Program, settings: Settings
) -> tuple[Program, dict[Variable, Shape]]:
    """The program without its reads of weights, and the shapes for which that holds."""
    known, operations = dict(program.known), []
    shapes: dict[Variable, Shape] = {}
    for operation in program.operations:
        variable = None
        if operation.op_name == "ReadVariableOp" and operation.inputs[0] in known:
            variable = steady_variable(known[operation.inputs[0]], operation.dtypes[0], settings)
        if variable is None or variable in settings.written:
            operations.append(operation)
        else:
            known[operation.outputs[0]] = weight(variable, settings)
            shapes[variable] = variable.stored_shape
    return Program(program.arguments, operations, program.results, program.dtypes, known), shapes


def still_hold(shapes: dict[Variable, Shape]) -> bool:
    return [variable.stored_shape for variable in shapes] == list(shapes.values())
