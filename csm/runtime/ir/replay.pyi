from collections.abc import Callable
from typing import Any

ANYTHING: object

class Replay:
    def __new__(
        cls,
        start: list[Any],
        steps: list[tuple[int, Callable[..., Any], list[int], tuple[str, ...], object]],
        result: int,
    ) -> Replay: ...
    def __call__(self, given: object) -> Any: ...

def as_tuple(*parts: object) -> tuple[object, ...]: ...
def as_list(*parts: object) -> list[object]: ...
