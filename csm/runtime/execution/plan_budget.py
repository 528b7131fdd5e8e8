"""One bound, in bytes, on all the plans that a model keeps."""

from typing import Any, Protocol
from weakref import ref

BUDGET = 32 << 20
# The budget stretches to this many of a model's largest plan, so a vast graph is not replanned.
_FEWEST_PLANS = 8


class Holder(Protocol):
    @property
    def plans(self) -> dict[bytes, Any]: ...


class PlanBudget:
    """A plan that has gone with its holder counts until its turn comes to be dropped."""

    def __init__(self) -> None:
        self._entries: list[tuple[ref[Holder], bytes, int]] = []
        self._spent = self._largest = self._turns = 0

    def admit(self, holder: Holder, key: bytes, nbytes: int) -> None:
        """Make room for a plan that `holder` is about to keep."""
        self._largest = max(self._largest, nbytes)
        while self._spent + nbytes > max(BUDGET, _FEWEST_PLANS * self._largest):
            self._drop_one()
        self._spent += nbytes
        self._entries.append((ref(holder), key, nbytes))

    def _drop_one(self) -> None:
        """Any, and not the oldest: shapes that come round in a cycle would always miss."""
        entries, self._turns = self._entries, self._turns + 1
        index = hash((self._turns,)) % len(entries)
        entries[index], entries[-1] = entries[-1], entries[index]
        link, key, nbytes = entries.pop()
        self._spent -= nbytes
        if (holder := link()) is not None:
            holder.plans.pop(key, None)
