"""Settle where a run of kernels keeps its intermediates, so that copying it takes little work."""

from itertools import groupby

from csm.dtypes import DType
from csm.runtime.arena import lifetimes, place_buffers
from csm.runtime.instructions import Bundle, Instruction, Native, Return
from csm.runtime.values import Buffer, Storage, Value


def bundle(instructions: list[Instruction], results: list[Value]) -> list[Instruction]:
    """Each run of `Native` instructions, among which is no jump, becomes a `Bundle`."""
    spans = lifetimes([*instructions, Return(results)])
    bundled: list[Instruction] = []
    start = 0
    for is_native, group in groupby(instructions, lambda each: isinstance(each, Native)):
        run = list(group)
        end = start + len(run)
        if is_native:
            made = {x.storage: spans[x.storage] for each in run for x in each.outputs}
            private = {
                storage: span
                for storage, span in made.items()
                if type(storage) is Buffer and start <= span[0] and span[1] < end
            }
            bundled.append(_bundled(run, private))  # type: ignore[arg-type]
        else:
            bundled += run
        start = end
    return bundled


def _bundled(run: list[Native], private: dict[Storage, list[int]]) -> Bundle:
    offsets, workspace_bytes = place_buffers(private)
    written: dict[Storage, None] = {Buffer(workspace_bytes): None}
    written |= {x.storage: None for each in run for x in each.outputs if x.storage not in private}
    used = {x.storage: None for each in run for x in each.inputs if x.storage not in private}
    numbers = {storage: number for number, storage in enumerate(written | used)}
    places = [
        [
            (numbers.get(x.storage, 0), offsets.get(x.storage, 0) + x.byte_offset)  # type: ignore[arg-type]
            for x in each.outputs + each.inputs
        ]
        for each in run
    ]
    operands = [Value(DType.uint8, None, storage) for storage in numbers]
    outputs, inputs = operands[: len(written)], operands[len(written) :]
    return Bundle(
        [each.label for each in run], [each.kernel for each in run], places, inputs, outputs
    )
