"""Give Python code a tensor from before a loop as an array that is made once, not on every pass."""

from csm.dtypes import DType
from csm.runtime.ir.instructions import Host, Instruction, Routine, hand_over
from csm.runtime.ir.uses import loops, written_by
from csm.runtime.ir.values import Buffer, Slot, Value
from csm.runtime.passes.target import Target

# A smaller one is copied in less time than a step takes.
_FEWEST_BYTES = 4096
_REASON = "it hands a tensor to Python code in a loop"


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    exports = {top: _exports_for(body) for top, body in loops(instructions).items()}
    return [new for each in instructions for new in (*exports.get(each, ()), each)]


def _exports_for(loop: list[Instruction]) -> list[Routine]:
    """The steps that fill some slots, which the loop's own steps are changed to read."""
    written, slots = written_by(loop), dict[Buffer, Slot]()
    exports = []
    for host in [instruction for instruction in loop if isinstance(instruction, Host)]:
        for place, x in enumerate(host.inputs):
            buffer = x.storage
            if type(buffer) is Buffer and buffer not in written and buffer.nbytes >= _FEWEST_BYTES:
                if buffer not in slots:
                    slots[buffer], whole = Slot(), Value(DType.uint8, (buffer.nbytes,), buffer)
                    copy = whole.moved_to(slots[buffer])
                    exports.append(Routine(host.label, [whole], [copy], _REASON, hand_over))
                host.inputs[place] = Value(x.dtype, x.shape, slots[buffer], x.strides, x.offset)
    return exports
