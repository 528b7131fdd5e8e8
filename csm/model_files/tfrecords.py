"""Read TFRecords: each is its length and then its bytes, and each of those has a checksum."""

import struct
from collections.abc import Iterator
from io import BufferedIOBase

from csm.checkpoint.checksum import crc32c, mask
from csm.errors import data_loss

_HEADER = struct.Struct("<QI")
_LONGEST = 1 << 31


def record_size(header: bytes) -> int | None:
    """None unless these bytes start a record."""
    if len(header) < _HEADER.size:
        return None
    size, checksum = _HEADER.unpack_from(header)
    return size if size < _LONGEST and mask(crc32c(header[:8])) == checksum else None


def read_records(stream: BufferedIOBase) -> Iterator[bytes | None]:
    """None stands for one whose bytes are damaged, after which the next can still be found."""
    while header := stream.read(_HEADER.size):
        if (size := record_size(header)) is None or len(data := stream.read(size + 4)) != size + 4:
            raise data_loss("the file is cut short, damaged, or not in TFRecord format")
        is_sound = mask(crc32c(record := data[:size])) == int.from_bytes(data[size:], "little")
        yield record if is_sound else None
