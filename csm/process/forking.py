"""A forked child has only the thread that forked, so no other thread may hold a lock just then."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import TYPE_CHECKING, Any
from weakref import ref

_LOCKS: set[ref[RLock]] = set()
_FORKING = RLock()
_held: set[RLock] = set()


def new_lock() -> RLock:
    """A lock that `fork` waits for, so that the child finds it free and what it guards whole."""
    lock = RLock()
    _LOCKS.add(ref(lock, _LOCKS.discard))
    return lock


@contextmanager
def delaying_fork() -> Iterator[None]:
    """For an import in the course of a call: a child would wait for ever for a half-made module."""
    with (lock := RLock()):
        _LOCKS.add(ref(lock, _LOCKS.discard))
        yield


def _acquire_all() -> None:
    _FORKING.acquire()
    # More may be made during the wait.
    while locks := {lock for link in _LOCKS.copy() if (lock := link())} - _held:
        for lock in locks:
            lock.acquire()
            _held.add(lock)


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _FORKING.release()


os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Before Python 3.12, the standard one has a lock that a child can inherit held."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
