"""The way from a graph to a program, and from there to something that can be called."""

from collections.abc import Sequence

import numpy as np

from csm.dtypes import DType, box
from csm.errors import invalid
from csm.graph.core import Graph
from csm.graph.importing import Library
from csm.ops.file_gate import FileGate
from csm.process.collector import CollectorPaused
from csm.runtime.executables import Executables
from csm.runtime.execution.context import Context, Environment
from csm.runtime.execution.dispatch import Executable
from csm.runtime.frontend.compiler import Compiler
from csm.runtime.ir.program import Program
from csm.runtime.ir.values import Value, constant
from csm.runtime.lowering.builder import Settings
from csm.runtime.passes.target import Target

# A constant whose size comes from data is folded only up to this many bytes.
_FOLDING_LIMIT = 1 << 26


class Toolchain:
    def __init__(
        self,
        library: Library,
        environment: Environment,
        optimize: bool,
        packs_weights: bool,
        precision: str,
    ) -> None:
        resources, pool, limit = environment.resources, environment.pool, environment.memory_limit
        folding_limit = min(_FOLDING_LIMIT, limit)
        folding = Context(Environment(resources, FileGate(), pool, None, folding_limit))
        self._environment = environment
        settings = Settings(
            optimize, Target(pool.threads, packs_weights), precision, limit, folding, {}
        )
        self._executables = Executables(environment, settings)
        self._compiler = Compiler(library, folding, self._executables.callee)

    def program(self, source: str | Graph) -> Program:
        """A library function by name, or a graph, which is used up."""
        with self._environment.resources.lock, CollectorPaused(), self._environment.limits():
            if isinstance(source, str):
                return self._compiler.function(source)
            return self._compiler.graph(source)

    def executable(self, program: Program, captures: Sequence[object] = ()) -> Executable:
        """`captures`, which are arrays or resources, stand for the program's last arguments."""
        count = len(program.arguments) - len(captures)
        if count < 0:
            raise invalid(f"a function of {len(program.arguments)} arguments has more captures")
        bound = {
            tensor: _captured(capture, program.dtypes[tensor])
            for tensor, capture in zip(program.arguments[count:], captures, strict=True)
        }
        return self._executables.make(program, bound, is_callee=False)

    def by_values(self, program: Program, positions: Sequence[int]) -> Executable:
        """For a program with no weights or effects, planned for the values of these arguments."""
        return self._executables.by_values(program, positions)


def _captured(capture: object, dtype: DType) -> Value:
    array = capture if isinstance(capture, np.ndarray) else box(capture)
    is_held = dtype in (DType.resource, DType.variant)  # a dataset is saved as a resource
    if array.dtype != dtype.numpy or (array is not capture and not is_held):
        raise invalid(f"a function captures something other than the {dtype} that it expects")
    return constant(array, dtype)
