from collections.abc import Callable, Iterable, Sequence
from typing import Any, final

from csm.dtypes import Array
from csm.ops.context import Context

_Kernel = Callable[[Context, Sequence[Array]], list[Array]]

class NodeCall:
    def __call__(self, context: Context, inputs: Sequence[Array]) -> list[Array]: ...

@final
class Bound(NodeCall):
    def __init__(
        self,
        kernel: Callable[..., Any],
        keywords: dict[str, Any],
        wants_context: bool,
        arguments: Iterable[tuple[int | None, bool]],
        outputs: Iterable[bool],
    ) -> None: ...

class Attempt(NodeCall):
    def __init__(
        self, shortcut: Callable[..., Any], bind: Callable[[], _Kernel], shares: bool
    ) -> None: ...
