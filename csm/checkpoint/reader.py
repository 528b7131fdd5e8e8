"""A checkpoint as a lazy mapping from keys to arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csm.checkpoint import regions
from csm.checkpoint.index import (
    AnyPath,
    Entry,
    Gate,
    absolute_prefix,
    decode_key,
    index_path,
    read_index,
    ungated,
)
from csm.checkpoint.regions import Extents, Region
from csm.checkpoint.shards import Load, Shards
from csm.dtypes import Array, DType
from csm.errors import Code, Error, data_loss, from_exception, invalid, listing


class TensorInfo(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]


class MissingKey(Error, KeyError):
    """NOT_FOUND, and also the error that a mapping is expected to raise."""


class Checkpoint(Mapping[str, Array]):
    """Only the index is held. Every look-up reads and checksums the tensor anew."""

    def __init__(
        self, prefix: AnyPath, *, mmap: bool = False, threads: int = 1, gate: Gate = ungated
    ) -> None:
        if not isinstance(threads, int) or threads < 1:
            raise invalid(f"threads must be a positive integer, not {threads!r}")
        self.prefix = absolute_prefix(prefix)
        self._index = read_index(self.prefix, gate)
        self._shards = Shards(self.prefix, self._index, gate, mmap, threads)
        self._keys = {decode_key(key): key for key in self._index.entries if key[0]}
        self._entries: dict[str, Entry] = {}

    def __repr__(self) -> str:
        return f"<Checkpoint {self.prefix!r} of {len(self)} tensors>"

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> Array:
        return self.read_regions([(key, None)])[0]

    @property
    def files(self) -> list[Path]:
        """The index, then each data file."""
        return [index_path(self.prefix), *map(self._shards.path, range(self._index.shard_count))]

    def info(self, key: str) -> TensorInfo:
        entry = self._entry(key)
        return TensorInfo(entry.dtype, entry.shape)

    def read_many(
        self, keys: Iterable[str], *, poll: Callable[[], None] | None = None
    ) -> dict[str, Array]:
        """Several tensors in one pass. `poll` is called now and then, and may raise."""
        requests = dict.fromkeys(keys)
        arrays = self.read_regions(list(requests.items()), poll=poll)
        return dict(zip(requests, arrays, strict=True))

    def read_regions(
        self,
        requests: Sequence[tuple[str, Region | None]],
        *,
        poll: Callable[[], None] | None = None,
    ) -> list[Array]:
        """For each key a region of its tensor, or all of it, however it was sliced when saved."""
        loads: dict[bytes, Load] = {}
        plans = [self._plan(key, region, loads) for key, region in requests]
        self._shards.check_bounds(loads.values())
        keys_differ = len(requests) == len(dict(requests))
        try:
            for plan in plans:
                if isinstance(plan, _Assembly):
                    plan.allocate(in_place=keys_differ)
            self._shards.fill(loads.values(), poll)
        except MemoryError as cause:
            raise from_exception(cause).within(self.prefix) from None
        return [plan.result() for plan in plans]

    def verify(self, keys: Iterable[str] | None = None) -> list[str]:
        """Check the checksums, by default all, without keeping the tensors. The damaged keys."""
        keys = list(self if keys is None else keys)
        loads: list[Load] = []
        damaged = set()
        for key in keys:
            try:
                loads += [Load(key, entry) for _, entry, _ in self._stored_parts(key)]
            except Error as error:
                if error.code is not Code.DATA_LOSS:
                    raise
                damaged.add(key)
        damaged.update(load.key for load in self._shards.damaged(loads))
        return [key for key in keys if key in damaged]

    def _entry(self, key: str) -> Entry:
        if key not in self._entries:
            if key not in self._keys:
                message = f"{self.prefix} has no tensor {key!r}; it has {listing(self, most=10)}"
                raise MissingKey(Code.NOT_FOUND, message)
            try:
                self._entries[key] = self._index.entry(self._keys[key])
            except Error as error:
                raise self._blame(key, error) from None
        return self._entries[key]

    def _stored_parts(self, key: str) -> list[tuple[bytes, Entry, Region]]:
        """Each entry that holds some of a tensor's bytes, with its own key and what it covers."""
        entry = self._entry(key)
        if not entry.slices:
            return [(self._keys[key], entry, regions.whole(entry.shape))]
        try:
            return [self._stored_slice(key, entry, extents) for extents in entry.slices]
        except Error as error:
            raise self._blame(key, error) from None

    def _stored_slice(
        self, key: str, tensor: Entry, extents: Extents
    ) -> tuple[bytes, Entry, Region]:
        region = regions.region_of(extents, tensor.shape)
        if region is None:
            raise data_loss("one of its slices lies outside it")
        slice_key = regions.slice_key(self._keys[key], extents)
        if slice_key not in self._index.entries:
            raise data_loss("one of its slices is missing")
        entry = self._index.entry(slice_key)
        if entry.slices or (entry.dtype, entry.shape) != (tensor.dtype, regions.shape_of(region)):
            raise data_loss("one of its slices has the wrong dtype or shape")
        return slice_key, entry, region

    def _plan(
        self, key: str, region: Region | None, loads: dict[bytes, Load]
    ) -> "Load | _Assembly":
        """How to meet one request. What that needs from the files joins `loads`, once."""
        entry = self._entry(key)
        if region is None and not entry.slices and self._keys[key] not in loads:
            return loads.setdefault(self._keys[key], Load(key, entry))
        wanted = regions.whole(entry.shape) if region is None else region
        parts = [
            (loads.setdefault(stored_key, Load(key, stored)), covered)
            for stored_key, stored, covered in self._stored_parts(key)
            if regions.volume(regions.intersect(covered, wanted))
        ]
        return _Assembly(self._place(key), entry.dtype, wanted, parts)

    def _place(self, key: str) -> str:
        return f"{index_path(self.prefix)}: tensor {key!r}"

    def _blame(self, key: str, error: Error) -> Error:
        return error.within(self._place(key))


class _Assembly:
    """A region of a tensor, put together from the stored parts that reach into it."""

    def __init__(
        self, place: str, dtype: DType, region: Region, parts: list[tuple[Load, Region]]
    ) -> None:
        self._place = place
        self._dtype = dtype
        self._region = region
        self._parts = parts

    def allocate(self, in_place: bool) -> None:
        """With `in_place`, parts that are a run of the result are read straight into it."""
        shares = [regions.intersect(covered, self._region) for _, covered in self._parts]
        if sum(map(regions.volume, shares)) < regions.volume(self._region):
            raise invalid("the saved slices do not cover what is asked for").within(self._place)
        if not regions.are_disjoint(shares):
            raise data_loss("its slices overlap").within(self._place)
        self._array = np.empty(regions.shape_of(self._region), self._dtype.numpy)
        self._copies = []
        for (load, covered), share in zip(self._parts, shares, strict=True):
            target = regions.view(self._array, regions.relative_to(share, self._region))
            is_run = share == covered and target.flags.c_contiguous and target.dtype != object
            if in_place and is_run:
                load.array = target
            else:
                self._copies.append((target, load, regions.relative_to(share, covered)))

    def result(self) -> Array:
        for target, load, source in self._copies:
            target[...] = regions.view(load.result(), source)
        return self._array
