"""Settle where a run of kernels keeps its intermediates, so that copying it takes little work."""

from itertools import groupby

from csm.dtypes import DType
from csm.runtime.execution.offsets import Spans, lifetimes, place_buffers
from csm.runtime.ir.instructions import Instruction, Launch, Repeat
from csm.runtime.ir.values import Buffer, Storage, Value


def bundle(instructions: list[Instruction]) -> list[Instruction]:
    """Each run of launches becomes a `Repeat`. There must be no jump."""
    spans, bundled, end = lifetimes(instructions), list[Instruction](), 0
    for kind, group in groupby(instructions, type):
        run = list(group)
        start, end = end, end + len(run)
        made = {x.storage: spans[x.storage] for each in run for x in each.outputs}
        private = {x: span for x, span in made.items() if start <= span[0] and span[1] < end}
        bundled += [_bundled(run, private)] if kind is Launch else run  # type: ignore[arg-type]
    return bundled


def _bundled(run: list[Launch], private: Spans) -> Repeat:
    offsets, workspace_bytes = place_buffers(private, run)
    written: dict[Storage, None] = {Buffer(workspace_bytes): None}
    written |= {x.storage: None for each in run for x in each.outputs if x.storage not in private}
    used = {x.storage: None for each in run for x in each.inputs if x.storage not in private}
    numbers = {storage: number for number, storage in enumerate(written | used)}
    places = [
        [
            (numbers.get(x.storage, 0), offsets.get(x.storage, 0) + x.byte_offset)
            for x in each.outputs + each.inputs
        ]
        for each in run
    ]
    operands = [Value(DType.uint8, None, storage) for storage in numbers]
    return Repeat(run[0].label, operands[len(written) :], operands[: len(written)], run, places, {})
