"""Fuse elementwise maps, and reductions along rows, into chains that pass over memory once.

A chain has one output. It works on `rows` rows of `length` elements, and each of its members deals
either in whole rows or in one value per row. Layer norm and softmax are such chains.
"""

from __future__ import annotations

from csm.dtypes import DType
from csm.native.kernels.chain import Chain
from csm.native.kernels.moving import Transpose
from csm.native.kernels.reducing import Reduction
from csm.native.kernels.stages import MAX_FUNCTIONS, Apply, Load
from csm.runtime.builder import map_name
from csm.runtime.instructions import Instruction, Map, Native, Reduce, Uses
from csm.runtime.values import Buffer, Storage, Value

# A chain holds whole rows in the cache.
_LONGEST_ROW = 8192

_Geometry = tuple[int, int]


class _Group:
    """The members, last first, and their (rows, length) once a reduction or spread settles that."""

    def __init__(self, root: Map | Reduce) -> None:
        self.members = [root]
        self.geometry = _rows_of(root)

    def admit(self, member: Map | Reduce, readers: list[Instruction]) -> bool:
        output = member.outputs[0]
        views = [x for reader in readers for x in reader.inputs if x.storage is output.storage]
        demands = {self.geometry, _rows_of(member)}
        for view in views:
            if not (view.is_dense and view.size == output.size):
                spread = _spread_of(view, output)
                if spread is None:
                    return False
                demands.add(spread)
        demands.discard(None)
        if len(demands) > 1 or len(self.members) == MAX_FUNCTIONS:
            return False
        self.members.append(member)
        self.geometry = demands.pop() if demands else None
        return True


def fuse_chains(instructions: list[Instruction], threads: int) -> list[Instruction]:
    """Each `Map` and `Reduce` becomes part of a `Native`, in the place of its chain's last."""
    uses = Uses(instructions)
    groups: dict[Instruction, _Group] = {}
    for instruction in reversed(instructions):
        if type(instruction) is Map or (type(instruction) is Reduce and _rows_of(instruction)):
            assert isinstance(instruction, Map | Reduce)
            groups[instruction] = _joined_group(instruction, uses, groups) or _Group(instruction)
    fused: list[Instruction] = []
    for instruction in instructions:
        if group := groups.get(instruction):
            if group.members[0] is instruction:
                fused.append(_as_transpose(group, threads) or _Writer(group).chain(threads))
        elif type(instruction) is Reduce:
            outer, length, inner = instruction.inputs[0].dims
            kernel = Reduction(
                function=instruction.function,
                outer=outer,
                length=length,
                inner=inner,
                threads=threads,
            )
            fused.append(
                Native(instruction.label, kernel, instruction.inputs, *instruction.outputs)
            )
        else:
            fused.append(instruction)
    return fused


def _joined_group(
    member: Map | Reduce, uses: Uses, groups: dict[Instruction, _Group]
) -> _Group | None:
    storage = member.outputs[0].storage
    readers = uses.readers.get(storage, [])
    group = groups.get(readers[0]) if readers else None
    if not group or (type(storage) is Buffer and storage.pinned):
        return None
    root = group.members[0]
    if not uses.share_block(root, member) or (type(root) is Map and root.is_barrier):
        return None
    is_private = False not in [groups.get(reader) is group for reader in readers]
    return group if is_private and group.admit(member, readers) else None


def _rows_of(instruction: Map | Reduce) -> _Geometry | None:
    if type(instruction) is Reduce:
        outer, length, inner = instruction.inputs[0].dims
        if inner == 1 and length <= _LONGEST_ROW:
            return outer, length
    return None


def _spread_of(view: Value, whole: Value) -> _Geometry | None:
    """The geometry in which `view` repeats each element of `whole` along a row."""
    rows, length = whole.size, view.size // whole.size
    walk = ((rows, length), (1, 0)) if rows > 1 else ((length,), (0,))
    fits = view.walk == walk and view.dtype is DType.float32 and length <= _LONGEST_ROW
    return (rows, length) if fits else None


def _buffer_filled_by(x: Value) -> Buffer | None:
    """Its buffer, if that is written just once and holds nothing else."""
    if type(buffer := x.storage) is not Buffer or buffer.pinned:
        return None
    return buffer if x.is_dense and x.size * x.itemsize == buffer.nbytes else None


def _as_transpose(group: _Group, threads: int) -> Native | None:
    root = group.members[0]
    source, output = root.inputs[0], root.outputs[0]
    if len(group.members) > 1 or root.function != "copy" or source.itemsize != 4:
        return None
    shape, strides = source.walk
    if not output.is_dense or strides[-1] in (0, 1) or 1 not in strides:
        return None
    kernel = Transpose(shape=shape, strides=strides, axis=strides.index(1), threads=threads)
    return Native(root.label, kernel, [source], output)


class _Writer:
    """Spells one group out as a chain's stages."""

    def __init__(self, group: _Group) -> None:
        self._members = group.members
        self._output = group.members[0].outputs[0]
        self._rows, self._length = group.geometry or (self._output.size, 1)
        self._stages: list[Load | Apply] = []
        self._operands: list[Value] = []
        self._computed: dict[Storage, tuple[int, int]] = {}
        self._fetched: dict[object, int] = {}

    def chain(self, threads: int) -> Native:
        for member in reversed(self._members):
            output = member.outputs[0]
            sources = tuple([self._stage_of(value) for value in member.inputs])
            if member.function == "copy":
                stage = sources[0]
            else:
                function = member.function if type(member) is Map else f"{member.function}_rows"
                name = map_name(function, member.inputs[-1].dtype)
                stage = self._add(Apply(name, sources, output.itemsize, self._is_per_row(output)))
            self._computed[output.storage] = stage, output.size
        assert stage == len(self._stages) - 1
        kernel = Chain(
            stages=self._stages,
            output=self._load(0, self._output),
            rows=self._rows,
            length=self._length,
            threads=threads,
        )
        if buffer := _buffer_filled_by(self._output):
            buffer.donors = self._donors()
        return Native(self._members[0].label, kernel, self._operands, self._output)

    def _donors(self) -> list[Buffer]:
        """The operands of which each element is needed only by the block that would replace it."""
        size, itemsize = self._output.size, self._output.itemsize
        unfit = [
            x.storage
            for x in self._operands
            if not (x.size == size and x.itemsize == itemsize and _buffer_filled_by(x))
        ]
        return [x.storage for x in self._operands if x.storage not in unfit]  # type: ignore[misc]

    def _stage_of(self, value: Value) -> int:
        computed, size = self._computed.get(value.storage, (None, 0))
        if computed is not None and size == value.size:
            return computed
        key = value.storage, value.offset, value.walk
        if key not in self._fetched and computed is not None:
            self._fetched[key] = self._add(Apply("spread_float32", (computed,), 4, True))
        elif key not in self._fetched:
            self._operands.append(value)
            self._fetched[key] = self._add(self._load(len(self._operands), value))
        return self._fetched[key]

    def _load(self, operand: int, value: Value) -> Load:
        return Load(operand, *value.walk, value.itemsize, self._is_per_row(value))

    def _is_per_row(self, value: Value) -> bool:
        return value.size == self._rows

    def _add(self, stage: Load | Apply) -> int:
        self._stages.append(stage)
        return len(self._stages) - 1
