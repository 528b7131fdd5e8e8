"""What passes ask of a list of instructions: who reads and writes what, and where its loops are."""

from csm.runtime.ir.instructions import Instruction, Jump, Label, Map
from csm.runtime.ir.values import Storage, Value


class Uses:
    """`readers` has an instruction once for each input. `writers` has only the last."""

    def __init__(self, instructions: list[Instruction]) -> None:
        self.readers: dict[Storage, list[Instruction]] = {}
        self.writers: dict[Storage, Instruction] = {}
        self._blocks: dict[Instruction, int] = {}
        block = 0
        for instruction in instructions:
            block += isinstance(instruction, (Label, Jump))
            self._blocks[instruction] = block
            for value in instruction.inputs:
                if not value.is_invariant:
                    self.readers.setdefault(value.storage, []).append(instruction)
            for value in instruction.outputs:
                self.writers[value.storage] = instruction

    def share_block(self, first: Instruction, second: Instruction) -> bool:
        """Whether no jump or label comes between them."""
        return self._blocks[first] == self._blocks[second]

    def sole_reader(self, writer: Instruction) -> Instruction | None:
        """What reads the output, if that happens only once and in the same block."""
        readers = self.readers.get(writer.outputs[0].storage, [])
        return readers[0] if len(readers) == 1 and self.share_block(writer, readers[0]) else None

    def source(self, reader: Instruction) -> Instruction | None:
        """What made the first input, if that is all of its output and is in the same block."""
        writer = self.writers.get(reader.inputs[0].storage)
        is_whole = writer and is_all_of(reader.inputs[0], writer.outputs[0])
        return writer if writer and is_whole and self.share_block(writer, reader) else None

    def source_before_widening(self, reader: Instruction) -> Instruction | None:
        """The same, but where that only widens halves, what made those."""
        writer = self.source(reader)
        is_widening = isinstance(writer, Map) and writer.function == "widen"
        return self.source(writer) if writer and is_widening else writer


def is_all_of(view: Value, output: Value) -> bool:
    """Whether it has the same elements in the same order, perhaps in another shape."""
    return view.storage is output.storage and view.is_dense and view.size == output.size


def loops(instructions: list[Instruction]) -> dict[Instruction, list[Instruction]]:
    """Each loop's instructions, by the label at its top. An outer loop comes before its inner."""
    ends = {x.target: place for place, x in enumerate(instructions) if isinstance(x, Jump)}
    return {
        top: instructions[place : ends[top] + 1]
        for place, top in enumerate(instructions)
        if isinstance(top, Label) and ends.get(top, 0) > place
    }


def written_by(instructions: list[Instruction]) -> set[Storage]:
    return {value.storage for instruction in instructions for value in instruction.outputs}
