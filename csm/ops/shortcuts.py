"""How an op names the compiled version of its common case. `registry` has the rules."""

from collections.abc import Callable, Container
from functools import cache, partial
from importlib import import_module
from typing import Any

from csm.dtypes import DType
from csm.process.forking import delaying_fork
from csm.proto.attrs import Attrs

INTS, FLOAT32 = (DType.int32, DType.int64), (DType.float32,)
PLAIN = (*INTS, *FLOAT32, DType.float64)


class Fast:
    """`target` takes `first` (where a string stands for that attribute), then the flat inputs.

    One that `shares` its work among threads takes the call's context between the two. It lies in
    the family's `_shortcuts`, unless it is named as "module.function".
    """

    def __init__(
        self,
        target: str | Callable[..., Any],
        *first: Any,
        shares: bool = False,
        **cases: Container[Any],
    ) -> None:
        self._target, self._first, self._cases, self.shares = target, first, cases, shares

    def choose(self, family: str, attrs: Attrs) -> Callable[..., Any] | None:
        """None unless each attribute in `cases` has one of the values given there."""
        if any(attrs[name] not in values for name, values in self._cases.items()):
            return None
        target, first = self._target, [attrs[x] if isinstance(x, str) else x for x in self._first]
        if isinstance(target, str):
            module, _, name = target.rpartition(".")
            function = compiled(f"{family}.{module or '_shortcuts'}", name)
        else:
            function = target
        return partial(function, *first) if first else function


@cache
def compiled(module: str, name: str) -> Any:
    with delaying_fork():
        return getattr(import_module(module), name)
