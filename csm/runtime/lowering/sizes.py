"""Refuse a result that is too large to exist. As a view, it would cost only time."""

import math

from csm.dtypes import MAX_DIMENSIONS, Array, DType, Shape, check_rank, format_shape, nominal_size
from csm.errors import Code, Error
from csm.runtime.ir.instructions import Routine
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.program import Operation
from csm.runtime.ir.values import Slot, Value, size_of


def refusal(
    operation: Operation, inputs: list[Value], shapes: list[Shape], limit: int
) -> Routine | None:
    """The step that fails, if the call ever gets to it."""
    for dtype, shape in zip(operation.dtypes, shapes, strict=False):
        size = size_of(shape) or _nominal_size(shape)
        if size * dtype.numpy.itemsize > limit and all(
            size > _nominal_size(x.shape) for x in inputs
        ):
            outputs = [Value(each, None, Slot()) for each in operation.dtypes]
            reason = "its result is too large"
            return Routine(operation.label, inputs, outputs, reason, _refuse, (shape, dtype))
    return None


def _nominal_size(shape: Shape) -> float:
    if shape is None or None in shape:
        return 0
    return nominal_size(shape) if len(shape) <= MAX_DIMENSIONS else math.inf  # type: ignore[arg-type]


def _refuse(shape: Ints, dtype: DType, *_: object) -> list[Array]:
    check_rank(len(shape))
    problem = f"its result, {dtype}{format_shape(shape)}, would pass the memory limit"
    raise Error(Code.RESOURCE_EXHAUSTED, problem)
