"""The time and memory that loading may take, over all of its steps."""

import math
from time import monotonic

from csm.errors import Code, Error
from csm.process import limits


class Budget:
    def __init__(self, timeout: float | None = None, memory_limit: int | None = None) -> None:
        self.memory_limit = math.inf if memory_limit is None else memory_limit
        self._most = limits.USABLE_MEMORY if memory_limit is None else memory_limit
        self._deadline = math.inf if timeout is None else monotonic() + timeout
        self._spent = 0

    @property
    def seconds_left(self) -> float:
        return self._deadline - monotonic()

    def poll(self) -> None:
        if self.seconds_left <= 0:
            raise Error(Code.DEADLINE_EXCEEDED, "the timeout passed while the model was loading")

    def spend(self, size: int, purpose: str) -> None:
        """Ask before reading that many bytes into memory."""
        self.poll()
        self._spent += size
        if self._spent > self._most:
            problem = f"with {purpose}, the model takes {self._spent} bytes"
            raise Error(Code.RESOURCE_EXHAUSTED, f"{problem}; the limit is {self._most}")

    def lift(self) -> None:
        """Loading is over. From now on, each call has a timeout of its own."""
        self._deadline = math.inf
