"""float16 and bfloat16, by the rules for float32: widen the inputs, and round the outputs.

That is how their NumPy kernels are defined, so each op rounds just where TensorFlow's does. A
result is kept in both widths, and the one that nothing reads is dropped as dead code.
"""

import numpy as np

from csm.dtypes import DType
from csm.runtime.ir.builder import require
from csm.runtime.ir.parameters import HALVES, Parameter, Widened
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Value
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.rules.table import Call, Rule

# Weights of up to this many elements, such as biases, are worth keeping in float32 as well.
_SMALL = 16384


def in_float32(rule: Rule, call: Call) -> list[Value]:
    builder, operation = call.builder, call.operation
    is_narrowing = operation.dtypes[0] in HALVES and call.inputs[0].dtype is DType.float64
    require(not is_narrowing, "by way of float32 it would round twice")
    is_symmetric = call.name.startswith(("Einsum", "XlaDot"))  # weights may be on either side
    first_weights = 0 if is_symmetric else 1 if operation.is_heavy else len(call.inputs)
    inputs = [_widen(builder, x, place >= first_weights) for place, x in enumerate(call.inputs)]
    dtypes = [DType.float32 if dtype in HALVES else dtype for dtype in operation.dtypes]
    results = rule(replace(call, operation=replace(operation, dtypes=dtypes), inputs=inputs))
    pairs = zip(results if isinstance(results, list) else [results], operation.dtypes, strict=True)
    return [_round(builder, x, dtype) if dtype in HALVES else x for x, dtype in pairs]


def _widen(builder: PlanBuilder, x: Value, may_be_weights: bool) -> Value:
    if x.dtype not in HALVES or not x.is_native:
        return x
    if twin := builder.wide_twins.get(x.storage):
        return x.moved_to(twin, DType.float32)
    if x.is_derivable and x.size <= _SMALL:
        if x.value is not None:
            return builder.constant(x.value.astype(np.float32))
        if not may_be_weights:
            return Value(DType.float32, x.shape, x.as_parameter().derive(Widened(x.dtype)))
    if isinstance(x.storage, Parameter) and x.is_derivable and may_be_weights:
        # This is never worked out for a kernel that can read the halves themselves.
        return x.moved_to(x.storage.derive(Widened(x.dtype)), DType.float32)
    if may_be_weights:
        return _convert(builder, "widen", x, DType.float32)
    return builder.widen(x)


def _round(builder: PlanBuilder, x: Value, dtype: DType) -> Value:
    rounded = _convert(builder, f"round_to_{dtype.name}", x, DType.float32)
    narrow = _convert(builder, f"narrow_to_{dtype.name}", rounded, dtype)
    builder.wide_twins[narrow.storage] = rounded.storage
    return narrow


def _convert(builder: PlanBuilder, function: str, x: Value, dtype: DType) -> Value:
    """In the order in which the elements lie, so that a transpose or a broadcast stays a view."""
    if x.is_dense:
        return builder.map(function, x, dtype=dtype)
    order = sorted(range(len(x.dims)), key=lambda axis: -abs(x.strides[axis]))
    converted = builder.map(function, x.unbroadcast().transposed(order), dtype=dtype)
    return converted.transposed([order.index(axis) for axis in range(len(order))]).broadcast(x.dims)
