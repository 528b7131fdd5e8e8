"""What a kernel may ask of the call and the node that it runs in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from csm.native.core.kernel import Pool
    from csm.ops.file_gate import FileGate
    from csm.ops.resources import ResourceStore


class Context(Protocol):
    @property
    def resources(self) -> ResourceStore: ...
    @property
    def files(self) -> FileGate: ...
    @property
    def pool(self) -> Pool: ...

    def reserve(self, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        """Ask before making a tensor whose size comes from data, not from an input's size."""

    def poll(self) -> None:
        """Raise if the call was cancelled or is out of time. Long loops call this."""


class Site:
    """One node of one function: its name, and state that lasts from call to call."""

    __slots__ = ("name", "state")

    def __init__(self, name: str) -> None:
        self.name = name
        self.state: Any = None
