"""What a JPEG file says before its first scan. Metadata is skipped unread, as libjpeg skips it."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

_END_OF_IMAGE, _START_OF_SCAN, _JFIF, _ADOBE = 0xD9, 0xDA, 0xE0, 0xEE
_FRAMES = {0xC0, 0xC1, 0xC2, 0xC9, 0xCA}  # TensorFlow has no lossless or hierarchical JPEG
_TABLES = {0xC4, 0xCC, 0xDB, 0xDD}
_SKIPPED = {*range(0xE0, 0xF0), 0xDC, 0xFE}
_HAS_LENGTH = {*_FRAMES, *_TABLES, *_SKIPPED, _START_OF_SCAN}
# Stray bytes may come before a marker, as may markers that have no segment.
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd7\xff])")
_LONGEST_SIDE = 65500


class Component(NamedTuple):
    name: int
    down: int
    across: int


class Header(NamedTuple):
    height: int
    width: int
    components: list[Component]
    is_jfif: bool
    adobe_transform: int | None
    stream: bytes  # the file without its metadata

    @property
    def is_ycc(self) -> bool:
        if len(self.components) != 3:
            return len(self.components) == 4 and bool(self.adobe_transform)
        if self.is_jfif or self.adobe_transform is not None:
            return self.is_jfif or bool(self.adobe_transform)
        return bytes(each.name for each in self.components) != b"RGB"


def read_header(data: bytes) -> Header:
    kept, is_jfif, adobe_transform = [data[:2]], False, None
    frames: list[bytes] = []
    for marker, start, end in _segments(data):
        body = data[start + 4 : end]
        if marker == _START_OF_SCAN and len(frames) == 1:
            stream = b"".join([*kept, memoryview(data)[start:]])
            return Header(*_read_frame(frames[0]), is_jfif, adobe_transform, stream)
        if marker in _FRAMES:
            frames.append(body)
        elif marker == _JFIF and body.startswith(b"JFIF\0") and len(body) >= 14:
            is_jfif = True
        elif marker == _ADOBE and body.startswith(b"Adobe") and len(body) >= 12:
            adobe_transform = body[11]
        elif marker in _SKIPPED:
            continue
        elif marker not in _TABLES:
            raise ValueError(f"the marker {marker:#x} is out of place or not supported")
        kept.append(data[start:end])
    raise ValueError("it ends before its pixels")


def is_complete(data: bytes) -> bool:
    return any(marker == _END_OF_IMAGE for marker, _, _ in _segments(data))


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each marker, and where its segment starts and ends."""
    end = 2
    while found := _MARKER.search(data, end):
        marker, end = found[1][0], found.end()
        if marker in _HAS_LENGTH:
            end += max(int.from_bytes(data[end : end + 2], "big"), 2)
        yield marker, found.start(), end


def _read_frame(frame: bytes) -> tuple[int, int, list[Component]]:
    height, width, count = struct.unpack_from(">xHHB", frame)
    listed = struct.iter_unpack("BBx", frame[6:])
    components = [Component(name, factors & 15, factors >> 4) for name, factors in listed]
    if not (0 < height <= _LONGEST_SIDE and 0 < width <= _LONGEST_SIDE):
        raise ValueError(f"a JPEG cannot be {height} by {width} pixels")
    factors = {factor for each in components for factor in (each.down, each.across)}
    if not 0 < count == len(components) or not factors <= {1, 2, 3, 4}:
        raise ValueError("its components are wrongly described")
    return height, width, components
