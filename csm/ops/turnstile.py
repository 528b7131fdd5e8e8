"""Let `save` see a model's state between calls, while any number of calls write it at once."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident
from weakref import WeakSet

_WAIT_SECONDS = 0.0005


class Turnstile:
    """Each side lists its thread and then looks for the other, so the GIL is the only lock."""

    def __init__(self) -> None:
        self._writers: list[int] = []
        self._savers: list[int] = []
        _ALL.add(self)

    def begin_writing(self, poll: Callable[[], None]) -> None:
        """Wait for any save to end. A save's own calls, such as a table's export, pass."""
        thread = get_ident()
        self._writers.append(thread)
        while self._savers and thread not in self._savers:
            self._writers.remove(thread)
            poll()
            time.sleep(_WAIT_SECONDS)
            self._writers.append(thread)

    def end_writing(self) -> None:
        self._writers.remove(get_ident())

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Wait for the calls that have begun to write, and keep the others from beginning."""
        thread = get_ident()
        try:
            self._savers.append(thread)
            while set(self._writers) - {thread}:
                time.sleep(_WAIT_SECONDS)
            yield
        finally:
            self._savers.remove(thread)


_ALL: WeakSet[Turnstile] = WeakSet()


def _forget_other_threads() -> None:
    for turnstile in _ALL:
        for threads in (turnstile._writers, turnstile._savers):
            threads[:] = [thread for thread in threads if thread == get_ident()]


os.register_at_fork(after_in_child=_forget_other_threads)
