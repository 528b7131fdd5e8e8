"""A checkpoint's index: which tensors it has, and where in the data files their bytes lie."""

import math
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from csm.checkpoint.regions import Extents, decode_extents, encode_extents
from csm.checkpoint.table import MAGIC, decode_table, encode_table
from csm.dtypes import DType, format_shape
from csm.errors import Error, data_loss, failed_precondition, from_exception, invalid, unimplemented
from csm.proto import messages
from csm.proto.views import view_of

AnyPath: TypeAlias = str | bytes | os.PathLike[str]
# Asked before any file is touched. It raises, or returns the path to use.
Gate: TypeAlias = Callable[[Path], Path]

FORMAT_VERSION = 1
MOST_SHARDS = 99_999
# Each shard's path is checked at loading, so a few bytes must not be able to claim a great many.
MOST_EMPTY_SHARDS = 1024
MOST_DIMENSIONS = 64


class Entry(NamedTuple):
    """A tensor's bytes, or if it has `slices`, the list of the entries that hold them."""

    dtype: DType
    shape: tuple[int, ...]
    shard: int
    offset: int
    size: int
    checksum: int
    slices: tuple[Extents, ...]

    def encode(self) -> bytes:
        data: bytes = messages.BundleEntryProto(
            dtype=int(self.dtype),
            shape={"dim": [{"size": size} for size in self.shape]},
            shard_id=self.shard,
            offset=self.offset,
            size=self.size,
            crc32c=self.checksum,
            slices=list(map(encode_extents, self.slices)),
        ).SerializeToString()
        return data


class Index:
    def __init__(self, shard_count: int, big_endian: bool, entries: dict[bytes, bytes]) -> None:
        self.shard_count = shard_count
        self.big_endian = big_endian
        self.entries = entries  # each a serialised BundleEntryProto

    def entry(self, key: bytes) -> Entry:
        """The entry, once it is seen to agree with itself."""
        proto = view_of("BundleEntryProto", self.entries[key], "its entry")
        dtype = DType.from_proto(proto.dtype)
        shape = tuple([dim.size for dim in proto.shape.dim])
        if len(shape) > MOST_DIMENSIONS:
            raise unimplemented(f"it has {len(shape)} dimensions; the most is {MOST_DIMENSIONS}")
        if min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 1 << 59:
            raise data_loss(f"its shape {format_shape(shape)} is impossible")
        slices = tuple(map(decode_extents, proto.slices))
        entry = Entry(dtype, shape, proto.shard_id, proto.offset, proto.size, proto.crc32c, slices)
        if not slices:
            self._check_place(entry)
        return entry

    def _check_place(self, entry: Entry) -> None:
        if not 0 <= entry.shard < self.shard_count or entry.offset < 0:
            raise data_loss(f"it lies at byte {entry.offset} of shard {entry.shard}: no such place")
        count, element = math.prod(entry.shape), entry.dtype.numpy
        if count > entry.size if element.hasobject else count * element.itemsize != entry.size:
            raise data_loss(f"{entry.size} bytes do not hold {count} elements of {entry.dtype}")

    def encode(self) -> bytes:
        header = messages.BundleHeaderProto(
            num_shards=self.shard_count,
            endianness=int(self.big_endian),
            version={"producer": FORMAT_VERSION},
        )
        return encode_table({b"": header.SerializeToString(), **self.entries})


def read_index(prefix: str, gate: Gate) -> Index:
    path = index_path(prefix)
    try:
        with open(open_regular_file(gate(path)), "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - len(MAGIC)))
            if file.read() == MAGIC:  # or it may be some other file, of any size
                file.seek(0)
            table = file.read()
    except OSError as cause:
        raise from_exception(cause) from None
    try:
        return _decode_index(table)
    except Error as error:
        raise error.within(str(path)) from None


def _decode_index(table: bytes) -> Index:
    entries = decode_table(table)
    if b"" not in entries:
        raise data_loss("the index has no header")
    header = view_of("BundleHeaderProto", entries.pop(b""), "the header")
    if not 0 <= header.num_shards <= min(MOST_SHARDS, len(entries) + MOST_EMPTY_SHARDS):
        raise data_loss(f"the header states {header.num_shards} shards for {len(entries)} tensors")
    version = header.version
    if version.min_consumer > FORMAT_VERSION or FORMAT_VERSION in version.bad_consumers:
        raise unimplemented(f"version {version.producer} of the format is not supported")
    return Index(header.num_shards, bool(header.endianness), entries)


def open_regular_file(path: Path) -> int:
    """A descriptor to read from. Opening a named pipe in the ordinary way would hang."""
    file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(file).st_mode):
        os.close(file)
        raise failed_precondition(f"{path} is not a regular file")
    return file


def absolute_prefix(prefix: AnyPath) -> str:
    """Text and not a Path, because a prefix may end in a slash or a dot."""
    if not isinstance(prefix, str | bytes | os.PathLike):
        raise invalid(f"prefix must be text or a path object, not {type(prefix).__name__}")
    text = os.fsdecode(prefix)
    if "\0" in text:
        raise invalid(f"the prefix {text!r} holds a NUL byte")
    return text if text.startswith(os.sep) else f"{Path.cwd()}{os.sep}{text}"


def index_path(prefix: str) -> Path:
    return Path(f"{prefix}.index")


def shard_path(prefix: str, shard: int, shard_count: int) -> Path:
    return Path(f"{prefix}.data-{shard:05}-of-{shard_count:05}")


def ungated(path: Path) -> Path:
    return path


def encode_key(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def decode_key(key: bytes) -> str:
    return key.decode(errors="surrogateescape")
