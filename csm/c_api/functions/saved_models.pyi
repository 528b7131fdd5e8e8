from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from csm.c_api.binding.handles import Handle
from csm.dtypes import DType, Shape
from csm.saved_model.model import Model

_Lent = TypeVar("_Lent", bound=Handle)

class Listing(Handle):
    def __init__(self, items: Iterable[Any]) -> None: ...
    @property
    def items(self) -> list[Any]: ...
    def item(self, index: int) -> Any: ...

class TF_TensorSpec(Handle):
    def __init__(self, dtype: DType, shape: Shape) -> None: ...

class TF_FunctionMetadata(Handle):
    def __init__(self, most_results: int) -> None: ...
    @property
    def most_results(self) -> int: ...

class TF_SavedModel(Handle):
    def __init__(self, model: Model) -> None: ...
    @property
    def model(self) -> Model: ...
    def lend(
        self,
        kind: type[_Lent],
        key: str,
        find: Callable[[Any], Any],
        paths: Callable[[], Any] = ...,
    ) -> _Lent: ...

def dotted(path: str | tuple[str, ...]) -> str: ...

# The other types and the functions are reached by name, and declared in the headers.
def __getattr__(name: str) -> Any: ...
