"""The ops that make causal masks, as comparisons of places, which take no memory of their own."""

import numpy as np

from csm.dtypes import DType
from csm.ops.facts import normalize_axis
from csm.runtime.ir.builder import require
from csm.runtime.ir.taping import computed
from csm.runtime.ir.values import Value
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.rules.table import Call, lowers

# A plan holds the places along each axis.
_LONGEST = 1 << 20


@lowers("MatrixBandPart")
def _band_part(call: Call) -> Value:
    builder, x = call.builder, call.inputs[0]
    rows, columns = _places(builder, x.dims[-2], 1), _places(builder, x.dims[-1], 0)
    for position, (far, near) in enumerate([(rows, columns), (columns, rows)], 1):
        if (width := int(call.constant(position))) >= 0:
            reach = builder.map("add", near, builder.scalar(width, DType.int32))
            is_inside = builder.map("less_equal", far, reach, dtype=DType.bool)
            x = builder.map("select", is_inside, x, builder.scalar(0, x.dtype))
    return x


@lowers("Cumsum", early=True)
def _count(call: Call) -> Value:
    """Of one integer repeated along the axis."""
    builder, x = call.builder, call.inputs[0]
    require(x.is_view and x.dtype in (DType.int32, DType.int64), "it does not sum a broadcast")
    rank = len(call.checked(2).shape)
    axis = normalize_axis(call.constant(1).item(), rank)
    require(x.strides[axis] == 0 and not call.attrs["reverse"], "it does not sum a broadcast")
    counts = _places(builder, x.dims[axis], rank - 1 - axis, not call.attrs["exclusive"], x.dtype)
    return builder.map("multiply", x.unbroadcast(), counts).broadcast(x.dims)


def _places(
    builder: PlanBuilder, count: int, trailing: int, first: int = 0, dtype: DType = DType.int32
) -> Value:
    """`count` numbers along an axis that has `trailing` others after it."""
    require(count <= _LONGEST, "it is very long")
    numbers = computed(np.arange, first, first + count, 1, dtype.numpy)
    return builder.constant(numbers.reshape(-1, *[1] * trailing))
