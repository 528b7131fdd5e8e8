"""XLA's general product, as a batch of matrix products."""

from csm.ops.registry import find_op
from csm.ops.xla.dimensions import DotDimensions, dimensions_of, inverse
from csm.ops.xla.products import free_axes
from csm.runtime.ir.program import Operation
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.products import Axes, as_matrices
from csm.runtime.lowering.rules.table import TABLE, Call, lowers


@lowers("XlaDot", "XlaDotV2")
def _dot(call: Call) -> Value:
    builder, (x, y) = call.builder, call.inputs
    numbers = dimensions_of(DotDimensions, call.attrs["dimension_numbers"])
    rows, columns = free_axes(numbers, len(x.dims), len(y.dims))
    first = x, [*numbers.lhs_batch], rows, [*numbers.lhs_contracting]
    second = y, [*numbers.rhs_batch], columns, [*numbers.rhs_contracting]
    order, middle = [*range(len(call.shape))], len(call.shape) - len(columns)
    if _suits_the_left(y, second[3]) > _suits_the_left(x, first[3]):
        first, second, batched = second, first, len(numbers.lhs_batch)
        order = order[:batched] + order[middle:] + order[batched:middle]
    (x, x_batch, rows, x_summed), (y, y_batch, columns, y_summed) = first, second
    # In the order in which the right operand lies, so that weights need no copy.
    pairs = sorted(zip(x_summed, y_summed, strict=True), key=lambda pair: -y.strides[pair[1]])
    product = _multiply(
        call,
        as_matrices(builder, x, x_batch, rows, [axis for axis, _ in pairs]),
        as_matrices(builder, y, y_batch, [axis for _, axis in pairs], columns),
    )
    return builder.reshape(product, [call.shape[axis] for axis in order]).transposed(inverse(order))


def _suits_the_left(x: Value, summed: Axes) -> tuple[bool, bool]:
    """Weights are packed on the right, and the left operand is copied unless its rows are dense."""
    return not x.is_invariant, any(x.strides[axis] == 1 for axis in summed)


def _multiply(call: Call, left: Value, right: Value) -> Value:
    """By TensorFlow's rule, which knows the dtypes that have kernels."""
    op, rule, dtypes = (
        find_op("BatchMatMulV3"),
        TABLE["BatchMatMulV3"].ordinary,
        call.operation.dtypes,
    )
    assert op and rule
    attrs = op.defaults | {"Ta": left.dtype, "Tb": right.dtype, "Tout": dtypes[0]}
    operation = Operation(call.operation.site, op, attrs, (), (), dtypes)
    shape = (*left.dims[:-1], right.dims[-1])
    product = rule(replace(call, operation=operation, inputs=[left, right], shapes=[shape]))
    assert isinstance(product, Value)
    return product
