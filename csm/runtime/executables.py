"""From a program to something that the host, or a kernel, can call."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from csm.dtypes import Array, DType, box
from csm.ops.functions import Closure
from csm.ops.resources import Variable
from csm.process.forking import delaying_fork
from csm.runtime.analysis.effects import reassigned_by, written_by
from csm.runtime.execution.context import Environment
from csm.runtime.execution.dispatch import Executable
from csm.runtime.ir.program import Callee, Program
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Value, constant
from csm.runtime.lowering.builder import Settings
from csm.runtime.planner import Planner

# A function nearly always captures the same variables.
_MOST_CAPTURE_SETS = 8


class Executables:
    """Makes those of one model."""

    def __init__(self, environment: Environment, settings: Settings) -> None:
        self._environment, self._settings = environment, settings
        # A dataset keeps its functions, so any op that iterates might write these.
        self._written_by_callees: set[Variable] = set()

    def make(self, program: Program, bound: Mapping[int, Value], is_callee: bool) -> Executable:
        """`bound` has the values of some of the program's arguments, by their tensors."""
        arguments = [tensor for tensor in program.arguments if tensor not in bound]
        closed = replace(program, arguments=arguments, known=program.known | dict(bound))
        if self._settings.optimize and closed.has_effects and not closed.iterates:
            with delaying_fork():
                from csm.runtime.analysis.idle_writes import without_idle_writes

            closed = without_idle_writes(closed)
        written, reassigned = written_by(closed), reassigned_by(closed)
        if is_callee:
            self._written_by_callees |= written
        if closed.iterates:
            written, reassigned = (x | self._written_by_callees for x in (written, reassigned))
        settings = self._settings._replace(written=written, reassigned=reassigned)
        planner = Planner(self._environment, settings, closed)
        keeps_inputs = closed.has_effects and not is_callee  # whose caller has made copies
        writes_state = closed.may_write_state or bool(closed.iterates and self._written_by_callees)
        return Executable(self._environment, planner, (), keeps_inputs, writes_state)

    def by_values(self, program: Program, positions: Sequence[int]) -> Executable:
        planner = Planner(self._environment, self._settings, program, positions)
        return Executable(self._environment, planner, positions)

    def callee(self, program: Program) -> Callee:
        return _PlannedCallee(program, self)


class _PlannedCallee(Callee):
    """It is planned for the variables that it captures, so that they are weights like any other."""

    def __init__(self, program: Program, executables: Executables) -> None:
        super().__init__(program)

        @lru_cache(_MOST_CAPTURE_SETS)
        def with_variables(*variables: tuple[int, Variable]) -> Executable:
            bound = {tensor: constant(box(x), DType.resource) for tensor, x in variables}
            return executables.make(program, bound, is_callee=True)

        self._with_variables = with_variables

    def closed_over(self, captures: Sequence[Array]) -> Closure:
        variables, others = [], []
        for tensor, capture in zip(self.program.arguments[::-1], captures[::-1], strict=False):
            is_handle = self.program.dtypes[tensor] is DType.resource and not capture.ndim
            if is_handle and isinstance(variable := capture.item(), Variable):
                variables.append((tensor, variable))
            else:
                others.append(capture)
        executable, last = self._with_variables(*variables), others[::-1]
        return lambda context, arguments: executable(context, [*arguments, *last])
