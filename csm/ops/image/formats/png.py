"""PNG files, by libpng, with the conversions between channel counts that TensorFlow asks of it."""

import logging
import struct
import zlib
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.image._scanlines import unfilter
from csm.ops.image.formats.libraries import check_size, library
from csm.process.forking import delaying_fork

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">8xIIBB")
_CHUNK = struct.Struct(">I4s")
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_GRAY, _RGB, _PALETTE, _GRAY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNELS = {_GRAY: 1, _GRAY_ALPHA: 2, _RGB: 3, _RGBA: 4}
_GRAY_WEIGHTS = np.array([[9797], [19234], [3737]])  # in 15-bit fixed point
_LONGEST_SIDE = 1_000_000
_FULL_WINDOW = b"\x78"  # in a zlib header; libdeflate would not hold a stream to a smaller one
_SRGB_GAMMA = 0.45455
_GAMMAS = range(16, 625_000_001)  # in 100,000ths; libpng ignores others

# libpng's warnings are about what it goes on to ignore, and would be printed for each file.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def decode(data: bytes, channels: int, context: Context) -> Array:
    """The pixels as uint16 if the file has 16 bits a sample, and otherwise as uint8."""
    chunks = _without_metadata(data)
    width, height, depth, kind = _HEADER.unpack_from(chunks[0])
    check_size(height, width, channels or _CHANNELS.get(kind, 3))
    room = height, width, 4, 2 if depth == 16 else 1
    context.reserve(room, np.dtype(np.uint8))
    samples = _read_plain(chunks) if depth == 8 and kind in _CHANNELS else None
    if samples is None:
        samples = _read_samples(b"".join([SIGNATURE, *chunks]), room)
    channels = channels or _CHANNELS.get(kind, samples.shape[2])
    if channels == samples.shape[2]:
        return samples
    if samples.shape[2] < 3:
        colors = samples[..., :1].repeat(1 if channels < 3 else 3, 2)
    else:
        colors = _to_gray(samples[..., :3], _gamma(data)) if channels < 3 else samples[..., :3]
    if channels % 2:
        return colors
    if samples.shape[2] % 2 == 0:
        return np.dstack([colors, samples[..., -1]])
    # TensorFlow does not scale this filler to 8 bits.
    return np.dstack([colors, np.full_like(samples[..., 0], (1 << depth) - 1)])


def encode(pixels: Array, compression: int) -> bytes:
    if max(pixels.shape) > _LONGEST_SIDE:
        raise invalid(f"a PNG cannot be {pixels.shape[0]} by {pixels.shape[1]} pixels")
    level = 6 if compression == zlib.Z_DEFAULT_COMPRESSION else compression
    codecs = library("imagecodecs")
    with delaying_fork():
        write = codecs.png_encode  # imports the codec
    return bytes(write(np.ascontiguousarray(pixels), level))


def _read_plain(chunks: list[memoryview]) -> Array | None:
    """A sound file of 8-bit samples in plain rows, by libdeflate. None leaves it to libpng."""
    header, *parts, _ = chunks
    width, height, _, kind = _HEADER.unpack_from(header)
    if header[_HEADER.size : -4] != bytes(3) or max(width, height) > _LONGEST_SIDE:
        return None  # it is interlaced, or libpng will refuse it
    stream = b"".join([part[_CHUNK.size : -4] for part in parts])
    if _CHUNK.unpack_from(parts[0])[1] != b"IDAT" or not stream.startswith(_FULL_WINDOW):
        return None
    codecs, lines = library("imagecodecs"), np.empty((height, 1 + width * _CHANNELS[kind]), "u1")
    with delaying_fork():
        inflate, failure = codecs.deflate_decode, codecs.DeflateError  # imports the codec
    try:
        is_whole = len(inflate(stream, out=lines.reshape(-1).data)) == lines.size
    except failure:
        return None
    return unfilter(lines, _CHANNELS[kind]) if is_whole else None


def _read_samples(data: bytes, room: tuple[int, ...]) -> Array:
    """Gray or RGB, with alpha if the file has that or a transparent colour."""
    codecs, buffer = library("imagecodecs"), np.empty(room, np.uint8)
    with delaying_fork():
        read, failure = codecs.png_decode, codecs.PngError  # imports the codec
    try:
        return np.atleast_3d(read(data, out=buffer.data))
    except (failure, UnicodeDecodeError) as cause:
        buffer.resize(0, refcheck=False)  # some releases of imagecodecs never let go of it
        raise ValueError(str(cause)) from None


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name and all its bytes. An ancillary one is left out if it is damaged."""
    view, start, name = memoryview(data), len(SIGNATURE), b""
    with delaying_fork():
        crc32 = library("imagecodecs").deflate_crc32  # imports the codec
    while name != b"IEND":
        size, name = _CHUNK.unpack_from(data, start)
        end = start + _CHUNK.size + size
        if not name.isalpha() or (name[:1].isupper() and name not in _CRITICAL):
            raise ValueError(f"the chunk {name!r} is unknown")
        if (crc32(view[start + 4 : end]),) == struct.unpack_from(">I", data, end):
            yield name, view[start : end + 4]
        elif name in _CRITICAL:
            raise ValueError(f"the chunk {name!r} has a wrong checksum")
        start = end + 4


def _without_metadata(data: bytes) -> list[memoryview]:
    """Checked to its end, as in TensorFlow. imagecodecs would stop at the last row."""
    chunks = list(_chunks(data))
    names = [name for name, _ in chunks]
    if names[0] != b"IHDR" or names.count(b"IHDR") > 1 or names.count(b"PLTE") > 1:
        raise ValueError("its header or palette is missing or repeated")
    if b"IDAT" not in names:
        raise ValueError("it has no pixels")
    first = names.index(b"IDAT")
    kept = [(name, chunk) for name, chunk in chunks[:first] if name in (*_CRITICAL, b"tRNS")]
    kept += takewhile(lambda each: each[0] == b"IDAT", chunks[first:])
    return [*[chunk for _, chunk in kept], chunks[-1][1]]


def _gamma(data: bytes) -> float:
    gamma = 0.0
    for name, chunk in takewhile(lambda each: each[0] not in (b"PLTE", b"IDAT"), _chunks(data)):
        body = chunk[_CHUNK.size : -4]
        if name == b"sRGB" and len(body) == 1 and body[0] < 4:
            return _SRGB_GAMMA
        if (
            name == b"gAMA"
            and len(body) == 4
            and (stated := int.from_bytes(body, "big")) in _GAMMAS
        ):
            gamma = gamma or stated / 100_000
    return gamma or 1


def _to_gray(colors: Array, gamma: float) -> Array:
    top = np.iinfo(colors.dtype).max
    if abs(gamma - 1) <= 0.05:
        gray = (colors @ _GRAY_WEIGHTS + (1 << 14 if top > 255 else 0)) >> 15
    else:
        levels = np.arange(top + 1) / top
        decode, encode = (np.rint(top * levels**power).astype(int) for power in (1 / gamma, gamma))
        gray = encode[(decode[colors] @ _GRAY_WEIGHTS + (1 << 14)) >> 15]
    is_gray = (colors == colors[..., :1]).all(2, keepdims=True)
    return np.where(is_gray, colors[..., :1], gray).astype(colors.dtype)
