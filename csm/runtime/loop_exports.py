"""Give Python code a tensor from before a loop as an array that is made once, not on every pass."""

from csm.dtypes import DType
from csm.runtime.instructions import Host, Instruction, Jump, Label, hand_over
from csm.runtime.values import Buffer, Slot, Value

# A smaller one is copied in less time than a step takes.
_FEWEST_BYTES = 4096


def export_before_loops(instructions: list[Instruction]) -> list[Instruction]:
    # A loop's jump back comes after any jump forward to the same label.
    ends = {x.target: position for position, x in enumerate(instructions) if type(x) is Jump}
    changed: list[Instruction] = []
    for position, instruction in enumerate(instructions):
        if type(instruction) is Label:
            changed += _exports_for(instructions[position : ends.get(instruction, 0)])
        changed.append(instruction)
    return changed


def _exports_for(loop: list[Instruction]) -> list[Host]:
    """The steps that fill some slots, which the loop's own steps are changed to read."""
    written = {value.storage for instruction in loop for value in instruction.outputs}
    exports: dict[Buffer, Host] = {}
    for host in [instruction for instruction in loop if type(instruction) is Host]:
        for place, x in enumerate(host.inputs):
            buffer = x.storage
            if type(buffer) is Buffer and buffer not in written and buffer.nbytes >= _FEWEST_BYTES:
                if buffer not in exports:
                    whole = Value(DType.uint8, (buffer.nbytes,), buffer)
                    exports[buffer] = Host(host.label, hand_over, [whole], [whole.moved_to(Slot())])
                slot = exports[buffer].outputs[0].storage
                host.inputs[place] = Value(x.dtype, x.shape, slot, x.steps, x.offset)
    return list(exports.values())
