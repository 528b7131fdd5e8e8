"""The way from a program, and the inputs of a call, to a plan."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.registry import BoundKernel
from csm.ops.resources import Variable
from csm.process.collector import CollectorPaused
from csm.process.forking import delaying_fork
from csm.runtime.analysis.repeats import outline_repeats
from csm.runtime.analysis.twins import merge_twins
from csm.runtime.execution.assembly import Assembly
from csm.runtime.execution.bindings import still_hold
from csm.runtime.execution.context import Environment
from csm.runtime.execution.dispatch import Executable
from csm.runtime.execution.executor import Plan
from csm.runtime.ir.instructions import Host, Instruction, NumPy, Return, Routine, Segment
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.program import Program
from csm.runtime.ir.taping import made
from csm.runtime.ir.values import Slot, Value, constant
from csm.runtime.lowering.builder import PlanBuilder, Settings
from csm.runtime.lowering.invariants import settle_invariants
from csm.runtime.lowering.specializer import Specializer
from csm.runtime.passes import run_passes

if TYPE_CHECKING:
    from csm.runtime.resizing import Resizer

_PLANS_BEFORE_TAPING = 2
# In operations. A tape takes several times the memory of its plan.
_LARGEST_TAPED = 20_000


class Planner:
    """Its plans are for the inputs' shapes, and a segment's for the values `by_value` too."""

    def __init__(
        self,
        environment: Environment,
        settings: Settings,
        program: Program,
        by_value: Sequence[int] | None = None,
    ) -> None:
        self._environment, self._settings = environment, settings
        self._program, self._by_value = program, by_value or ()
        self._earlier: list[object] = []
        self._resizer: Resizer | None = None
        self._prepared: tuple[Program, dict[Variable, Shape]] | None = None
        if by_value is not None:  # it is a part of a program that has been prepared
            self._prepared = outline_repeats(program), {}

    def __call__(self, inputs: list[Array], optimize: bool) -> Plan:
        sizes = self._sizes_of(inputs)
        # Plans share what they derive from the weights, so they are made one at a time.
        with self._environment.resources.lock, CollectorPaused():
            plan = self._resized(sizes) if optimize and self._settings.optimize else None
            return plan or self._plan(*sizes, optimize)

    def instructions(self, inputs: list[Array]) -> tuple[list[Value], list[Instruction]]:
        """The values of the arguments, and the finished instructions."""
        return self._lower(*self._sizes_of(inputs), optimize=True)[1:]

    def _sizes_of(self, inputs: list[Array]) -> tuple[list[Ints], list[Array]]:
        """All that a plan depends on."""
        if len(inputs) != (count := len(self._program.arguments)):
            raise invalid(f"the function takes {count} tensors, not {len(inputs)}")
        return [array.shape for array in inputs], [inputs[n].copy() for n in self._by_value]

    def _resized(self, sizes: tuple[list[Ints], list[Array]]) -> Plan | None:
        """A function that is called with only a few shapes is not worth taping."""
        if self._program.size > _LARGEST_TAPED:
            return None
        if len(self._earlier) < _PLANS_BEFORE_TAPING:
            self._earlier.append(sizes)
            return None
        if self._resizer is None:
            with delaying_fork():
                from csm.runtime import resizing
            self._resizer = resizing.Resizer(self._earlier[0])
        return self._resizer.replayed(sizes) or self._resizer.taped(sizes, self._plan)

    def _plan(self, shapes: list[Ints], values: list[Array], optimize: bool = True) -> Plan:
        builder, arguments, instructions = self._lower(shapes, values, optimize)
        assembly = Assembly(instructions, arguments, self._environment.pool)
        bind = partial(self._bind, builder.settings)
        return assembly.plan(bind, builder.assumed_shapes, builder.own_bytes)

    def _lower(
        self, shapes: list[Ints], values: list[Array], optimize: bool
    ) -> tuple[PlanBuilder, list[Value], list[Instruction]]:
        settings = self._settings if optimize else self._settings._replace(optimize=False)
        dtypes = [self._program.dtypes[tensor] for tensor in self._program.arguments]
        arguments = [Value(dtypes[n], shape, Slot()) for n, shape in enumerate(shapes)]
        seen = arguments.copy()
        for place, array in zip(self._by_value, values, strict=True):
            seen[place] = constant(array)
        with np.errstate(all="ignore"):
            program, assumed_shapes = self._prepare() if settings.optimize else (self._program, {})
            builder = PlanBuilder(settings, assumed_shapes)
            results = [builder.export(x) for x in Specializer(builder).inline(program, seen)]
        instructions = [*builder.instructions, Return("", results, [])]
        return builder, arguments, run_passes(instructions, settings.target)

    def _prepare(self) -> tuple[Program, dict[Variable, Shape]]:
        """The work that no input's shape affects, which holds while the weights keep theirs."""
        if self._prepared is None or not still_hold(self._prepared[1]):
            builder = PlanBuilder(self._settings, {})
            program = settle_invariants(builder, self._program)
            if self._settings.precision != "float32":
                from csm.runtime.analysis.precision import with_precision

                program = with_precision(program, self._settings.precision)
            self._prepared = merge_twins(outline_repeats(program)), builder.assumed_shapes
        return self._prepared

    def _bind(self, settings: Settings, host: Host) -> BoundKernel:
        if isinstance(host, NumPy):
            return host.operation.fast_kernel if settings.optimize else host.operation.kernel
        if isinstance(host, Routine):
            return made(partial, host.function, *host.arguments)
        assert isinstance(host, Segment)
        return made(self._segment, settings, host.program, host.by_value)

    def _segment(self, settings: Settings, program: Program, by_value: list[int]) -> Executable:
        planner = Planner(self._environment, settings, program, by_value)
        return Executable(self._environment, planner, by_value)
