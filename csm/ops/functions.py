"""What a kernel is given for each attribute that its op `calls`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias

from csm.dtypes import Array, DType
from csm.ops.context import Context

# It may return an argument or a view of one.
Closure: TypeAlias = Callable[[Context, Sequence[Array]], list[Array]]


class Function(ABC):
    """One of the graph's functions, which `takes` its own arguments and then its captures."""

    takes: tuple[DType, ...]
    gives: tuple[DType, ...]

    @abstractmethod
    def closed_over(self, captures: Sequence[Array]) -> Closure: ...
