"""What a model lends out stops working, and lets go of its memory, when the model is closed.

A loan keeps alive what it needs, so a signature may outlive its model. Nothing that a loan refers
to may hold the loan, or dropping a model would free it only at the next collection of cycles.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from threading import RLock
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar
from weakref import WeakSet

from csm.errors import Error, failed_precondition, from_exception
from csm.process.forking import new_lock
from csm.runtime.execution.dispatch import Executable, in_standard_float_mode

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")


class Lifetime:
    """Loans are made under `lock`, which is the model's own if it has one."""

    def __init__(self, lock: RLock | None = None) -> None:
        self._loans: WeakSet[Loan[Any]] = WeakSet()
        self._lock = lock or new_lock()
        self._has_ended = False

    def lend(self, make: Callable[[], Item]) -> Loan[Item]:
        with self._lock:
            loan = Loan(None if self._has_ended else make, self._lock)
            self._loans.add(loan)
        return loan

    def end(self) -> None:
        with self._lock:
            self._has_ended = True
            for loan in list(self._loans):
                loan.recall()


class Loan(Generic[Item]):
    """Something that is made on first use."""

    def __init__(self, make: Callable[[], Item] | None, lock: RLock) -> None:
        self._make = make
        self._lock = lock
        self._item: Item | None = None

    def __reduce__(self) -> NoReturn:
        raise failed_precondition("a part of a model cannot be pickled; pickle the model itself")

    @property
    def is_recalled(self) -> bool:
        return self._make is None

    def get(self) -> Item:
        if (item := self._item) is not None:
            return item
        with self._lock:
            if self._make is None:
                raise closed()
            if self._item is None:
                self._item = public(self._make)()
            return self._item

    def recall(self) -> None:
        self._item = self._make = None


Routine = Loan[Executable]


def closed() -> Error:
    return failed_precondition("the model is closed")


def public(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
    """Whatever goes wrong in `function`, its caller sees a `csm.Error`."""

    @wraps(function)
    def guarded(*positional: Arguments.args, **named: Arguments.kwargs) -> Item:
        try:
            return in_standard_float_mode(function, positional, named)
        except Error:
            raise
        except Exception as cause:
            raise from_exception(cause) from cause

    return guarded
