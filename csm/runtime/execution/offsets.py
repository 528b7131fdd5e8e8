"""Give every buffer an offset, so that buffers whose lives do not overlap share memory."""

from bisect import bisect
from collections.abc import Sequence

from csm.runtime.ir.instructions import Instruction, Jump, Label, Launch
from csm.runtime.ir.values import Buffer, Storage

Spans = dict[Storage, list[int]]
ALIGNMENT = 64
_UNBOUNDED = 1 << 100
# Then the end of the arena, so that a graph with many small gaps takes no quadratic time.
_GAPS_TRIED = 64


def lifetimes(instructions: list[Instruction]) -> Spans:
    """The first and last position at which each storage matters, in order of first use."""
    spans: Spans = {}
    labels: dict[Label, int] = {}
    for position, instruction in enumerate(instructions):
        for value in instruction.inputs:
            spans.setdefault(value.storage, [-1, position])[1] = position
        for value in instruction.outputs:
            spans.setdefault(value.storage, [position, position])[1] = position
        if type(instruction) is Label:
            labels[instruction] = position
        elif type(instruction) is Jump and instruction.target in labels:
            # What a loop uses from before it is needed again on its next pass.
            top = labels[instruction.target]
            for inside in instructions[top:position]:
                for value in (*inside.inputs, *inside.outputs):
                    if spans[value.storage][0] < top:
                        spans[value.storage][1] = position + 1
    return spans


def place_buffers(
    spans: Spans, instructions: Sequence[Instruction]
) -> tuple[dict[Storage, int], int]:
    """Each buffer's offset, and the size of them all.

    A buffer takes the place of a donor that dies as it is made, which is still in the cache, or
    else the lowest gap that fits it.
    """
    buffers = [storage for storage in spans if type(storage) is Buffer]
    by_death = sorted(buffers, key=lambda buffer: spans[buffer][1], reverse=True)
    donors = {x.outputs[0].storage: x.donors for x in instructions if type(x) is Launch}
    offsets: dict[Storage, int] = {}
    handed_on: set[Buffer] = set()
    gaps = [(0, _UNBOUNDED)]
    total = 0
    for buffer in buffers:
        birth = spans[buffer][0]
        while spans[by_death[-1]][1] < birth:
            if (dead := by_death.pop()) not in handed_on:
                _free(gaps, offsets[dead], offsets[dead] + _room_for(dead))
        if dying := [x for x in donors.get(buffer, ()) if x in offsets and spans[x][1] == birth]:
            offsets[buffer] = offsets[dying[0]]
            handed_on.add(dying[0])
        else:
            offsets[buffer] = _take(gaps, _room_for(buffer))
            total = max(total, offsets[buffer] + _room_for(buffer))
    return offsets, total


def _room_for(buffer: Buffer) -> int:
    return aligned(buffer.nbytes or 1)


def _take(gaps: list[tuple[int, int]], size: int) -> int:
    index = 0
    while gaps[index][1] - gaps[index][0] < size:
        index = index + 1 if index < _GAPS_TRIED else len(gaps) - 1
    start, end = gaps[index]
    if start + size < end:
        gaps[index] = start + size, end
    else:
        del gaps[index]
    return start


def _free(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    low = high = bisect(gaps, (start, end))
    if gaps[high][0] == end:
        end, high = gaps[high][1], high + 1
    if low and gaps[low - 1][1] == start:
        start, low = gaps[low - 1][0], low - 1
    gaps[low:high] = [(start, end)]


def aligned(size: int) -> int:
    return (size + ALIGNMENT - 1) & -ALIGNMENT
