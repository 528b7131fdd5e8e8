"""What a plan is made of before fusion and memory planning: a flat list of these."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from csm.dtypes import Array
from csm.native.core.kernel import Kernel
from csm.ops.context import Context
from csm.runtime.values import Buffer, Storage, Value

HostFunction = Callable[[Context, Sequence[Array]], list[Array]]
# "add", "subtract" or "multiply", and an invariant value that is the same at every pixel or row;
# or "residual", and a tensor like the output.
Term = tuple[str, Value]


class Instruction:
    """It is `removable` if all that it does is write its outputs, and it cannot fail."""

    removable = False

    def __init__(self, label: str, inputs: list[Value], outputs: list[Value]) -> None:
        self.label = label
        self.inputs = inputs
        self.outputs = outputs


class Host(Instruction):
    """Python code, usually an op's NumPy kernel. Its outputs are slots.

    Code that `borrows` keeps no input, though it may return a view of one.
    """

    def __init__(
        self,
        label: str,
        function: HostFunction,
        inputs: list[Value],
        outputs: list[Value],
        borrows: bool = False,
        writes_state: bool = False,
    ) -> None:
        super().__init__(label, inputs, outputs)
        self.function = function
        self.borrows = borrows
        self.writes_state = writes_state


def hand_over(context: Context, tensors: Sequence[Array]) -> list[Array]:
    return list(tensors)


class Native(Instruction):
    """A kernel, whose operands are its one output and then its inputs."""

    def __init__(self, label: str, kernel: Kernel, inputs: list[Value], output: Value) -> None:
        super().__init__(label, inputs, [output])
        self.kernel = kernel


class Layer(Native):
    """A finished kernel that can compute just some lines of its output, an image of `shape`.

    `weights` counts what each pixel is multiplied by. `other_inputs` are those beside the image
    that the kernel really reads.
    """

    other_inputs: list[Value]
    shape: tuple[int, ...]
    weights: int


class Bundle(Instruction):
    """Kernels that run in turn, each with its label and the `places` of its operands.

    A place is a position among the outputs and then the inputs, and a byte offset from that one.
    """

    def __init__(
        self,
        labels: list[str],
        kernels: list[Kernel],
        places: list[list[tuple[int, int]]],
        inputs: list[Value],
        outputs: list[Value],
    ) -> None:
        super().__init__(labels[0], inputs, outputs)
        self.labels = labels
        self.kernels = kernels
        self.places = places


class Map(Instruction):
    """An elementwise function of inputs that have the output's shape. "copy" just moves one."""

    removable = True

    def __init__(
        self,
        label: str,
        function: str,
        inputs: list[Value],
        output: Value,
        barrier: bool = False,
    ) -> None:
        self.label, self.inputs, self.outputs = label, inputs, [output]  # `super` takes longer
        self.function = function
        # It overwrites a loop's state, so the work that comes before it must be done before it.
        self.is_barrier = barrier


class Reduce(Instruction):
    """Along the middle axis of a dense input of shape [outer, length, inner]."""

    removable = True

    def __init__(self, label: str, function: str, source: Value, output: Value) -> None:
        super().__init__(label, [source], [output])
        self.function = function


class Finishing(Instruction):
    """A product or window kernel, which can do the elementwise work that follows it.

    `create` makes the kernel, once it is settled what that work is. With `line_weights`, it
    becomes a `Layer` with that many weights.
    """

    removable = True

    def __init__(
        self,
        label: str,
        create: Callable[..., Kernel],
        inputs: list[Value],
        output: Value,
        line_weights: int | None = None,
    ) -> None:
        super().__init__(label, inputs, [output])
        self.create = create
        self.line_weights = line_weights
        self.channels = output.dims[-1]
        self.terms: list[Term] = []
        self.residual: Value | None = None
        self.lowest, self.highest = -math.inf, math.inf


class Label(Instruction):
    def __init__(self) -> None:
        super().__init__("", [], [])


class Jump(Instruction):
    """Always, or given a scalar `unless`, when that is false."""

    def __init__(self, label: str, target: Label, unless: Value | None = None) -> None:
        super().__init__(label, [unless] if unless else [], [])
        self.target = target


class Return(Instruction):
    def __init__(self, results: list[Value]) -> None:
        super().__init__("result", results, [])


class Uses:
    """Who reads each buffer, and which instructions no jump separates."""

    def __init__(self, instructions: list[Instruction]) -> None:
        self.readers: dict[Storage, list[Instruction]] = {}
        self._blocks: dict[Instruction, int] = {}  # but for the first, which is often the only one
        block = 0
        for instruction in instructions:
            block += type(instruction) is Label or type(instruction) is Jump
            if block:
                self._blocks[instruction] = block
            for value in instruction.inputs:
                if type(value.storage) is Buffer:
                    self.readers.setdefault(value.storage, []).append(instruction)

    def share_block(self, first: Instruction, second: Instruction) -> bool:
        return self._blocks.get(first) == self._blocks.get(second)

    def sole_reader(self, writer: Instruction) -> Instruction | None:
        """What reads the output, if that happens only once and with no jump in between."""
        readers = self.readers.get(writer.outputs[0].storage, [])
        return readers[0] if len(readers) == 1 and self.share_block(writer, readers[0]) else None
