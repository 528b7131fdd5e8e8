"""Give each tensor of the finished instructions an address, and each instruction its step."""

from collections.abc import Callable

from csm.dtypes import Shape
from csm.native.core.kernel import Kernel, Pool
from csm.ops.registry import BoundKernel
from csm.ops.resources import Variable
from csm.process.limits import poll
from csm.runtime.execution.bindings import Bindings
from csm.runtime.execution.executor import Access, HostStep, JumpStep, NativeStep, Plan
from csm.runtime.execution.offsets import aligned, lifetimes, place_buffers
from csm.runtime.ir.instructions import Host, Instruction, Jump, Label, Launch, Repeat, Return
from csm.runtime.ir.parameters import Parameter, for_plan
from csm.runtime.ir.taping import made
from csm.runtime.ir.values import Buffer, Slot, Storage, Value, is_known

# About what it takes to keep a step of a plan, or an operation of a segment; and a slot.
_STEP_BYTES, _SLOT_BYTES = 800, 100
# A result of fewer bytes is still in the cache when it is copied out of the arena.
_LARGE_RESULT = 1 << 20
Step = NativeStep | HostStep | JumpStep


class Assembly:
    """Slot 0 is the arena, which starts with the kernels' scratch. Parameters come next."""

    def __init__(self, instructions: list[Instruction], arguments: list[Value], pool: Pool) -> None:
        self._instructions, self._arguments = instructions, arguments
        spans = lifetimes(instructions)
        self._large_results = _large_results(instructions)
        in_arena = {x: span for x, span in spans.items() if x not in self._large_results}
        self._offsets, self._buffer_bytes = place_buffers(in_arena, instructions)
        kernels = [x.kernel for x in {x: None for each in instructions for x in _launches(each)}]
        self._scratch_bytes = made(_most_scratch, pool, kernels)
        self._parameters = [storage for storage in spans if isinstance(storage, Parameter)]
        slots = [storage for storage in spans if type(storage) is Slot]
        held = dict.fromkeys([*self._parameters, *[x.storage for x in arguments], *slots])
        held |= dict.fromkeys(self._large_results)
        self._numbers = {storage: number for number, storage in enumerate(held, 1)}
        self._addressed = {
            value.storage
            for instruction in instructions
            for value in instruction.inputs
            if value.is_view or not isinstance(instruction, (Host, Return))
        }
        deaths = [(spans[slot][1], self._numbers[slot]) for slot in slots if spans[slot][0] >= 0]
        self._dying = sorted(deaths, reverse=True)

    def plan(
        self,
        bind: Callable[[Host], BoundKernel],
        assumed_shapes: dict[Variable, Shape],
        own_bytes: int,
    ) -> Plan:
        *body, ending = self._instructions
        targets, count = dict[Instruction, int](), 0
        for each in body:
            targets[each] = count
            count += 0 if isinstance(each, Label) else len(_launches(each)) or 1
        steps: list[Step] = []
        for position, each in enumerate(body):
            if isinstance(each, Host):
                steps.append(self._host_step(each, bind(each), position))
                own_bytes += _STEP_BYTES * len(each.operations[1:])
                continue
            operands = [self._address(x) for x in each.outputs + each.inputs]
            if isinstance(each, Launch):
                steps.append(made(NativeStep, each.label, each.kernel, operands))
            elif isinstance(each, Repeat):
                pairs = zip(each.launches, each.places, strict=True)
                steps += [
                    made(NativeStep, each.labels[x.label], x.kernel, at, operands)
                    for x, at in pairs
                ]
            elif isinstance(each, Jump):
                steps.append(made(JumpStep, each.label, targets[each.target], operands))
        slot_count = len(self._numbers) + 1
        return made(
            Plan,
            steps=steps,
            arguments=list(map(self._access, self._arguments)),
            results=list(map(self._access, ending.inputs)),
            fresh=list(map(self._access, self._large_results.values())),
            bindings=made(Bindings, [*map(for_plan, self._parameters)], slot_count, assumed_shapes),
            parameter_count=len(self._parameters),
            slot_count=slot_count,
            arena_bytes=self._scratch_bytes + self._buffer_bytes,
            nbytes=own_bytes + _STEP_BYTES * (len(steps) + 2) + _SLOT_BYTES * slot_count,
        )

    def _host_step(self, host: Host, function: BoundKernel, position: int) -> HostStep:
        released = []
        while self._dying and self._dying[-1][0] < position:
            released.append(self._dying.pop()[1])
        reads, writes = list(map(self._access, host.inputs)), list(map(self._access, host.outputs))
        writes_state = any(operation.writes_state for operation in host.operations)
        return made(
            HostStep,
            host.label,
            function,
            reads,
            writes,
            released,
            host.borrows,
            writes_state,
            host.reason,
        )

    def _address(self, value: Value) -> tuple[int, int]:
        if value.storage in self._offsets:
            return 0, self._scratch_bytes + self._offsets[value.storage] + value.byte_offset
        return self._numbers[value.storage], value.byte_offset

    def _access(self, value: Value) -> Access:
        poll()  # one step may have millions
        is_whole = self._large_results.get(value.storage) is value
        is_part = (value.is_view or type(value.storage) is Buffer) and not is_whole
        return made(
            Access,
            *self._address(value),
            dtype=value.dtype.numpy,
            shape=value.dims if is_known(value.shape) else None,
            strides=value.strides if is_part else None,
            is_addressed=is_whole or value.storage in self._addressed,
        )


def _large_results(instructions: list[Instruction]) -> dict[Storage, Value]:
    """Those that kernels write straight into the caller's arrays. Python code could keep a view."""
    seen = {x.storage for each in instructions if isinstance(each, Host) for x in each.inputs}
    return {
        x.storage: x
        for x in instructions[-1].inputs
        if type(x.storage) is Buffer
        and x.storage not in seen
        and x.storage.nbytes >= _LARGE_RESULT
        and x.is_dense
        and x.size * x.itemsize == x.storage.nbytes
    }


def _most_scratch(pool: Pool, kernels: list[Kernel]) -> int:
    return aligned(max(map(pool.scratch_bytes, kernels), default=0))


def _launches(each: Instruction) -> list[Launch]:
    return each.launches if isinstance(each, Repeat) else [each] if isinstance(each, Launch) else []
