"""GIF files. As in TensorFlow, and unlike in Pillow, each frame is drawn over the one before."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.image.formats.libraries import check_size, pillow

_IMAGE, _EXTENSION, _TRAILER, _GRAPHIC_CONTROL = b",", b"!", b";", b"\xf9"
_HAS_PALETTE, _INTERLACED = 0x80, 0x40


class _Frame(NamedTuple):
    top: int
    left: int
    height: int
    width: int
    palette: Array
    transparent: int
    interlaced: bool
    code_size: int
    blocks: bytes


def _read_palette(file: BytesIO, flags: int) -> Array:
    size = 2 << (flags & 7) if flags & _HAS_PALETTE else 0
    return np.frombuffer(file.read(3 * size), np.uint8).reshape(size, 3)


def _read_blocks(file: BytesIO) -> bytes:
    """A run of length-prefixed blocks, prefixes included."""
    parts = []
    while (length := file.read(1)) != b"\0":
        parts += [length, file.read(length[0])]
    return b"".join([*parts, length])


def _transparent(controls: list[bytes]) -> int:
    """As in giflib, only a frame's first control block counts, and only if it has 4 bytes."""
    first = controls[0] if controls else b"\0"
    return first[4] if first[0] == 4 and first[1] & 1 else -1


def _read_frames(file: BytesIO) -> Iterator[_Frame]:
    shared_palette = _read_palette(file, file.read(13)[10])
    controls: list[bytes] = []
    while (marker := file.read(1)) != _TRAILER:
        if marker == _EXTENSION:
            label, blocks = file.read(1), _read_blocks(file)
            if label == _GRAPHIC_CONTROL:
                controls.append(blocks)
        elif marker == _IMAGE:
            left, top, width, height, flags = struct.unpack("<4HB", file.read(9))
            palette = _read_palette(file, flags) if flags & _HAS_PALETTE else shared_palette
            coding = bool(flags & _INTERLACED), file.read(1)[0], _read_blocks(file)
            yield _Frame(top, left, height, width, palette, _transparent(controls), *coding)
            controls = []
        else:
            raise ValueError(f"no block starts at byte {file.tell()}")


def _complete_frames(data: bytes) -> list[_Frame]:
    """As in TensorFlow, an animation that is cut short keeps the frames before the cut."""
    frames = []
    try:
        for frame in _read_frames(BytesIO(data)):
            frames.append(frame)
    except (IndexError, ValueError, struct.error):
        if not frames:
            raise
    if not frames:
        raise invalid("the GIF has no frames")
    return frames


def decode(data: bytes, channels: int, context: Context) -> Array:
    if channels not in (0, 3):
        raise invalid(f"a GIF has 3 channels, and cannot be decoded to {channels}")
    frames = _complete_frames(data)
    height, width = max(f.height for f in frames), max(f.width for f in frames)
    check_size(height, width, 3)
    context.reserve((len(frames), height, width, 3), np.dtype(np.uint8))
    images = np.zeros((len(frames), height, width, 3), np.uint8)
    for index, frame in enumerate(frames):
        context.poll()
        coding = frame.blocks, "gif", frame.code_size, frame.interlaced, -1
        codes = np.asarray(pillow().frombytes("L", (frame.width, frame.height), *coding))
        images[index] = images[max(index - 1, 0)]
        window = images[index, frame.top :, frame.left :][: frame.height, : frame.width]
        codes = codes[: window.shape[0], : window.shape[1]]
        drawn = codes != frame.transparent
        window[drawn] = frame.palette[codes[drawn]]
    return images
