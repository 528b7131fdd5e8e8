"""The way from a program, and the inputs of a call, to a plan."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.resources import Variable
from csm.process.collector import CollectorPaused
from csm.runtime.assembling import assemble
from csm.runtime.builder import Builder, Settings
from csm.runtime.execution.context import Environment
from csm.runtime.execution.dispatch import Executable
from csm.runtime.execution.executor import Plan
from csm.runtime.program import Program
from csm.runtime.specializing import Specializer
from csm.runtime.values import Slot, Value, constant
from csm.runtime.weights import still_hold, with_weights_known


class Planner:
    """Its plans are for the inputs' shapes, and for the values of those at `by_value`."""

    def __init__(
        self,
        environment: Environment,
        settings: Settings,
        program: Program,
        by_value: Sequence[int] = (),
    ) -> None:
        self._environment = environment
        self._settings = settings
        self._program = program
        self._by_value = by_value
        self._prepared: tuple[Program, dict[Variable, Shape]] | None = None

    def __call__(self, inputs: list[Array], optimize: bool) -> Plan:
        if len(inputs) != (count := len(self._program.arguments)):
            raise invalid(f"the function takes {count} tensors, not {len(inputs)}")
        # Plans share what they derive from the weights, so they are made one at a time.
        with self._environment.resources.lock, CollectorPaused(), np.errstate(all="ignore"):
            if optimize and self._settings.optimize:
                return self._plan(self._settings, inputs, *self._prepare())
            return self._plan(self._settings.changed(optimize=False), inputs, self._program, {})

    def _prepare(self) -> tuple[Program, dict[Variable, Shape]]:
        """The work that all plans share, for as long as the weights keep their shapes."""
        if self._prepared is None or not still_hold(self._prepared[1]):
            program, shapes = with_weights_known(self._program, self._settings)
            if _may_have_repeats(program):
                from csm.runtime.repeats import outline_repeats

                program = outline_repeats(program)
            self._prepared = program, shapes
        return self._prepared

    def _plan(
        self,
        settings: Settings,
        inputs: list[Array],
        program: Program,
        assumed_shapes: dict[Variable, Shape],
    ) -> Plan:
        arguments = [
            Value(program.dtypes[tensor], array.shape, Slot())
            for tensor, array in zip(program.arguments, inputs, strict=True)
        ]
        seen = [
            constant(inputs[n].copy()) if n in self._by_value else argument
            for n, argument in enumerate(arguments)
        ]
        builder = Builder(settings, assumed_shapes)
        specializer = Specializer(builder, partial(_segment, self._environment, settings))
        results = [builder.export(value) for value in specializer.inline(program, seen)]
        return assemble(builder, arguments, results, self._environment.resources)


def _may_have_repeats(program: Program) -> bool:
    """Layers of matrix products are the only ones that are worth looking for."""
    names = [operation.op_name for operation in program.operations]
    return len(names) >= 48 and sum("MatMul" in name or name == "Einsum" for name in names) >= 3


def _segment(
    environment: Environment, settings: Settings, program: Program, by_value: Sequence[int]
) -> Executable:
    return Executable(environment, Planner(environment, settings, program, by_value), by_value)
