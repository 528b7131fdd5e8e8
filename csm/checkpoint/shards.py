"""Read entries' bytes out of a checkpoint's data files."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from csm.checkpoint.checksum import mask
from csm.checkpoint.framing import unframe
from csm.checkpoint.index import Entry, Gate, Index, open_regular_file, shard_path
from csm.checkpoint.transfer import transfer
from csm.dtypes import Array, DType
from csm.errors import Error, data_loss, from_exception, unimplemented
from csm.native.core.alignment import aligned_empty
from csm.process.forking import delaying_fork

_MOST_OPEN_FILES = 64


class Load:
    """One entry to read: into `array` if that is set, and otherwise into a new one, put there."""

    __slots__ = ("array", "entry", "key")

    def __init__(self, key: str, entry: Entry) -> None:
        self.key = key
        self.entry = entry
        self.array: Array | None = None

    def result(self) -> Array:
        assert self.array is not None
        return self.array


class Shards:
    """The data files. None stays open between calls, and the checksums tell if one has changed."""

    def __init__(self, prefix: str, index: Index, gate: Gate, mmap: bool, threads: int) -> None:
        self._mmap = mmap
        self._prefix = prefix
        self._index = index
        self._gate = gate
        self._threads = threads
        self._mappings: dict[int, Array] = {}

    def path(self, shard: int) -> Path:
        return shard_path(self._prefix, shard, self._index.shard_count)

    def size(self, shard: int) -> int:
        with self._opened([shard]) as files:
            return os.fstat(files[shard]).st_size

    def check_bounds(self, loads: Iterable[Load]) -> None:
        """Once this passes, the loads take no more memory than the files have bytes."""
        sizes: dict[int, int] = {}
        unclaimed: dict[int, int] = {}
        for load in loads:
            entry = load.entry
            if entry.shard not in sizes:
                sizes[entry.shard] = unclaimed[entry.shard] = self.size(entry.shard)
            if entry.offset + entry.size > sizes[entry.shard]:
                raise self._blame(load, _cut_short())
            unclaimed[entry.shard] -= entry.size
            if unclaimed[entry.shard] < 0:
                raise self._blame(load, data_loss("it lies over another tensor"))

    def fill(self, loads: Iterable[Load], poll: Callable[[], None] | None = None) -> None:
        """Give an array to each of `loads`, which have passed `check_bounds`."""
        for batch in _batches(loads):
            with self._opened({load.entry.shard for load in batch}) as files:
                jobs = [self._job(load, files[load.entry.shard]) for load in batch]
                crcs = transfer(list(jobs), self._threads, poll)
            for load, (_, _, _, data), crc in zip(batch, jobs, crcs, strict=True):
                try:
                    self._finish(load, data, crc)
                except Error as error:
                    raise self._blame(load, error) from None

    def damaged(self, loads: Iterable[Load]) -> Iterator[Load]:
        """Numbers pass through a small buffer. Strings and variants are held a tensor at a time."""
        for batch in _batches(loads):
            with self._opened({load.entry.shard for load in batch}) as files:
                sizes = {shard: os.fstat(file).st_size for shard, file in files.items()}
                numeric = []
                for load in batch:
                    entry = load.entry
                    if entry.offset + entry.size > sizes[entry.shard]:
                        yield load
                    elif not entry.dtype.numpy.hasobject:
                        numeric.append(load)
                    elif not self._frames_are_sound(entry, files[entry.shard]):
                        yield load
                entries = [load.entry for load in numeric]
                crcs = transfer(
                    [(files[e.shard], e.offset, e.size, None) for e in entries], self._threads
                )
            for load, crc in zip(numeric, crcs, strict=True):
                if crc is None or mask(crc) != load.entry.checksum:
                    yield load

    def _job(self, load: Load, file: int) -> tuple[int, int, int, Array]:
        """What `transfer` is to do, with the array as plain bytes."""
        entry = load.entry
        dtype = entry.dtype.numpy
        if dtype.hasobject:
            return file, entry.offset, entry.size, np.empty(entry.size, np.uint8)
        if self._mmap and load.array is None and entry.size and not self._index.big_endian:
            data = self._mapping(entry.shard, file)[entry.offset : entry.offset + entry.size]
            if entry.offset % dtype.alignment == 0 and len(data) == entry.size:
                load.array = data.view(dtype).reshape(entry.shape)
                return -1, 0, entry.size, data
        if load.array is None:
            load.array = aligned_empty(entry.shape, dtype)
        return file, entry.offset, entry.size, load.array.reshape(-1).view(np.uint8)

    def _finish(self, load: Load, data: Array, crc: int | None) -> None:
        entry = load.entry
        if crc is None:
            raise _cut_short()
        if load.array is None:
            load.array = self._decode_objects(entry, data)
        elif mask(crc) != entry.checksum:
            raise _wrong_checksum()
        elif self._index.big_endian:
            load.array.byteswap(inplace=True)

    def _decode_objects(self, entry: Entry, data: Array) -> Array:
        if entry.dtype is DType.resource:
            raise unimplemented("a stored resource handle is not supported")
        items: list[Any] = self._unframe(entry, data)
        if entry.dtype is DType.variant:
            with delaying_fork():
                from csm.checkpoint.records import parse_record

            items = list(map(parse_record, items))
        array = np.empty(entry.shape, object)
        array.reshape(-1)[:] = items
        return array

    def _unframe(self, entry: Entry, data: Array) -> list[bytes]:
        items, crc = unframe(
            data,
            math.prod(entry.shape),
            variants=entry.dtype is DType.variant,
            big_endian=self._index.big_endian,
        )
        if mask(crc) != entry.checksum:
            raise _wrong_checksum()
        return items

    def _frames_are_sound(self, entry: Entry, file: int) -> bool:
        data = np.zeros(entry.size, np.uint8)
        transfer([(file, entry.offset, entry.size, data)], self._threads)
        try:
            self._unframe(entry, data)
        except Error:
            return False
        return True

    def _mapping(self, shard: int, file: int) -> Array:
        if shard not in self._mappings:
            with delaying_fork():
                import mmap

            mapping = mmap.mmap(file, 0, access=mmap.ACCESS_READ)
            self._mappings[shard] = np.frombuffer(mapping, np.uint8)
        # Touching a page that the file has since lost would kill the process.
        return self._mappings[shard][: os.fstat(file).st_size]

    @contextmanager
    def _opened(self, shards: Iterable[int]) -> Iterator[dict[int, int]]:
        try:
            with ExitStack() as stack:
                files = {}
                for shard in shards:
                    files[shard] = open_regular_file(self._gate(self.path(shard)))
                    stack.callback(os.close, files[shard])
                yield files
        except OSError as cause:
            cause.filename = cause.filename or self._prefix
            raise from_exception(cause) from None

    def _blame(self, load: Load, error: Error) -> Error:
        return error.within(f"{self.path(load.entry.shard)}: tensor {load.key!r}")


def _batches(loads: Iterable[Load]) -> Iterable[list[Load]]:
    """In the order of the files, a few files at a time."""
    batches: dict[int, list[Load]] = {}
    for load in sorted(loads, key=lambda load: (load.entry.shard, load.entry.offset)):
        batches.setdefault(load.entry.shard // _MOST_OPEN_FILES, []).append(load)
    return batches.values()


def _cut_short() -> Error:
    return data_loss("the file is cut short, and ends before the tensor does")


def _wrong_checksum() -> Error:
    return data_loss("its checksum is wrong")
