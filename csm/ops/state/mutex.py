"""The lock behind `tf.CriticalSection`."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from threading import Condition, get_ident

from csm.dtypes import Array
from csm.ops.context import Context, Site
from csm.ops.facts import scalar
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.state.variables import ANONYMOUS_NAME
from csm.ops.traits import Effect
from csm.ops.variants import unbox

_POLL_SECONDS = 0.01


@dataclass(frozen=True, eq=False)
class Tenure:
    """One thread's hold on a mutex. It also ends when it is dropped, as by a call that fails."""

    mutex: Mutex
    thread: int


class Mutex:
    def __init__(self) -> None:
        self._released = Condition()
        self._holder: weakref.ref[Tenure] | None = None

    def acquire(self, context: Context) -> Tenure:
        with self._released:
            while self._is_held_elsewhere():
                context.poll()
                self._released.wait(_POLL_SECONDS)
            tenure = Tenure(self, get_ident())
            self._holder = weakref.ref(tenure)
            return tenure

    def release(self, tenure: Tenure) -> None:
        with self._released:
            if self._holder is not None and self._holder() is tenure:
                self._holder = None
                self._released.notify()

    def _is_held_elsewhere(self) -> bool:
        # A call runs on one thread, so waiting for that same thread would never end.
        tenure = self._holder() if self._holder else None
        return tenure is not None and tenure.thread != get_ident()


@op("MutexV2() -> resource: resource", shape=scalar, effect=Effect.ACTS)
def mutex_handle(
    *, context: Context, site: Site, container: str = "", shared_name: str = ""
) -> Mutex:
    if shared_name == ANONYMOUS_NAME:
        return Mutex()
    return context.resources.shared(Mutex, container, shared_name or site.name, Mutex)


@op("MutexLock(mutex: resource) -> mutex_lock: variant", shape=scalar, effect=Effect.WRITES)
def lock(handle: object, *, context: Context) -> Tenure:
    return expect(handle, Mutex).acquire(context)


@op("ConsumeMutexLock(mutex_lock: variant)", effect=Effect.WRITES)
def unlock(held: Array) -> None:
    tenure = unbox(held, Tenure)
    tenure.mutex.release(tenure)
