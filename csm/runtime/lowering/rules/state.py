"""Stateful ops that a plan can do without: reads of unchanging variables, and settled checks."""

from csm.ops.registry import find_op
from csm.ops.resources import Variable
from csm.runtime.analysis.effects import variable_behind
from csm.runtime.ir.builder import NotNative, require
from csm.runtime.ir.parameters import Weight
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers, require_native


@lowers("ReadVariableOp", early=True)
def _read(call: Call) -> Value:
    variable, builder = _steady_variable(call), call.builder
    if variable in builder.settings.written:
        op, reason = find_op("ReadVariableOp"), "the function writes this variable"
        assert op
        read = replace(call.operation, op=op, attrs={"dtype": variable.dtype})
        return builder.numpy(read, call.inputs[:1], reason, [variable.stored_shape])[0]
    weights = builder.settings.weights
    if variable not in weights or weights[variable].shape != variable.stored_shape:
        weights[variable] = Value(variable.dtype, variable.stored_shape, Weight(variable))
    return weights[variable]


def _steady_variable(call: Call) -> Variable:
    """One that has a value, whose shape the function leaves alone."""
    variable, builder = variable_behind(call.inputs[0]), call.builder
    if variable is None or variable.dtype is not call.attrs["dtype"]:
        raise NotNative("its variable is not known before the call")
    may_change = variable in builder.settings.reassigned or variable in builder.reshaped
    require(not may_change, "the function may change the shape of this variable")
    if variable.is_initialized or variable not in builder.settings.written:
        builder.assumed_shapes[variable], variable.shape_is_assumed = variable.stored_shape, True
    require(variable.is_initialized, "its variable has no value yet")
    return variable


@lowers("ResourceGather", early=True)
def _gather(call: Call) -> Value:
    require(call.attrs["batch_dims"] == 0, "it has batch dimensions")
    require_native(table := _read(call), call.inputs[1])
    require(table.dims, "its variable is a scalar")
    return call.builder.gather(table, call.inputs[1])


@lowers("Assert", early=True)
def _assert(call: Call) -> list[Value]:
    """Most are about shapes, and so are settled while planning."""
    require(call.constant(0).ndim == 0 and call.constant(0), "it fails")
    return []
