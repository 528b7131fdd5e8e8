"""From instructions to a plan that the executor runs."""

import numpy as np

from csm.dtypes import Array, Shape
from csm.native.core.kernel import Pool
from csm.ops.resources import ResourceStore, Variable
from csm.process import limits
from csm.runtime.arena import aligned, lifetimes, place_buffers
from csm.runtime.builder import BYTES_PER_STEP, Builder
from csm.runtime.execution.executor import Access, HostStep, JumpStep, NativeStep, Plan
from csm.runtime.fusing import fuse
from csm.runtime.instructions import Bundle, Host, Instruction, Jump, Label, Native, Return
from csm.runtime.parameters import Parameter
from csm.runtime.values import Buffer, Slot, Value, is_known
from csm.runtime.weights import still_hold


def assemble(
    builder: Builder, arguments: list[Value], results: list[Value], store: ResourceStore
) -> Plan:
    pool = builder.settings.pool
    instructions = [*fuse(builder.instructions, results, pool.threads), Return(results)]
    if Jump in map(type, instructions):
        from csm.runtime.loop_exports import export_before_loops

        instructions = export_before_loops(instructions)
    layout = _Layout(instructions, arguments, pool)
    return layout.plan(builder.assumed_shapes, store, builder.own_bytes)


class Bindings:
    """The arrays that a call's slots start with. `current` is None once a variable has changed."""

    def __init__(
        self,
        parameters: list[Parameter],
        slots: int,
        assumed_shapes: dict[Variable, Shape],
        store: ResourceStore,
    ) -> None:
        self.current: list[Array | None] | None = None
        self._parameters = parameters
        self._slots = slots
        self._assumed_shapes = assumed_shapes
        self._store = store

    def still_suit_weights(self) -> bool:
        return still_hold(self._assumed_shapes)

    def refresh(self) -> list[Array | None]:
        with self._store.lock, np.errstate(all="ignore"):
            arrays: list[Array | None] = [None, *[each.keep() for each in self._parameters]]
            self._store.outdated.watch(self)
            self.current = arrays + [None] * (self._slots - len(arrays))
            return self.current

    def invalidate(self) -> None:
        self.current = None


class _Layout:
    """Slot 0 is the arena, which starts with the kernels' scratch. Parameters come next."""

    def __init__(self, instructions: list[Instruction], arguments: list[Value], pool: Pool) -> None:
        self._instructions = instructions
        self._arguments = arguments
        self._spans = lifetimes(instructions)
        self._offsets, buffer_bytes = place_buffers(self._spans)
        kernels = {each.kernel for each in instructions if isinstance(each, Native)}
        kernels.update(*[each.kernels for each in instructions if type(each) is Bundle])
        self._scratch_bytes = aligned(max(map(pool.scratch_bytes, kernels), default=0))
        self._arena_bytes = self._scratch_bytes + buffer_bytes
        self._parameters = [storage for storage in self._spans if isinstance(storage, Parameter)]
        slots = [storage for storage in self._spans if type(storage) is Slot]
        held = dict.fromkeys([*self._parameters, *[x.storage for x in arguments], *slots])
        self._numbers = {storage: number for number, storage in enumerate(held, 1)}
        self._addressed = {
            value.storage
            for instruction in instructions
            for value in instruction.inputs
            if value.strides is not None or not isinstance(instruction, (Host, Return))
        }
        self._dying = sorted(
            (
                (self._spans[slot][1], self._numbers[slot])
                for slot in slots
                if self._spans[slot][0] >= 0
            ),
            reverse=True,
        )

    def plan(
        self, assumed_shapes: dict[Variable, Shape], store: ResourceStore, own_bytes: int
    ) -> Plan:
        *body, ending = self._instructions
        targets: dict[Instruction, int] = {}
        count = 0
        for instruction in body:
            if type(instruction) is Label:
                targets[instruction] = count
            else:
                count += len(instruction.kernels) if type(instruction) is Bundle else 1
        steps: list[NativeStep | HostStep | JumpStep] = []
        for position, instruction in enumerate(body):
            if type(instruction) is Bundle:
                steps += self._unbundled(instruction)
            elif type(instruction) is not Label:
                steps.append(self._step(position, instruction, targets))
        return Plan(
            steps=steps,
            arguments=[self._access(value) for value in self._arguments],
            results=[self._access(value) for value in ending.inputs],
            bindings=Bindings(self._parameters, len(self._numbers) + 1, assumed_shapes, store),
            parameter_count=len(self._parameters),
            slot_count=len(self._numbers) + 1,
            arena_bytes=self._arena_bytes,
            nbytes=own_bytes + BYTES_PER_STEP * (len(steps) + 2) + 100 * len(self._numbers),
        )

    def _step(
        self, position: int, instruction: Instruction, targets: dict[Instruction, int]
    ) -> NativeStep | HostStep | JumpStep:
        label, inputs, outputs = instruction.label, instruction.inputs, instruction.outputs
        if isinstance(instruction, Native):
            return NativeStep(
                label, instruction.kernel, [self._address(x) for x in outputs + inputs]
            )
        if type(instruction) is Jump:
            return JumpStep(label, targets[instruction.target], [*map(self._address, inputs)])
        assert type(instruction) is Host
        released = []
        while self._dying and self._dying[-1][0] < position:
            released.append(self._dying.pop()[1])
        reads, writes = [*map(self._access, inputs)], [*map(self._access, outputs)]
        return HostStep(
            label,
            instruction.function,
            reads,
            writes,
            released,
            instruction.borrows,
            instruction.writes_state,
            "",
        )

    def _unbundled(self, bundle: Bundle) -> list[NativeStep]:
        bases = [self._address(x) for x in bundle.outputs + bundle.inputs]
        return [
            NativeStep(bundle.labels[n], kernel, bundle.places[n], bases)
            for n, kernel in enumerate(bundle.kernels)
        ]

    def _address(self, value: Value) -> tuple[int, int]:
        storage, offset = value.storage, value.byte_offset
        if type(storage) is Buffer:
            return 0, self._scratch_bytes + self._offsets[storage] + offset
        return self._numbers[storage], offset

    def _access(self, value: Value) -> Access:
        limits.poll()  # one step may have millions
        is_view = value.strides is not None or type(value.storage) is Buffer
        return Access(
            *self._address(value),
            dtype=value.dtype.numpy,
            shape=value.dims if is_known(value.shape) else None,
            strides=value.steps if is_view else None,
            is_addressed=value.storage in self._addressed,
        )
