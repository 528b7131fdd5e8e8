"""Keep NumPy's BLAS to a model's number of threads, for as long as one of its ops is using it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from csm.process.forking import delaying_fork, new_lock

# The setting is the whole process's, so the smallest limit among the ops under way holds.
_limits: list[int] = []
_host_settings: list[int] = []
_lock = new_lock()


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    if threads >= _cpus():
        yield
        return
    _libraries()
    try:
        with _lock:
            if not _limits:
                _host_settings[:] = [library.num_threads for library in _libraries()]
            _limits.append(threads)
            _apply()
        yield
    finally:
        with _lock:
            _limits.remove(threads)
            _apply()


def _apply() -> None:
    for library, own in zip(_libraries(), _host_settings, strict=True):
        library.set_num_threads(min([own, *_limits]))


@cache
def _cpus() -> int:
    return os.cpu_count() or 1


@cache
def _libraries() -> list[Any]:
    with delaying_fork():
        from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
