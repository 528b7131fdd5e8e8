"""Drop the instructions whose output nothing reads."""

from csm.runtime.ir.instructions import Instruction, Map
from csm.runtime.ir.values import Storage
from csm.runtime.passes.target import Target


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    needed: set[Storage] = set()
    kept = []
    for instruction in reversed(instructions):
        # A loop's state is read again by what comes earlier in the list.
        is_barrier = isinstance(instruction, Map) and instruction.is_barrier
        if not instruction.is_removable or is_barrier or instruction.outputs[0].storage in needed:
            needed.update([value.storage for value in instruction.inputs])
            kept.append(instruction)
    return kept[::-1]
