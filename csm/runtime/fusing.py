"""The passes that leave only kernels, NumPy steps and jumps among the instructions."""

from csm.dtypes import DType
from csm.native.kernels.moving import GatherRows
from csm.native.kernels.reducing import GatheredReduction
from csm.runtime.chains import fuse_chains
from csm.runtime.epilogues import fuse_epilogues
from csm.runtime.instructions import Instruction, Layer, Map, Native, Reduce, Return, Uses
from csm.runtime.values import Storage, Value


def fuse(instructions: list[Instruction], results: list[Value], threads: int) -> list[Instruction]:
    instructions = _remove_unused([*instructions, Return(results)])
    instructions = fuse_epilogues(instructions)
    instructions = _fuse_gathers(instructions, threads)
    instructions = fuse_chains(instructions, threads)
    if any(type(instruction) is Layer for instruction in instructions):
        from csm.runtime.banding import fuse_bands  # which only models of images need

        instructions = fuse_bands(instructions, threads)
    return instructions[:-1]


def _remove_unused(instructions: list[Instruction]) -> list[Instruction]:
    needed: set[Storage] = set()
    kept = []
    for instruction in reversed(instructions):
        # A loop's state is read again by what comes earlier in the list.
        is_barrier = isinstance(instruction, Map) and instruction.is_barrier
        if not instruction.removable or is_barrier or instruction.outputs[0].storage in needed:
            for value in instruction.inputs:
                needed.add(value.storage)
            kept.append(instruction)
    return kept[::-1]


def _fuse_gathers(instructions: list[Instruction], threads: int) -> list[Instruction]:
    """Rows that are gathered only to be pooled, as in a bag of embeddings, need no copy."""
    gathers = [x for x in instructions if type(x) is Native and type(x.kernel) is GatherRows]
    if not (gathers and any(type(x) is Reduce and x.inputs[0].dims[2] > 1 for x in instructions)):
        return instructions
    uses = Uses(instructions)
    replacements: dict[Instruction, Instruction | None] = {}
    for gather in gathers:
        assert type(gather.kernel) is GatherRows
        if gather.kernel.outer == 1 and (reduction := _pooling_of(gather, gather.kernel, uses)):
            kernel = GatheredReduction(
                gather=gather.kernel,
                function=reduction.function,
                length=reduction.inputs[0].dims[1],
                threads=threads,
            )
            replacements[gather] = Native(gather.label, kernel, gather.inputs, *reduction.outputs)
            replacements[reduction] = None
    return [kept for each in instructions if (kept := replacements.get(each, each))]


def _pooling_of(gather: Native, kernel: GatherRows, uses: Uses) -> Reduce | None:
    """The reduction that alone reads the rows, all of them, and combines each with the next."""
    if type(reduction := uses.sole_reader(gather)) is not Reduce:
        return None
    (rows,), (source,) = gather.outputs, reduction.inputs
    is_whole = source.size == rows.size and rows.dtype is DType.float32
    is_by_rows = 4 < kernel.row_bytes == 4 * source.dims[2]
    return reduction if is_whole and is_by_rows else None
