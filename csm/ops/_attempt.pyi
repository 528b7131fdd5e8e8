from collections.abc import Callable, Sequence
from typing import Any

from csm.dtypes import Array
from csm.ops.context import Context

_Kernel = Callable[[Context, Sequence[Array]], list[Array]]

class Attempt:
    def __init__(
        self, shortcut: Callable[..., Any], bind: Callable[[], _Kernel], shares: bool
    ) -> None: ...
    def __call__(self, context: Context, inputs: Sequence[Array]) -> list[Array]: ...
