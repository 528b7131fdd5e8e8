"""XLA's elementwise ops, as maps, and its reductions that are TensorFlow's too."""

from csm.dtypes import DType
from csm.ops.xla.bodies import body_of
from csm.runtime.ir.builder import map_name, require
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.reductions import reduce_axes
from csm.runtime.lowering.rules.table import Call, left_to_kernel, lowers

_FUNCTIONS = {"AddV2": "add", "Maximum": "maximum", "Minimum": "minimum"}


@lowers("HloDivide", "HloRemainder")
def _divide_integers(call: Call) -> Value:
    """Towards zero, which is one more than the floor where a negative number leaves a rest."""
    builder, (x, y) = call.builder, call.inputs
    require((call.constant(1) > 0).all(), "a divisor is not positive")
    rest, zero = builder.map("floor_modulo", x, y), builder.scalar(0, x.dtype)
    is_negative = builder.map("less", x, zero, dtype=DType.bool)
    is_off = builder.map("and", is_negative, builder.map("greater", rest, zero, dtype=DType.bool))
    if call.name == "HloRemainder":
        return builder.map("select", is_off, builder.map("subtract", rest, y), rest)
    carry = builder.map(map_name("to", x.dtype), is_off, dtype=x.dtype)
    return builder.map("add", builder.map("floor_divide", x, y), carry)


@lowers("XlaReduce")
def _reduce(call: Call) -> Value:
    builder, (x, initial) = call.builder, call.floats(2)
    function = function_of(call, "reducer")
    total = reduce_axes(builder, function, x, set(call.attrs["dimensions_to_reduce"]))
    return builder.map(function, builder.reshape(total, call.shape), initial)


def function_of(call: Call, attr: str) -> str:
    with left_to_kernel():
        simple = body_of(call.attrs[attr]).simple or ""
    require(simple in _FUNCTIONS, "its function is not a sum, a maximum or a minimum")
    return _FUNCTIONS[simple]
