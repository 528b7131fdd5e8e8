"""Integer division, and ops on bits. The maps have XLA's meaning, which never fails on a value."""

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import Code
from csm.ops.context import Context
from csm.ops.math.arithmetic import BY_ZERO, require_divisors
from csm.runtime.ir.builder import Builder, require
from csm.runtime.ir.instructions import Routine
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers

_FUNCTIONS = {
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Invert": "invert",
    "HloShiftLeft": "shift_left",
    "HloShiftRightLogical": "shift_right_logical",
    "HloShiftRightArithmetic": "shift_right_arithmetic",
}


@lowers(*_FUNCTIONS)
def _one_function(call: Call) -> Value:
    return call.builder.map(_FUNCTIONS[call.name], *call.inputs)


@lowers("LeftShift", "RightShift")
def _shift(call: Call) -> Value:
    builder, (x, count), most = call.builder, call.inputs, 8 * call.inputs[0].itemsize - 1
    if count.value is None or not ((count.value >= 0) & (count.value <= most)).all():
        count = builder.map("maximum", count, builder.scalar(0, x.dtype))
        count = builder.map("minimum", count, builder.scalar(most, x.dtype))
    if call.name == "LeftShift":
        return builder.map("shift_left", x, count)
    return _shift_right(builder, x, count)


def _shift_right(builder: Builder, x: Value, count: Value) -> Value:
    return builder.map(f"shift_right_{'arithmetic' if _is_signed(x) else 'logical'}", x, count)


@lowers("Bitcast")
def _bitcast(call: Call) -> Value:
    (x,), dtype = call.inputs, call.operation.dtypes[0]
    is_as_stated = (x.dtype, dtype) == (call.attrs["T"], call.attrs["type"])  # and not widened
    require(is_as_stated and x.itemsize == dtype.numpy.itemsize, "it changes the elements' size")
    return call.builder.map("same_bits", x, dtype=dtype)


@lowers("FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod", "Mod", "HloDivide", "HloRemainder")
def divide(call: Call) -> Value:
    builder, (x, y) = call.builder, call.inputs
    require(x.dtype.numpy.kind in "iu", "it is not on integers")
    if call.name in BY_ZERO and not (y.value is not None and y.value.all()):
        reason, code = "it looks for a divisor of zero", BY_ZERO[call.name]
        builder.host(Routine(builder.label, [y], [], reason, _check_divisors, (code,)))
    quotient = _quotient(builder, x, y, call.name.startswith("Floor") and _is_signed(x))
    if "Div" in call.name:
        return quotient
    return builder.map("subtract", x, builder.map("multiply", quotient, y))


def _quotient(builder: Builder, x: Value, y: Value, is_floored: bool) -> Value:
    function = "floor_divide" if is_floored else "quotient"
    if y.value is None or y.value.ndim or (divisor := int(y.value)) <= 0:
        return builder.map(function, x, y)
    if divisor.bit_count() == 1 and (is_floored or not _is_signed(x)):
        return _shift_right(builder, x, builder.scalar(divisor.bit_length() - 1, x.dtype))
    return builder.map(f"{function}_by_scalar" if x.itemsize == 4 else function, x, y)


def _check_divisors(code: Code, context: Context, inputs: list[Array]) -> list[Array]:
    require_divisors(inputs[0], code)
    return []


@lowers("HloConvert")
def _saturate(call: Call) -> Value:
    builder, (x,), dtype = call.builder, call.floats(1), call.operation.dtypes[0]
    require(dtype.numpy.kind in "iu", "it is not to integers")
    limits = np.iinfo(dtype.numpy)
    end, inside = builder.scalar(limits.max + 1.0), builder.scalar(float(limits.min))
    is_below = builder.map("less", x, end, dtype=DType.bool)
    inside = builder.map("select", is_below, builder.map("maximum", x, inside), builder.scalar(0))
    is_above = builder.map("greater_equal", x, end, dtype=DType.bool)
    highest = builder.scalar(limits.max, dtype)
    return builder.map("select", is_above, highest, builder.cast(inside, dtype))


@lowers("HloTotalOrder")
def _total_order(call: Call) -> Value:
    builder, (x,) = call.builder, call.floats(1)
    require(x.dtype is call.attrs["T"], "halves have other bits once they are widened")
    dtype = DType.int32 if x.itemsize == 4 else DType.int64
    bits = builder.map("same_bits", x, dtype=dtype)
    sign = _shift_right(builder, bits, builder.scalar(8 * x.itemsize - 1, dtype))
    flips = builder.map("shift_right_logical", sign, builder.scalar(1, dtype))
    return builder.cast(builder.map("bitwise_xor", bits, flips), DType.int64)


def _is_signed(x: Value) -> bool:
    return x.dtype.numpy.kind == "i"
