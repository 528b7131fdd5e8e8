"""XLA's reductions that are TensorFlow's too."""

from csm.ops.xla.bodies import body_of
from csm.runtime.ir.builder import require
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.reductions import reduce_axes
from csm.runtime.lowering.rules.table import Call, left_to_kernel, lowers

_FUNCTIONS = {"AddV2": "add", "Maximum": "maximum", "Minimum": "minimum"}


@lowers("XlaReduce")
def _reduce(call: Call) -> Value:
    builder, (x, initial) = call.builder, call.inputs
    function = function_of(call, "reducer")
    total = reduce_axes(builder, function, x, set(call.attrs["dimensions_to_reduce"]))
    return builder.map(function, builder.reshape(total, call.shape), initial)


def function_of(call: Call, attr: str) -> str:
    with left_to_kernel():
        simple = body_of(call.attrs[attr]).simple or ""
    require(simple in _FUNCTIONS, "its function is not a sum, a maximum or a minimum")
    return _FUNCTIONS[simple]
