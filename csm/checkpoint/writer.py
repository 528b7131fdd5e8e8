"""Write tensors as a checkpoint, and merge checkpoints into one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from csm.checkpoint import regions
from csm.checkpoint.checksum import crc32c, mask
from csm.checkpoint.framing import frame_strings, frame_variants
from csm.checkpoint.index import (
    Entry,
    Gate,
    Index,
    decode_key,
    encode_key,
    index_path,
    open_regular_file,
    read_index,
    shard_path,
)
from csm.checkpoint.reader import Checkpoint
from csm.checkpoint.records import serialize_record
from csm.checkpoint.regions import Extents, Sliced
from csm.checkpoint.staging import changeable, staging
from csm.checkpoint.values import as_tensor
from csm.dtypes import Array, DType, format_shape
from csm.errors import Error, invalid

_CHUNK_SIZE = 768 * 1024  # checksummed, then written while still in cache


class Part(NamedTuple):
    """A tensor to save, or with `extents`, one slice of a tensor of the given shape."""

    key: bytes
    dtype: DType
    array: Array
    shape: tuple[int, ...]
    extents: Extents | None = None


def parts_of(tensors: Mapping[str, object], dtypes: Mapping[str, DType | str]) -> Iterator[Part]:
    """One tensor at a time, so that a lazy mapping is never all in memory."""
    if not isinstance(tensors, Mapping):
        raise invalid(f"tensors must be a mapping, not {type(tensors).__name__}")
    for key in dtypes:
        if key not in tensors:
            raise invalid(f"dtypes names {key!r}, which is not among the tensors")
    for key, value in tensors.items():
        if not isinstance(key, str):
            raise invalid(f"a key must be text, not {type(key).__name__}")
        stored = tensors.info(key).dtype if isinstance(tensors, Checkpoint) else None
        try:
            yield from _parts_of_value(encode_key(key), value, dtypes.get(key, stored))
        except Error as error:
            raise error.within(f"tensor {key!r}") from None


def _parts_of_value(key: bytes, value: object, dtype: DType | str | None) -> Iterator[Part]:
    if not isinstance(value, Sliced):
        array, dtype = as_tensor(value, dtype)
        yield Part(key, dtype, array, array.shape)
        return
    if not value.slices:
        raise invalid("it has no slices")
    for start, piece in value.slices.items():
        array, dtype = as_tensor(piece, dtype)
        if len(start) != array.ndim:
            raise invalid(f"a slice of rank {array.ndim} cannot start at {start}")
        extents = tuple(zip(map(int, start), array.shape, strict=True))
        yield Part(key, dtype, array, tuple(map(int, value.shape)), extents)


def write_parts(prefix: str, parts: Iterable[Part], gate: Gate, like: Sequence[Path] = ()) -> None:
    """A checkpoint that is new gets the permissions of the first of `like` that exists."""
    entries: dict[bytes, Entry] = {}
    with staging(prefix, gate, like) as stage:
        with stage.new_file() as file:
            for part in parts:
                try:
                    _write_part(file, part, entries)
                except Error as error:
                    raise error.within(f"tensor {decode_key(part.key)!r}") from None
        stage.publish(_index_of(entries, 1, big_endian=False), [Path(file.name)])


def _write_part(file: BinaryIO, part: Part, entries: dict[bytes, Entry]) -> None:
    key = part.key
    if not key or not key[0]:
        raise invalid("a key may not be empty or start with a NUL")
    if part.extents is not None:
        region = regions.region_of(part.extents, part.shape)
        if region is None or regions.shape_of(region) != part.array.shape:
            shapes = format_shape(part.array.shape), format_shape(part.shape)
            raise invalid("a slice of shape {} does not fit its place in {}".format(*shapes))
        if part.array.shape != part.shape:
            _enter(entries, key, Entry(part.dtype, part.shape, 0, 0, 0, 0, (part.extents,)))
            key = regions.slice_key(key, part.extents)
    # Aligned tensors can be used in place by a reader that maps the file.
    file.write(bytes(-file.tell() % (1 if part.array.dtype == object else part.array.itemsize)))
    offset = file.tell()
    checksum = mask(_write_bytes(file, part.array, part.dtype))
    size = file.tell() - offset
    _enter(entries, key, Entry(part.dtype, part.array.shape, 0, offset, size, checksum, ()))


def _write_bytes(file: BinaryIO, array: Array, dtype: DType) -> int:
    """Returns the tensor's CRC."""
    if dtype is DType.string:
        framed, crc = frame_strings(array.ravel().tolist())
        file.write(framed)
    elif dtype is DType.variant:
        framed, crc = frame_variants([serialize_record(record) for record in array.flat])
        file.write(framed)
    else:
        data, crc = array.ravel().view(np.uint8), 0
        for start in range(0, len(data), _CHUNK_SIZE):
            # A copy, so that the checksum is right even if another thread is changing the array.
            chunk = data[start : start + _CHUNK_SIZE].tobytes()
            crc = crc32c(chunk, crc)
            file.write(chunk)
    return crc


def _enter(entries: dict[bytes, Entry], key: bytes, entry: Entry) -> None:
    """Only the slices of one tensor may share a key."""
    if earlier := entries.get(key):
        if not (earlier.slices and entry.slices):
            raise invalid("it is saved twice")
        if (earlier.dtype, earlier.shape) != (entry.dtype, entry.shape):
            raise invalid("its slices disagree about its dtype or shape")
        entry = entry._replace(slices=earlier.slices + entry.slices)
    entries[key] = entry


def _index_of(entries: dict[bytes, Entry], shard_count: int, big_endian: bool) -> Index:
    for key, entry in entries.items():
        covered = [regions.region_of(extents, entry.shape) for extents in entry.slices]
        if covered and not regions.are_disjoint([region for region in covered if region]):
            raise invalid(f"tensor {decode_key(key)!r}: its slices overlap")
    return Index(shard_count, big_endian, {key: entry.encode() for key, entry in entries.items()})


def merge(sources: Sequence[str], prefix: str, gate: Gate) -> None:
    """Move the data files of `sources` under one index. They are removed only once that is live."""
    indexes = [read_index(source, gate) for source in sources]
    if len({index.big_endian for index in indexes}) > 1:
        raise invalid("the checkpoints to merge differ in byte order")
    entries: dict[bytes, Entry] = {}
    shards: dict[Path, int] = {}
    spent: list[Path] = []
    for source, index in zip(sources, indexes, strict=True):
        files = [shard_path(source, n, index.shard_count) for n in range(index.shard_count)]
        if index_path(source).resolve() != index_path(prefix).resolve():
            spent += [changeable(path, gate) for path in (index_path(source), *files)]
        for key in index.entries:
            try:
                entry = index.entry(key)
                if not entry.slices:
                    entry = entry._replace(shard=shards.setdefault(files[entry.shard], len(shards)))
                _enter(entries, key, entry)
            except Error as error:
                raise error.within(f"{index_path(source)}: tensor {decode_key(key)!r}") from None
    with staging(prefix, gate) as stage:
        for path in shards:
            os.close(open_regular_file(gate(path)))
        staged = [stage.adopt(gate(path)) for path in shards]
        stage.publish(_index_of(entries, len(staged), indexes[0].big_endian), staged)
    for path in spent:
        with suppress(OSError):
            path.unlink()
