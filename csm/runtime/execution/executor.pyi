from collections.abc import Sequence
from typing import Any, final

import numpy as np

from csm.native.core.kernel import Kernel
from csm.ops.registry import BoundKernel
from csm.runtime.execution.bindings import Bindings

class Access:
    def __init__(
        self,
        slot: int,
        offset: int,
        *,
        dtype: np.dtype[Any],
        shape: tuple[int, ...] | None,
        strides: tuple[int, ...] | None,
        is_addressed: bool,
    ) -> None: ...

class NativeStep:
    label: str
    kernel: Kernel
    def __init__(
        self,
        label: str,
        kernel: Kernel,
        operands: list[tuple[int, int]],
        bases: list[tuple[int, int]] | None = None,
    ) -> None: ...

class JumpStep:
    label: str
    def __init__(self, label: str, target: int, operands: list[tuple[int, int]]) -> None: ...

@final
class HostStep:
    label: str
    reason: str
    function: BoundKernel
    def __init__(
        self,
        label: str,
        function: BoundKernel,
        reads: list[Access],
        writes: list[Access],
        released: list[int],
        borrows: bool,
        writes_state: bool,
        reason: str,
    ) -> None: ...

class Plan:
    bindings: Bindings
    steps: tuple[NativeStep | JumpStep | HostStep, ...]
    arena_bytes: int
    nbytes: int
    def __new__(
        cls,
        *,
        steps: Sequence[NativeStep | JumpStep | HostStep],
        arguments: Sequence[Access],
        results: Sequence[Access],
        fresh: Sequence[Access],
        bindings: Bindings,
        parameter_count: int,
        slot_count: int,
        arena_bytes: int,
        nbytes: int,
    ) -> Plan: ...
