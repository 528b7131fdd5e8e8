"""Plan a repeated stretch once, on stand-ins for its inputs, and copy that for each repeat."""

from collections.abc import Callable, Hashable
from typing import Any

from csm.runtime.builder import Builder
from csm.runtime.bundling import bundle
from csm.runtime.fusing import fuse
from csm.runtime.instructions import Bundle, Host, Instruction
from csm.runtime.parameters import Parameter, StandIn
from csm.runtime.program import Operation, Program
from csm.runtime.values import Buffer, Slot, Storage, Value

# A constant up to this size may decide a shape or a fusion, so a template is for its value.
_SMALL = 16

Inline = Callable[[Program, list[Value]], list[Value]]


def constant_key(value: Value) -> Hashable:
    """Equal for equal small constants, and None for anything else."""
    array = value.value
    if array is None or array.size > _SMALL or array.dtype.hasobject:
        return None
    return value.dtype, array.shape, array.tobytes()


def emit_repeat(
    builder: Builder,
    inline: Inline,
    call: Operation,
    inputs: list[Value],
    templates: dict[Hashable, "_Template"],
) -> list[Value]:
    """`templates` are those that the plan has so far."""
    (body,), forms = call.bodies, [_form(value) for value in inputs]
    if not builder.settings.optimize or None in forms:
        return inline(body, inputs)
    if (template := templates.get(key := (body, *forms))) is None:
        stand_ins = [x if constant_key(x) else _stand_in(x) for x in inputs]
        template = templates[key] = _Template(builder, inline, body, stand_ins)
    if not template.is_reusable:
        return inline(body, inputs)
    return template.copy(builder, inputs, call.attrs["labels"])


def _form(x: Value) -> Hashable:
    """All that a template knows of an input. None for one that it cannot take."""
    layout = (x.shape, x.strides, x.offset, x.is_invariant) if x.is_native else None
    return constant_key(x) or layout


def _stand_in(value: Value) -> Value:
    return value.moved_to(StandIn() if value.is_invariant else Buffer(0))


class _Template:
    def __init__(
        self, builder: Builder, inline: Inline, body: Program, inputs: list[Value]
    ) -> None:
        instructions: list[Instruction] = []
        with builder.emitting_to(instructions, None):
            self._results = inline(body, inputs)
        self._inputs = inputs
        instructions = fuse(instructions, self._results, builder.settings.threads)
        self._instructions = bundle(instructions, self._results)
        # A segment has no label, and holds on to the weights that it was made with.
        self.is_reusable = all(each.label for each in instructions) and all(
            type(value) is Value for value in self._results
        )

    def copy(self, builder: Builder, inputs: list[Value], labels: dict[str, str]) -> list[Value]:
        """`labels` has this repeat's label for each of the body's."""
        counterparts = _Counterparts(self._inputs, inputs)
        for each in self._instructions:
            reads, writes = counterparts.moved(each.inputs), counterparts.moved(each.outputs)
            if isinstance(each, Bundle):
                own = [labels[label] for label in each.labels]
                builder.instructions.append(Bundle(own, each.kernels, each.places, reads, writes))
            else:
                assert isinstance(each, Host)
                host = Host(labels[each.label], each.function, reads, writes, each.borrows)
                builder.instructions.append(host)
        return counterparts.moved(self._results)


class _Counterparts:
    """What one copy has in the place of each storage of its template."""

    def __init__(self, stand_ins: list[Value], inputs: list[Value]) -> None:
        self._storages = {x.storage: inputs[n].storage for n, x in enumerate(stand_ins)}

    def of(self, storage: Storage) -> Any:
        if (known := self._storages.get(storage)) is not None:
            return known
        if isinstance(storage, Parameter):
            known = storage.remade(self.of)
        elif isinstance(storage, Buffer):
            known = Buffer(storage.nbytes, storage.pinned)
        else:
            known = Slot(storage.describes_shape)
        self._storages[storage] = known
        return known

    def moved(self, values: list[Value]) -> list[Value]:
        return [value.moved_to(self.of(value.storage)) for value in values]
