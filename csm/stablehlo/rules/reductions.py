"""Ops with a function of scalars for a region."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from csm.dtypes import DType
from csm.errors import unimplemented
from csm.ops.xla.bodies import is_neutral
from csm.ops.xla.dimensions import SliceDimensions, other_axes
from csm.stablehlo.building import Tensor, constant
from csm.stablehlo.bytecode.reader import Block
from csm.stablehlo.rules.elementwise import convert
from csm.stablehlo.translation import Call, Value, translates

_REDUCTIONS = {
    "AddV2": "Sum",
    "Mul": "Prod",
    "Maximum": "Max",
    "Minimum": "Min",
    "LogicalAnd": "All",
    "LogicalOr": "Any",
}


def _halves(call: Call, block: Block, operands: Sequence[Tensor]) -> list[list[Tensor]]:
    """The first and the second half of the operands, in the dtypes that the function takes."""
    kinds = call.argument_types(block)
    if any(
        kind.quantization and x.dtype is not kind.dtype
        for x, kind in zip(operands, kinds, strict=True)
    ):
        raise unimplemented("a region that widens quantised elements is not supported")
    pairs = zip(operands, kinds, strict=True)
    promoted = [convert(call.build, x, kind.dtype) for x, kind in pairs]
    return [promoted[: len(operands) // 2], promoted[len(operands) // 2 :]]


@translates("reduce")
def _reduce(call: Call, *operands: Tensor) -> Value:
    build, (region,), axes = call.build, call.regions, call.integers("dimensions")
    (inputs, initial), body = _halves(call, region, operands), call.body(region)
    other_axes(inputs[0].rank, axes, "the input")
    if body.simple not in _REDUCTIONS:
        return build.apply(
            "XlaVariadicReduceV2", inputs, initial, dimensions_to_reduce=axes, reducer=body
        )
    total = build(_REDUCTIONS[body.simple], inputs[0], axes)
    if initial[0].value is not None and is_neutral(initial[0].value, body.simple):
        return total
    return build(body.simple, total, initial[0])


def reduce_window(call: Call, block: Block, operands: Sequence[Tensor], *geometry: Any) -> Value:
    (inputs, initial), body = _halves(call, block, operands), call.body(block)
    if len(inputs) == 1:
        return call.build("XlaReduceWindow", *inputs, *initial, *geometry, computation=body)
    return call.build.apply("HloReduceWindow", inputs, initial, *geometry, computation=body)


def padding_of(call: Call) -> Tensor:
    return constant(np.array(call.integers("padding"), np.int64).reshape(-1, 2))


@translates("reduce_window")
def _reduce_window(call: Call, *operands: Tensor) -> Value:
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    geometry = map(call.integers, names)
    return reduce_window(call, call.regions[0], operands, *geometry, padding_of(call))


@translates("select_and_scatter")
def _select_and_scatter(call: Call, x: Tensor, source: Tensor, initial: Tensor) -> Value:
    select, scatter = map(call.body, call.regions)
    window = call.integers("window_dimensions"), call.integers("window_strides"), padding_of(call)
    (source,), (initial,) = _halves(call, call.regions[1], [source, initial])
    return call.build(
        "XlaSelectAndScatter", x, *window, source, initial, select=select, scatter=scatter
    )


@translates("scatter")
def _scatter(call: Call, *operands: Tensor) -> Value:
    build, (region,), count = call.build, call.regions, len(operands) // 2
    inputs, updates = _halves(call, region, operands[:count] + operands[count + 1 :])
    numbers = SliceDimensions(
        call.integers("update_window_dims"),
        call.integers("inserted_window_dims"),
        call.integers("scatter_dims_to_operand_dims"),
        call.integer("index_vector_dim"),
        call.integers("input_batching_dims"),
        call.integers("scatter_indices_batching_dims"),
    )
    attrs = {"dimension_numbers": numbers, "update_computation": call.body(region)}
    indices = build.indices(operands[count])
    if count == 1:
        return build("XlaScatter", *inputs, indices, *updates, **attrs, indices_are_sorted=False)
    return build.apply("HloScatter", inputs, indices, updates, **attrs)


def sort(call: Call, block: Block, inputs: Sequence[Tensor], axis: int) -> list[Tensor]:
    dimension, body = constant(axis, DType.int32), call.body(block)
    return call.build.apply(
        "XlaVariadicSort", list(inputs), dimension, comparator=body, is_stable=True
    )


@translates("sort")
def _sort(call: Call, *inputs: Tensor) -> Value:
    return sort(call, call.regions[0], inputs, call.integer("dimension"))


@translates("map")
def _map(call: Call, *inputs: Tensor) -> Value:
    body = call.body(call.regions[0])
    return call.build("HloMap", list(inputs), computation=body, dtype=call.result.dtype)
