"""Find softmax among the maps and reductions that spell it out, and make it one map over rows."""

import math

from csm.dtypes import DType
from csm.runtime.ir.instructions import Instruction, Map, Reduce
from csm.runtime.ir.uses import Uses, is_all_of
from csm.runtime.ir.values import Value
from csm.runtime.passes import dead_code
from csm.runtime.passes.chains import rows_of, spread_of
from csm.runtime.passes.target import Target


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    powers = [x for x in instructions if _is(x, "exp") and x.outputs[0].dtype is DType.float32]
    if not powers:
        return instructions
    uses = Uses(instructions)
    replacements = dict(filter(None, [_around(each, uses) for each in powers]))
    return dead_code.run([replacements.get(each, each) for each in instructions], target)


def _around(powers: Instruction, uses: Uses) -> tuple[Instruction, Map] | None:
    """The last map of the softmax that these powers are in, and what replaces it."""
    shift, readers = uses.source(powers), uses.readers.get(powers.outputs[0].storage, [])
    if not shift or not _is(shift, "subtract") or len(readers) != 2:
        return None
    (x, tops), last = shift.inputs, readers[-1]
    if not (_is(last, "divide") or _is(last, "multiply")) or uses.source(last) is not powers:
        return None
    rows = _reduced("maximum", x, tops, uses)
    sums = _reduced("add", last.inputs[0], last.inputs[1], uses, _is(last, "multiply"))
    (output,) = last.outputs
    if not rows or rows != sums or output.is_pinned or not uses.share_block(shift, last):
        return None
    inputs, outputs = [[each.view(rows, (rows[1], 1))] for each in (x, output)]
    return last, Map(last.label, inputs, outputs, "softmax")


def _reduced(
    function: str, x: Value, spread: Value, uses: Uses, is_inverted: bool = False
) -> tuple[int, int] | None:
    """The rows of `x`, if `spread` repeats that reduction of each along it."""
    writer = uses.writers.get(spread.storage)
    if not writer or x.is_pinned or spread.is_pinned or not x.is_dense:
        return None
    rows = spread_of(spread, writer.outputs[0])
    if is_inverted:
        writer = _behind(writer, "divide", 1, uses, constant=0)
    elif function == "maximum":  # JAX gives it an initial value
        floors = [_behind(writer, "maximum", -math.inf, uses, place) for place in (0, 1)]
        writer = floors[0] or floors[1] or writer
    if type(writer) is not Reduce or writer.function != function or rows_of(writer) != rows:
        return None
    (source,) = writer.inputs
    return rows if is_all_of(source, x) and source.offset == x.offset else None


def _behind(
    each: Instruction, function: str, number: float, uses: Uses, constant: int
) -> Instruction | None:
    """What made the other operand, if this is that function of a number and all of a tensor."""
    if not _is(each, function) or each.inputs[constant].number != number:
        return None
    other = each.inputs[1 - constant]
    writer = uses.writers.get(other.storage)
    return writer if writer and is_all_of(other, writer.outputs[0]) else None


def _is(each: Instruction, function: str) -> bool:
    return type(each) is Map and each.function == function
