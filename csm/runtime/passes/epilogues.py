"""Fold bias, batch norm, residual adds, clamps and activations into the instruction before."""

import math

from csm.dtypes import DType
from csm.native.kernels.epilogue import MOST_STEPS
from csm.runtime.ir.instructions import Accumulation, Instruction, Map, MatMul
from csm.runtime.ir.uses import Uses, is_all_of
from csm.runtime.ir.values import Value
from csm.runtime.passes.target import Target

_ACTIVATIONS = "gelu", "gelu_by_tanh", "silu"


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    """An accumulation moves to the place of the last map that it absorbs."""
    uses = Uses(instructions)
    replacements: dict[Instruction, Instruction | None] = {}
    for first in [x for x in instructions if isinstance(x, Accumulation)]:
        last: Instruction = first
        while isinstance(follower := uses.sole_reader(last), Map) and follower not in replacements:
            if not _absorb(first, follower):
                break
            first.outputs = [first.outputs[0].moved_to(follower.outputs[0].storage)]
            replacements[last], replacements[follower], last = None, first, follower
    return [kept for each in instructions if (kept := replacements.get(each, each))]


def _absorb(into: Accumulation, follower: Map) -> bool:
    """Steps keep their order. Merged, as (x - m) * s into x * s - m * s, they could cancel."""
    (result,), function = into.outputs, follower.function
    if into.activation or result.dtype is not DType.float32:
        return False
    if function in _ACTIVATIONS and type(into) is MatMul and is_all_of(follower.inputs[0], result):
        into.activation = function
        return True
    if len(follower.inputs) != 2:
        return False
    comes_first = follower.inputs[0].storage is result.storage
    seen, other = follower.inputs if comes_first else follower.inputs[::-1]
    if not is_all_of(seen, result):
        return False
    if function in ("maximum", "minimum"):
        if (bound := other.number) is not None:
            limit = max if function == "maximum" else min
            into.clamp = limit(into.clamp[0], bound), limit(into.clamp[1], bound)
        return bound is not None
    if into.clamp != (-math.inf, math.inf) or len(into.epilogue) == MOST_STEPS:
        return False
    is_term = function in ("add", "multiply") or (function == "subtract" and comes_first)
    if is_term and (row := _row_of(other, result.dims[-1])):
        into.epilogue, into.inputs = (*into.epilogue, function), [*into.inputs, row]
    elif function == "add" and other.is_dense and "residual" not in into.epilogue:
        into.epilogue, into.inputs = (*into.epilogue, "residual"), [*into.inputs, other]
    else:
        return False
    return True


def _row_of(value: Value, channels: int) -> Value | None:
    """The one row of a parameter that `value` repeats."""
    rows = value.reshaped((value.size // channels, channels)) if value.is_invariant else None
    is_repeated = rows and (rows.dims[0] == 1 or rows.strides[0] == 0)
    return rows.view((channels,), rows.strides[1:]) if rows and is_repeated else None
