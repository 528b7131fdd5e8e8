"""Quantised products and convolutions, by tracing their own kernels. Their sums are exact."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array, DType
from csm.native.kernels.geometry import Geometry
from csm.ops.context import Context
from csm.ops.nn.convolution import convolved_shape
from csm.ops.nn.windows import Sliding
from csm.ops.quantized import arithmetic, exact
from csm.ops.quantized.ranges import Range
from csm.runtime.ir.builder import require
from csm.runtime.ir.instructions import Routine
from csm.runtime.ir.parameters import Ints, Parameter
from csm.runtime.ir.program import Operation
from csm.runtime.ir.values import Slot, Value
from csm.runtime.lowering.rules.table import Call, left_to_kernel, lowers, require_native
from csm.runtime.lowering.rules.traced import Traced
from csm.runtime.lowering.rules.tracing import by_tracing
from csm.runtime.lowering.rules.windows import convolve_exactly, geometry_of

_PRODUCTS = [f"UniformQuantized{x}{y}" for x in ("Dot", "Convolution") for y in ("", "Hybrid")]
_RANGED: dict[str, Callable[..., Traced]] = {
    "QuantizedMatMul": arithmetic.multiplied,
    "QuantizedConv2D": arithmetic.convolved,
}


@lowers(*_PRODUCTS, early=True)
def _product(call: Call) -> Value:
    _require_weights(call)
    require(all(x.value is not None for x in call.inputs[2:]), "its scales are not constants")
    return by_tracing(call, traced=2)


def _require_weights(call: Call) -> None:
    require_native(*call.inputs[:2])
    require(call.inputs[1].is_derivable, "its right operand is not weights")


@lowers(*_RANGED, early=True)
def _ranged_product(call: Call) -> list[Value]:
    """TF1 measures a tensor's range at each call, so Python code comes before and after."""
    _require_weights(call)
    builder, reason = call.builder, "it works out a range"
    x, weights = [Traced(builder, each) for each in call.inputs[:2]]
    zero = Value(DType.float32, (), Slot())
    builder.host(Routine(builder.label, call.inputs[2:4], [zero], reason, _nearest_zero))
    keywords = call.operation.op.keywords(call.attrs, builder.settings.folding)
    with left_to_kernel():
        of_weights = Range.of(np.empty(0, weights.dtype), call.constant(4), call.constant(5))
        zeros = Traced(builder, zero), of_weights.zero
        sums = _RANGED[call.name](x, weights, *zeros, **keywords).value
    outputs = [Value(DType.qint32, sums.shape, Slot())]
    outputs += [Value(DType.float32, (), Slot()) for _ in range(2)]
    inputs = [sums, *call.inputs]
    return builder.host(
        Routine(builder.label, inputs, outputs, reason, _with_range, (call.operation,))
    )


def _nearest_zero(context: Context, ends: list[Array]) -> list[Array]:
    zero = Range.of(np.empty(0, np.uint8), *ends).zero
    return [np.array(min(max(zero, 0), 255), np.float32)]


def _with_range(operation: Operation, context: Context, inputs: list[Array]) -> list[Array]:
    """The kernel starts afresh for a range that is empty, or so far from zero as to lack it."""
    sums, x, weights, *ends = inputs
    of_x, of_weights = Range.of(x, *ends[:2]), Range.of(weights, *ends[2:])
    if of_x.low < of_x.high and of_weights.low < of_weights.high and 0 <= of_x.zero <= 255:
        return [*of_x.times(of_weights).with_levels(sums.copy())]
    return operation.kernel(context, inputs[1:])


class Centred(NamedTuple):
    """The recipe for weights less their zero points, which go along the last axis."""

    zeros: Ints

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        return inputs[0].peek(context) - np.array(self.zeros, np.int16)


@exact.factors.register
def _factors(x: Traced, weights: Traced, x_zero: Any, zero: Any) -> tuple[Traced, Traced]:
    """Rows are floats, as the kernels read them. A zero that is traced is one of the levels."""
    for levels, each in ((x, x_zero), (weights, zero)):
        bounds = np.iinfo(levels.dtype)
        is_level = isinstance(each, Traced) or np.all((bounds.min <= each) & (each <= bounds.max))
        require(is_level, "a zero point is not one of the levels")
    centred = weights.value.as_parameter().derive(Centred(tuple(np.ravel(zero).tolist())))
    rows = x.astype(np.float32) - x_zero.astype(np.float32)
    return rows, x.like(Value(DType.int16, weights.shape, centred))


@exact.product.register
def _multiply(rows: Traced, weights: Traced) -> Traced:
    return rows.like(rows.builder.matmul(rows.value, weights.value, DType.int32))


@exact.convolution.register
def _convolve(image: Traced, weights: Traced, sliding: Sliding, context: Context) -> Traced:
    require(image.ndim <= 5, "it has more than three spatial axes")
    require(all(convolved_shape(image.shape, weights.shape, sliding)), "its result is empty")
    geometry = geometry_of(
        image.value, sliding.over(image.shape, weights.shape[:-2]), sliding.padding
    )
    if image.ndim > 3:
        return image.like(convolve_exactly(image.builder, image.value, weights.value, geometry))
    flat = Geometry(*[(n, *field) for n, field in zip((1, 1, 1, 0, 1), geometry, strict=True)])
    sums = convolve_exactly(image.builder, image[:, None].value, weights[None].value, flat)
    return image.like(sums)[:, 0]
