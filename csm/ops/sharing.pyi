from collections.abc import Callable

from csm.ops.context import Context

def share_calls(
    context: Context | None, function: Callable[[slice], object], count: int, cycles: float
) -> None: ...
