"""Plan a repeated stretch once, on stand-ins for its inputs, and copy that for each repeat."""

from typing import Any

from csm.runtime.ir.instructions import Instruction, Repeat, Return, Segment
from csm.runtime.ir.parameters import Derived, Parameter
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Buffer, Slot, Storage, Value
from csm.runtime.lowering.builder import Inline, PlanBuilder
from csm.runtime.lowering.bundling import bundle
from csm.runtime.passes import run_passes

# With an input this large, planning is nothing beside running, and a mask is better not whole.
_VAST = 1 << 24


def lower_repeat(
    builder: PlanBuilder,
    inline: Inline,
    call: Operation,
    inputs: list[Value],
    templates: list["_Template"],
) -> list[Value]:
    """`templates` are those that the plan has so far."""
    (body,) = call.bodies
    key = body, *[x.constant_key or (x.layout, x.is_invariant) for x in inputs]
    if all(x.constant_key or (x.is_native and not _is_vast(x)) for x in inputs):
        if (template := next((x for x in templates if x.key == key), None)) is None:
            templates.append(template := _Template(builder, inline, body, inputs, key))
        if template.is_reusable:
            return template.copy(builder, inputs, call.attrs)
    first = len(builder.instructions)
    results = inline(body, inputs, set())
    for each in builder.instructions[first:]:
        each.label = call.attrs.get(each.label, each.label)
    return results


def _is_vast(x: Value) -> bool:
    return x.size >= _VAST and not x.is_invariant


def _stand_in(x: Value) -> Value:
    return x if x.constant_key else x.moved_to(Parameter() if x.is_invariant else Buffer(0))


class _Template:
    def __init__(
        self, builder: PlanBuilder, inline: Inline, body: Program, given: list[Value], key: object
    ) -> None:
        self.key, inputs = key, [*map(_stand_in, given)]
        instructions: list[Instruction] = []
        with builder.emitting_to(instructions):
            self._inputs, self._results = inputs, inline(body, inputs, set())
        instructions.append(Return("", self._results, []))
        self._instructions = bundle(run_passes(instructions, builder.settings.target))[:-1]
        # A segment holds on to the weights that it was made with.
        self.is_reusable = Segment not in map(type, instructions) and all(
            type(value) is Value for value in self._results
        )

    def copy(
        self, builder: PlanBuilder, inputs: list[Value], labels: dict[str, str]
    ) -> list[Value]:
        """`labels` has this repeat's label for each of the body's."""
        moved = _Counterparts(self._inputs, inputs).moved
        for each in self._instructions:
            operands = labels[each.label], moved(each.inputs), moved(each.outputs)
            if isinstance(each, Repeat):
                builder.instructions.append(Repeat(*operands, each.launches, each.places, labels))
            else:
                label, reads, writes = operands
                builder.instructions.append(
                    replace(each, label=label, inputs=reads, outputs=writes)
                )
        return moved(self._results)


class _Counterparts:
    """What one copy has in the place of each storage of its template."""

    def __init__(self, stand_ins: list[Value], inputs: list[Value]) -> None:
        self._storages = {x.storage: y.storage for x, y in zip(stand_ins, inputs, strict=True)}

    def of(self, storage: Storage) -> Any:
        if storage not in self._storages:
            twin = storage
            if isinstance(storage, Derived):
                first, *others = map(self.of, storage.inputs)
                twin = first.derive(storage.recipe, *others)
            elif isinstance(storage, Buffer):
                twin = Buffer(storage.nbytes, storage.pinned)
            elif isinstance(storage, Slot):
                twin = Slot(storage.describes_shape)
            self._storages[storage] = twin
        return self._storages[storage]

    def moved(self, values: list[Value]) -> list[Value]:
        return [value.moved_to(self.of(value.storage)) for value in values]
