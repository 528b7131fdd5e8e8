"""Give every buffer an offset, so that buffers whose lives do not overlap share memory."""

from bisect import bisect
from heapq import heappop, heappush

from csm.runtime.instructions import Instruction, Jump, Label
from csm.runtime.values import Buffer, Storage

ALIGNMENT = 64
_UNBOUNDED = 1 << 100
# Then the end of the arena, so that a graph with many small gaps takes no quadratic time.
_GAPS_TRIED = 64


def lifetimes(instructions: list[Instruction]) -> dict[Storage, list[int]]:
    """The first and last position at which each storage matters, in order of first use."""
    spans: dict[Storage, list[int]] = {}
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


def place_buffers(spans: dict[Storage, list[int]]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset, and the size of them all.

    A buffer takes the place of a donor that dies as it is made, which is still in the cache, or
    else the lowest gap that fits it.
    """
    offsets: dict[Buffer, int] = {}
    live: list[tuple[int, int, int]] = []  # a heap, by when each dies
    handed_on: set[tuple[int, int]] = set()
    gaps = [(0, _UNBOUNDED)]
    total = 0
    for storage, (first, last) in spans.items():
        if type(storage) is not Buffer:
            continue
        while live and live[0][0] < first:
            died, start, end = heappop(live)
            if (died, start) not in handed_on:
                _free(gaps, start, end)
        size = aligned(storage.nbytes or 1)
        dying = [offsets[x] for x in storage.donors if x in offsets and spans[x][1] == first < last]
        if dying:
            offset = dying[0]
            handed_on.add((first, offset))
        else:
            offset = _take(gaps, size)
        heappush(live, (last, offset, offset + size))
        offsets[storage], total = offset, max(total, offset + size)
    return offsets, total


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
