"""Fuse elementwise maps, and reductions along rows, into chains that pass over memory once.

A chain has one output. It works on `rows` rows of `length` elements, and each of its members deals
either in whole rows or in one value per row. Layer norm and softmax are such chains.
"""

from __future__ import annotations

from csm.dtypes import DType
from csm.native.kernels.stages import MAX_FUNCTIONS, Apply, Load
from csm.runtime.ir.builder import map_name
from csm.runtime.ir.instructions import Chain, Instruction, Map, Reduce
from csm.runtime.ir.uses import Uses, is_all_of
from csm.runtime.ir.values import Storage, Value
from csm.runtime.passes.target import Target

# A chain holds whole rows in the cache, unless there are so many that all of them would cost more.
_LONGEST_ROW, _MANY_ROWS = 8192, 1024
_SPREADABLE = DType.float32, DType.float64

_Geometry = tuple[int, int]


class _Group:
    """The members, last first, and their (rows, length) once a reduction or spread settles that."""

    def __init__(self, root: Map | Reduce) -> None:
        self.members = [root]
        self.geometry = rows_of(root)

    def admit(self, member: Map | Reduce, readers: list[Instruction]) -> bool:
        output = member.outputs[0]
        views = [x for reader in readers for x in reader.inputs if x.storage is output.storage]
        demands = [self.geometry, rows_of(member)]
        for view in views:
            if not is_all_of(view, output):
                spread = spread_of(view, output)
                if spread is None:
                    return False
                demands.append(spread)
        geometry = next(filter(None, demands), None)
        if any(x and x != geometry for x in demands) or len(self.members) == MAX_FUNCTIONS:
            return False
        self.members.append(member)
        self.geometry = geometry
        return True


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    """A chain takes the place of its last member. Only a reduction down columns stays apart."""
    uses = Uses(instructions)
    groups: dict[Instruction, _Group] = {}
    for each in reversed(instructions):
        if isinstance(each, Map) or (isinstance(each, Reduce) and rows_of(each)):
            groups[each] = _joined_group(each, uses, groups) or _Group(each)
    kept = [x for x in instructions if x not in groups or groups[x].members[0] is x]
    return [_Writer(groups[each]).chain() if each in groups else each for each in kept]


def _joined_group(
    member: Map | Reduce, uses: Uses, groups: dict[Instruction, _Group]
) -> _Group | None:
    storage = member.outputs[0].storage
    readers = uses.readers.get(storage, [])
    group = groups.get(readers[0]) if readers else None
    if not group or member.outputs[0].is_pinned:
        return None
    root = group.members[0]
    if not uses.share_block(root, member) or (type(root) is Map and root.is_barrier):
        return None
    is_private = all(groups.get(reader) is group for reader in readers)
    return group if is_private and group.admit(member, readers) else None


def rows_of(instruction: Map | Reduce) -> _Geometry | None:
    if type(instruction) is Reduce:
        outer, length, inner = instruction.inputs[0].dims
        if inner == 1 and _suits(outer, length):
            return outer, length
    elif instruction.function == "softmax":
        rows, length = instruction.outputs[0].dims
        return rows, length
    return None


def spread_of(view: Value, whole: Value) -> _Geometry | None:
    """The geometry in which `view` repeats each element of `whole` along a row."""
    rows, length = whole.size, view.size // whole.size
    walk = ((rows, length), (1, 0)) if rows > 1 else ((length,), (0,))
    fits = view.walk == walk and view.dtype in _SPREADABLE and _suits(rows, length)
    return (rows, length) if fits else None


def _suits(rows: int, length: int) -> bool:
    return length <= _LONGEST_ROW or rows >= _MANY_ROWS


class _Writer:
    """Spells one group out as a chain's stages."""

    def __init__(self, group: _Group) -> None:
        self._members = group.members
        self._rows, self._length = group.geometry or (group.members[0].outputs[0].size, 1)
        self._stages: list[Load | Apply] = []
        self._operands: list[Value] = []
        self._computed: dict[Storage, tuple[int, int]] = {}
        self._fetched: dict[Storage, list[tuple[Value, int]]] = {}

    def chain(self) -> Chain:
        for member in reversed(self._members):
            output = member.outputs[0]
            sources = tuple([self._stage_of(value) for value in member.inputs])
            if member.function == "copy":
                stage = sources[0]
            else:
                function = member.function if type(member) is Map else f"{member.function}_rows"
                name = map_name(function, member.inputs[-1].dtype)
                stage = self._add(Apply(name, sources, output.itemsize, output.size == self._rows))
            self._computed[output.storage] = stage, output.size
        last = self._members[0]
        return Chain(
            last.label, self._operands, last.outputs, self._stages, self._rows, self._length
        )

    def _stage_of(self, value: Value) -> int:
        computed, size = self._computed.get(value.storage, (None, 0))
        if computed is not None and size == value.size:
            return computed
        fetched = self._fetched.setdefault(value.storage, [])
        for earlier, stage in fetched:
            if (earlier.offset, earlier.walk) == (value.offset, value.walk):
                return stage
        if computed is not None:
            stage = self._add(
                Apply(map_name("spread", value.dtype), (computed,), value.itemsize, True)
            )
        else:
            self._operands.append(value)
            per_row = value.size == self._rows
            stage = self._add(Load(len(self._operands), *value.walk, value.itemsize, per_row))
        fetched.append((value, stage))
        return stage

    def _add(self, stage: Load | Apply) -> int:
        self._stages.append(stage)
        return len(self._stages) - 1
