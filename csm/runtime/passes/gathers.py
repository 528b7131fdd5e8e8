"""Rows that are gathered only to be pooled, as in a bag of embeddings, need no copy."""

from csm.dtypes import DType
from csm.runtime.ir.instructions import Gather, GatherReduce, Instruction, Reduce
from csm.runtime.ir.uses import Uses, is_all_of
from csm.runtime.passes.target import Target


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    uses = Uses(instructions)
    replacements: dict[Instruction, Instruction | None] = {}
    for gather in [x for x in instructions if isinstance(x, Gather) and x.axis == 0]:
        if isinstance(reduction := uses.sole_reader(gather), Reduce):
            (table, _), (rows,) = gather.inputs, reduction.inputs
            _, length, inner = rows.dims
            is_by_rows = 1 < inner == table.size // table.dims[0]
            if is_by_rows and is_all_of(rows, *gather.outputs) and rows.dtype is DType.float32:
                replacements[reduction] = None
                replacements[gather] = GatherReduce(
                    gather.label, gather.inputs, reduction.outputs, reduction.function, length
                )
    return [kept for each in instructions if (kept := replacements.get(each, each))]
