"""State that outlives a call: variables, and the store that gives resources their names."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar
from weakref import ref

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import failed_precondition, invalid
from csm.native.core.kernel import Pool
from csm.ops.turnstile import Turnstile
from csm.process.forking import new_lock

Resource = TypeVar("Resource")


class ResourceStore:
    """The named resources of one model. Its lock makes each update of any of them atomic."""

    def __init__(self) -> None:
        self.lock = new_lock()
        self.turnstile = Turnstile()
        # Shared with each variable, which cannot refer to the store without making a cycle.
        self.edits = SimpleNamespace(count=0)
        # For any variable whose value or shape some plan depends on.
        self.outdated = Signal()
        self._named: dict[tuple[type, str, str], object] = {}

    def editing(self) -> RLock:
        """The lock, for an op that changes a resource."""
        self.edits.count += 1
        return self.lock

    def shared(
        self, kind: type[Resource], container: str, name: str, create: Callable[[], Resource]
    ) -> Resource:
        """The resource of that kind and name, made on first use."""
        with self.lock:
            resource = self._named.get((kind, container, name))
            if not isinstance(resource, kind):
                resource = self._named[kind, container, name] = create()
            return resource


def expect(resource: object, kind: type[Resource]) -> Resource:
    """A handle can name any resource, so a kernel checks which it was given."""
    if not isinstance(resource, kind):
        raise invalid(f"expected a handle to a {kind.__name__}, not a {type(resource).__name__}")
    return resource


class Layout(Protocol):
    """A lossless rearrangement of a tensor that suits a native kernel. Hashable."""

    def pack_into(
        self, layouts: dict[Any, Array], plain: Array, may_overwrite: bool, pool: Pool
    ) -> None:
        """Store the result under this layout. Unless that happens, `plain` stays as it was."""

    def unpack(self, packed: Array) -> Array: ...


class Watcher(Protocol):
    def invalidate(self) -> None: ...


class Signal:
    """Tells each watcher, once, of the next change. Use it with the store's lock held."""

    __slots__ = ("_watchers",)

    def __init__(self) -> None:
        self._watchers: set[ref[Watcher]] = set()

    def watch(self, watcher: Watcher) -> None:
        self._watchers.add(ref(watcher, self._watchers.discard))

    def fire(self) -> bool:
        """Whether it had a watcher."""
        links = self._watchers.copy()
        self._watchers.clear()
        for link in links:
            if watcher := link():
                watcher.invalidate()
        return bool(links)


class Variable:
    """A mutable tensor. An array that it has handed out never changes: writes copy it first."""

    def __init__(self, name: str, dtype: DType, shape: Shape, store: ResourceStore) -> None:
        self.name = name
        self.dtype = dtype
        self.shape = shape
        self.lock = store.lock
        self._edits = store.edits
        self._plain: Array | None = None
        self._plain_is_used = False
        self._packed: dict[Layout, Array] = {}
        self.stored_shape: tuple[int, ...] | None = None
        self.changed = Signal()
        self.shape_is_assumed = False
        self._outdated = store.outdated

    @property
    def is_initialized(self) -> bool:
        return self.stored_shape is not None

    def read(self) -> Array:
        """The value, for an op. It is not to be written to."""
        with self.lock:
            if self._plain is None:
                self._plain = self.peek()
            self._plain_is_used = True
            return self._plain

    def peek(self) -> Array:
        """The value, without bringing back storage that packing has replaced."""
        with self.lock:
            if self._plain is not None:
                return self._plain
            if self.stored_shape is None:
                raise failed_precondition(f"variable {self.name!r} has no value yet")
            layout, packed = next(iter(self._packed.items()))
            return layout.unpack(packed).reshape(self.stored_shape)

    def packed(self, layout: Layout, pool: Pool) -> Array:
        """The value in `layout`, which replaces the plain one unless an op reads that too."""
        with self.lock:
            if layout not in self._packed:
                is_spare = self._plain is not None and not self._plain_is_used
                may_overwrite = is_spare and self._owns_storage()
                try:
                    layout.pack_into(self._packed, self.peek(), may_overwrite, pool)
                finally:  # an interrupt that came meanwhile is raised as soon as that returns
                    if self._packed and not self._plain_is_used:
                        self._plain = None
            return self._packed[layout]

    def assign(self, value: Array) -> None:
        """Keep `value` itself, so the caller must not write to it afterwards."""
        if value.dtype != self.dtype.numpy:
            raise invalid(f"variable {self.name!r} holds {self.dtype}, not {value.dtype}")
        with self.lock:
            self._forget_derived()
            self._plain = value
            self._take_shape(value.shape)

    def clear(self) -> None:
        with self.lock:
            self._forget_derived()
            self._plain = None
            self._take_shape(None)

    @contextmanager
    def mutate(self) -> Iterator[Array]:
        """The value as a contiguous array to update in place. Check arguments before writing."""
        with self.lock:
            self.read()
            self._forget_derived()
            if not self._owns_storage():
                self._plain = self.read().copy()
            yield self.read()

    def _take_shape(self, shape: tuple[int, ...] | None) -> None:
        if self.shape_is_assumed and shape != self.stored_shape:
            self._outdated.fire()
        self.stored_shape = shape

    def _forget_derived(self) -> None:
        self._edits.count += 1
        self._packed.clear()
        if self.changed.fire():
            self._outdated.fire()

    def _owns_storage(self) -> bool:
        assert self._plain is not None
        # Each has one holder, and getrefcount's argument. Any other view would add one to the base.
        if sys.getrefcount(self._plain) > 2:
            return False
        if self._plain.base is not None and sys.getrefcount(self._plain.base) > 2:
            return False
        plain = self._plain
        owner = plain if plain.base is None else plain.base
        is_ours = isinstance(owner, np.ndarray) and owner.flags.owndata
        return is_ours and plain.flags.writeable and plain.flags.c_contiguous
