"""Which variables a program might write. Any use of a handle that is not known harmless counts."""

from collections.abc import Collection

from csm.dtypes import DType
from csm.ops.resources import Variable
from csm.ops.traits import Effect, Role
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Value, is_known


def variable_behind(handle: Value) -> Variable | None:
    resource = handle.value.item() if handle.value is not None and handle.size == 1 else None
    return resource if isinstance(resource, Variable) else None


def written_by(program: Program) -> set[Variable]:
    return _Exposure([Effect.READS]).variables(program)


def reassigned_by(program: Program) -> set[Variable]:
    """Those that might take another shape without the planner's seeing it."""
    if not program.has_effects:
        return set()
    others = [x for x in program.operations if not _assigns_to_fixed_shape(program, x)]
    return _Exposure([Effect.READS, Effect.UPDATES]).variables(replace(program, operations=others))


def _assigns_to_fixed_shape(program: Program, operation: Operation) -> bool:
    """Such an assignment almost always keeps the shape, and lowering it shows if not."""
    if operation.op.effect is not Effect.ASSIGNS or operation.inputs[0] not in program.known:
        return False
    variable = variable_behind(program.known[operation.inputs[0]])
    return variable is not None and is_known(variable.shape)


def _result_dtypes(program: Program) -> list[DType]:
    return [program.dtypes[tensor] for tensor in program.results]


class _Exposure:
    """Finds the handles that reach an op with any but the `harmless` effects."""

    def __init__(self, harmless: Collection[Effect]) -> None:
        self._harmless = harmless
        self._exposed: dict[Program, set[int]] = {}

    def variables(self, program: Program) -> set[Variable]:
        self._exposed_handles(program)
        handles = [
            part.known[tensor].value
            for part, exposed in self._exposed.items()
            for tensor in (*exposed, *part.results)
            if tensor in part.known and part.dtypes[tensor] is DType.resource
        ]
        resources = [item for handle in handles if handle is not None for item in handle.flat]
        return {resource for resource in resources if isinstance(resource, Variable)}

    def _exposed_handles(self, program: Program) -> set[int]:
        if program not in self._exposed:
            exposed = self._exposed[program] = set()
            for operation in program.operations:
                for body in (*operation.bodies, *operation.callees):
                    self._exposed_handles(body)
                if operation.op.effect not in self._harmless:
                    exposed.update(
                        tensor
                        for position, tensor in enumerate(operation.inputs)
                        if program.dtypes[tensor] is DType.resource
                        and self._exposes(operation, position)
                    )
        return self._exposed[program]

    def _exposes(self, operation: Operation, position: int) -> bool:
        if callees := operation.callees:
            return any(self._exposed[x] or DType.resource in _result_dtypes(x) for x in callees)
        if operation.op.role is Role.WHILE:
            condition, body = operation.bodies
            return (
                not body.passes_through(position)
                or body.results.count(body.arguments[position]) > 1
                or any(
                    part.arguments[position] in self._exposed[part] for part in (condition, body)
                )
            )
        return not operation.bodies or any(
            branch.arguments[position - 1] in (*self._exposed[branch], *branch.results)
            for branch in operation.bodies
        )
