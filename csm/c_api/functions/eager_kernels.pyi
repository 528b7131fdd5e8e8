from collections.abc import Callable, Sequence
from typing import final

from csm.c_api.binding.ops import Subject
from csm.dtypes import Array, DType
from csm.ops.registry import BoundKernel
from csm.runtime.execution.context import Environment
from csm.runtime.execution.dispatch import Executable

@final
class Kernel:
    def __init__(
        self,
        label: str,
        environment: Environment,
        result_dtypes: Sequence[DType],
        run: BoundKernel | None = None,
        keeps_inputs: bool = False,
        plan: Callable[[list[Array]], Executable] | None = None,
        fewest_planned: int = 0,
    ) -> None: ...
    @property
    def calls_functions(self) -> bool: ...

class Dispatcher(Subject):
    @property
    def kernels(self) -> dict[bytes, Kernel]: ...
