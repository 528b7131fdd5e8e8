"""Reductions and softmax."""

from itertools import groupby

from csm.dtypes import DType
from csm.runtime.ir.builder import Builder, require
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers

_FUNCTIONS = {"Sum": "add", "Mean": "add", "Max": "maximum", "Min": "minimum"}


@lowers(*_FUNCTIONS)
def _reduce(call: Call) -> Value:
    builder, x = call.builder, call.inputs[0]
    require(call.name != "Mean" or x.dtype is builder.real, "it is a mean, and not of floats")
    result = reduce_axes(builder, _FUNCTIONS[call.name], x, _axes(call))
    if call.name == "Mean":
        result = builder.map("divide", result, builder.scalar(x.size // result.size))
    return builder.reshape(result, call.shape)


@lowers("All", "Any")
def _reduce_truths(call: Call) -> Value:
    builder = call.builder
    x = builder.map("to_float32", call.inputs[0], dtype=DType.float32)
    result = reduce_axes(builder, "minimum" if call.name == "All" else "maximum", x, _axes(call))
    return builder.reshape(builder.map("to_boolean", result, dtype=DType.bool), call.shape)


def _axes(call: Call) -> set[int]:
    rank = len(call.inputs[0].dims)
    require(rank, "its input is a scalar")
    return {axis % rank for axis in call.constant(1).ravel().tolist()}


def reduce_axes(builder: Builder, function: str, x: Value, axes: set[int]) -> Value:
    """One reduction for each run of neighbouring axes, which keep a size of 1."""
    dtype = x.dtype
    if dtype is not builder.real:
        is_exact = dtype.numpy.kind in "iu" and dtype is not DType.uint64
        require(is_exact, f"there is no native reduction of {dtype}")
        x = builder.cast(x, DType.int64 if dtype in (DType.uint32, DType.int64) else DType.int32)
    for is_reduced, run in groupby(range(len(x.dims)), axes.__contains__):
        if is_reduced:
            neighbours = list(run)
            x = builder.reduce(function, x, neighbours[0], neighbours[-1] + 1)
    return builder.cast(x, dtype)


@lowers("BiasAddGrad")
def _bias_gradient(call: Call) -> Value:
    require(call.attrs["data_format"] == "NHWC", "its channels come first")
    (x,) = call.floats(1)
    return call.builder.reshape(call.builder.reduce("add", x, 0, len(x.dims) - 1), call.shape)


@lowers("Softmax", "LogSoftmax")
def _softmax(call: Call) -> Value:
    builder, (x,) = call.builder, call.floats(1)
    last = len(x.dims) - 1, len(x.dims)
    x = builder.dense(x)
    shifted = builder.map("subtract", x, builder.reduce("maximum", x, *last))
    powers = builder.map("exp", shifted)
    total = builder.reduce("add", powers, *last)
    if call.name == "LogSoftmax":
        return builder.map("subtract", shifted, builder.map("log", total))
    return builder.map("multiply", powers, builder.map("divide", builder.scalar(1), total))
