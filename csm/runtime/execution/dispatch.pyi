from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from csm.dtypes import Array
from csm.ops import context
from csm.runtime.execution.context import Context, Environment
from csm.runtime.execution.executor import Plan

_Result = TypeVar("_Result")

def in_standard_float_mode(
    function: Callable[..., _Result], positional: tuple[Any, ...], named: dict[str, Any]
) -> _Result: ...

class Executable:
    def __init__(
        self,
        environment: Environment,
        planner: Callable[[list[Array], bool], Plan],
        by_value: Iterable[int] = (),
        keeps_inputs: bool = False,
        writes_state: bool = False,
    ) -> None: ...
    @property
    def writes_state(self) -> bool: ...
    @property
    def environment(self) -> Environment: ...
    @property
    def plans(self) -> dict[bytes, Plan]: ...
    def __call__(self, context: context.Context, inputs: Sequence[Array]) -> list[Array]: ...
    def run(self, inputs: list[Array], context: Context | None = None) -> list[Array]: ...

class KeywordCall:
    def _enable_shortcut(
        self,
        executable: Executable,
        input_names: Iterable[str],
        dtypes: Iterable[np.dtype[Any]],
        output_names: Iterable[str],
    ) -> None: ...
    def _disable_shortcut(self) -> None: ...
    def __call__(self, /, *positional: Any, **named: Any) -> dict[str, Any]: ...
