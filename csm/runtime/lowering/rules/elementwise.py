"""Elementwise ops, as maps."""

from functools import reduce

import numpy as np

from csm.dtypes import DType
from csm.ops.nn.activations import SELU_SCALE, SELU_SCALED_ALPHA
from csm.runtime.ir.builder import require
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers

_FUNCTIONS = {
    "Add": "add",
    "AddV2": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "RealDiv": "divide",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Neg": "negate",
    "Sqrt": "sqrt",
    "Rsqrt": "rsqrt",
    "Exp": "exp",
    "Log": "log",
    "Expm1": "expm1",
    "Log1p": "log1p",
    "Sin": "sin",
    "Cos": "cos",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softplus": "softplus",
    "Elu": "elu",
    "Erf": "erf",
    "Erfc": "erfc",
    "Floor": "floor",
    "Ceil": "ceil",
    "Round": "round",
    "Rint": "round",
    "Less": "less",
    "LessEqual": "less_equal",
    "Greater": "greater",
    "GreaterEqual": "greater_equal",
    "LogicalAnd": "and",
    "LogicalOr": "or",
    "LogicalNot": "not",
    "SelectV2": "select",
}


@lowers(*_FUNCTIONS)
def _one_function(call: Call) -> Value:
    return call.builder.map(_FUNCTIONS[call.name], *call.inputs, dtype=call.operation.dtypes[0])


@lowers("Equal", "NotEqual")
def _compare(call: Call) -> Value:
    require(call.shape or not any(x.shape for x in call.inputs), "its inputs do not broadcast")
    function = "equal" if call.name == "Equal" else "not_equal"
    return call.builder.map(function, *call.inputs, dtype=DType.bool)


@lowers("Select")
def _select(call: Call) -> Value:
    condition, then, otherwise = call.inputs
    shape = (*condition.dims, *[1] * (len(then.dims) - len(condition.dims)))
    return call.builder.map("select", call.builder.reshape(condition, shape), then, otherwise)


@lowers("AddN")
def _add_all(call: Call) -> Value:
    return reduce(lambda total, value: call.builder.map("add", total, value), call.inputs)


@lowers("Cast")
def _cast(call: Call) -> Value:
    require(not call.attrs["Truncate"], "it truncates")
    return call.builder.cast(call.inputs[0], call.operation.dtypes[0])


@lowers("Abs")
def _magnitude(call: Call) -> Value:
    builder, (x,) = call.builder, call.inputs
    if x.dtype.numpy.kind == "i":
        return builder.map("maximum", x, builder.map("negate", x))
    return builder.map("abs", x)


@lowers("Sign")
def _sign(call: Call) -> Value:
    builder, (x,) = call.builder, call.inputs
    require(x.dtype.numpy.kind == "i" or x.dtype is builder.real, "it is not on signed numbers")
    for comparison, sign in ("greater", 1), ("less", -1):
        holds = builder.map(comparison, x, builder.scalar(0, x.dtype), dtype=DType.bool)
        x = builder.map("select", holds, builder.scalar(sign, x.dtype), x)
    return builder.map("add", x, builder.scalar(0, x.dtype))  # which makes -0 into 0


@lowers("IsNan", "IsInf", "IsFinite")
def _classify(call: Call) -> Value:
    builder, (x,) = call.builder, call.floats(1)
    if call.name == "IsNan":
        return builder.map("not_equal", x, x, dtype=DType.bool)
    comparison = "equal" if call.name == "IsInf" else "less"
    return builder.map(comparison, builder.map("abs", x), builder.scalar(np.inf), dtype=DType.bool)


@lowers("Square")
def _square(call: Call) -> Value:
    return call.builder.map("multiply", *call.inputs * 2)


@lowers("SquaredDifference")
def _squared_difference(call: Call) -> Value:
    difference = call.builder.map("subtract", *call.inputs)
    return call.builder.map("multiply", difference, difference)


@lowers("Reciprocal", "Inv")
def _reciprocal(call: Call) -> Value:
    return call.builder.map("divide", call.builder.scalar(1), *call.floats(1))


@lowers("Div")
def _divide(call: Call) -> Value:
    if call.inputs[0].dtype.numpy.kind not in "iu":
        return call.builder.map("divide", *call.inputs)
    from csm.runtime.lowering.rules.integers import divide

    return divide(call)


@lowers("Pow")
def _power(call: Call) -> Value:
    builder, (x,), exponent = call.builder, call.floats(1), call.constant(1)
    is_small = exponent.size == 1 and exponent.item() in (1, 2, 3, 4) and x.shape == call.shape
    require(is_small, "its exponent is not 1, 2, 3 or 4")
    return reduce(
        lambda power, _: builder.map("multiply", power, x), range(1, int(exponent.item())), x
    )


@lowers("ClipByValue")
def _clip(call: Call) -> Value:
    x, lowest, highest = call.inputs
    return call.builder.map("maximum", call.builder.map("minimum", x, highest), lowest)


@lowers("Relu", "Relu6")
def _relu(call: Call) -> Value:
    builder = call.builder
    result = builder.map("maximum", *call.floats(1), builder.scalar(0))
    if call.name == "Relu6":
        result = builder.map("minimum", result, builder.scalar(6))
    return result


@lowers("LeakyRelu")
def _leaky_relu(call: Call) -> Value:
    alpha = float(np.float32(call.attrs["alpha"]))  # even for float64
    return call.builder.map("leaky_relu", *call.floats(1), call.builder.scalar(alpha))


@lowers("Selu")
def _selu(call: Call) -> Value:
    builder = call.builder
    alpha = builder.scalar(SELU_SCALED_ALPHA / SELU_SCALE)
    unit = builder.map("leaky_relu", builder.map("elu", *call.inputs), alpha)
    return builder.map("multiply", unit, builder.scalar(SELU_SCALE))


@lowers("Softsign")
def _softsign(call: Call) -> Value:
    builder, (x,) = call.builder, call.floats(1)
    return builder.map("divide", x, builder.map("add", builder.map("abs", x), builder.scalar(1)))


@lowers("ReluGrad")
def _relu_gradient(call: Call) -> Value:
    builder, (gradients, features) = call.builder, call.floats(2)
    is_active = builder.map("greater", features, builder.scalar(0), dtype=DType.bool)
    return builder.map("multiply", gradients, builder.cast(is_active, builder.real))


@lowers("TanhGrad", "SigmoidGrad")
def _squashing_gradient(call: Call) -> Value:
    builder, (y, gradients) = call.builder, call.floats(2)
    require(y.shape == gradients.shape, "its inputs differ in shape")
    one = builder.scalar(1)
    if call.name == "TanhGrad":
        return builder.map(
            "multiply", gradients, builder.map("subtract", one, builder.map("multiply", y, y))
        )
    return builder.map(
        "multiply", builder.map("multiply", gradients, y), builder.map("subtract", one, y)
    )
