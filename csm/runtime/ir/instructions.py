"""What a plan is made of: a flat list of these. They are data, and their values carry the dtypes.

An input is dense unless its instruction says that it may be any view.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal

from csm.dtypes import Array, DType
from csm.native.core.kernel import Kernel
from csm.native.kernels.geometry import Geometry
from csm.native.kernels.stages import Apply, Load
from csm.ops.context import Context
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import Record
from csm.runtime.ir.values import Buffer, Value


class Instruction(Record):
    """`label` names its node. It `is_removable` if it only writes its output, and cannot fail."""

    label: str
    inputs: list[Value]
    outputs: list[Value]
    is_removable = False


class Map(Instruction):
    """An elementwise function of views that have the output's shape. "copy" just moves one.

    A barrier overwrites a loop's state, so the work that comes before it must be done before it.
    """

    function: str
    is_barrier: bool = False
    is_removable = True


class Reduce(Instruction):
    """Along the middle axis of an input of shape [outer, length, inner]."""

    function: str
    is_removable = True


class Chain(Instruction):
    """Maps and reductions of views, in one pass over `rows` rows of `length` elements."""

    stages: list[Load | Apply]
    rows: int
    length: int


class Accumulation(Instruction):
    """It makes each element in a register, and so can apply an epilogue and a clamp on the way.

    Each step of the epilogue has one of the last inputs. For "add", "subtract" and "multiply" that
    is a view of a parameter, the same at every row or pixel. For "residual" it is like the output.
    """

    epilogue = tuple[str, ...]()
    clamp = -math.inf, math.inf
    activation = ""  # a map after the clamp, for a `MatMul`
    precision = "float32"  # to which it may narrow its float32 inputs
    is_removable = True

    def like(self, other: Accumulation) -> Accumulation:
        """Having taken the precision of the one that it stands for."""
        self.precision = other.precision
        return self


class MatMul(Accumulation):
    """[..., rows, depth] by [..., depth, columns]: any views, if the first has dense rows."""


class Attention(Instruction):
    """A `MatMul`, a `Chain` of its rows and a `MatMul` of those, run a few rows at a time.

    Its output is the last one's, but may be any view with dense rows.
    """

    layers: tuple[MatMul, Chain, MatMul]


class Windowed(Accumulation):
    """Its first input, and its output, are channels-last images."""

    window: Geometry


class Convolution(Windowed):
    """By filters of shape [*sizes, channels of a group, count], which may be a parameter's view."""


class Narrow(Instruction):
    """Each pixel of an image, as integers and their scales."""


class Depthwise(Windowed):
    """Each channel by its own filter."""


class Pooling(Windowed):
    """The padding is left out of each window, unless it `pads_with_zeros`."""

    function: Literal["average", "largest"]
    pads_with_zeros: bool = False


class Bands(Instruction):
    """Layers that each read the one before, and run together a few lines of the image at a time."""

    layers: list[Accumulation]


class Gather(Instruction):
    """From a table, by indices along an axis."""

    axis: int = 0
    is_list_item: bool = False


class GatherReduce(Instruction):
    """Rows of a table, by indices, of which each run of `length` is reduced to one row."""

    function: str
    length: int


class PutRows(Instruction):
    """Its first input becomes the rows of the output that its second names. The rest stay."""


class Rearrangement(Instruction):
    """Of any view. If no kernel can take it on, it becomes copies."""

    before: Ints
    is_removable = True


class Pad(Rearrangement):
    """With its second input, of which each axis gets `before` at its start."""


class SpaceToBatch(Rearrangement):
    """Each spatial axis is first padded at its start with `before` zeros."""

    block: Ints


class BatchToSpace(Rearrangement):
    """Each spatial axis is then cropped at its start by `before`."""

    block: Ints


class Host(Instruction):
    """Python code, and the reason why it is not native. It takes any views, and gives slots."""

    reason: str

    @property
    def operations(self) -> Sequence[Operation]:
        return ()

    @property
    def borrows(self) -> bool:
        """Whether it keeps no input, though it may give a view of one."""
        has_effects = any(operation.has_effects for operation in self.operations)
        return not has_effects and DType.variant not in [x.dtype for x in self.outputs]


class NumPy(Host):
    operation: Operation

    @property
    def operations(self) -> Sequence[Operation]:
        return [self.operation]


class Segment(Host):
    """A program that is planned once reached, also for the values of the inputs `by_value`."""

    program: Program
    by_value: list[int]

    @property
    def operations(self) -> Sequence[Operation]:
        return self.program.operations


class Routine(Host):
    """`function(*arguments, context, inputs)`, for work that is no op's."""

    function: Callable[..., list[Array]]
    arguments: tuple[object, ...] = ()


def hand_over(context: Context, tensors: list[Array]) -> list[Array]:
    return tensors


class Label(Instruction):
    pass


class Jump(Instruction):
    """Always or, given a scalar as its input, when that is false."""

    target: Label


class Return(Instruction):
    pass


class Launch(Instruction):
    """The kernel that was chosen for `source`. Its operands are the output and then the inputs.

    It could as well write its output over any of its `donors`.
    """

    kernel: Kernel
    source: Instruction
    donors: Sequence[Buffer] = ()


class Repeat(Instruction):
    """The `launches` of a template, on other storage, and with the `labels` of other nodes.

    Each operand's place is a position among the outputs and then the inputs, and a byte offset.
    """

    launches: list[Launch]
    places: list[list[tuple[int, int]]]
    labels: dict[str, str]
