"""WebP files, still or animated, by libwebp."""

import struct
from io import BytesIO

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.image.formats.libraries import check_size, library, pillow

_CHUNK = struct.Struct("<4sI")
_FIRST_CHUNK, _FLAGS = 12, 20
_PIXELS = (b"VP8 ", b"VP8L")
_ALPHA_FLAG, _ANIMATION_FLAG = 0x10, 0x02


def decode(data: bytes, channels: int, context: Context) -> Array:
    is_extended = data.startswith(b"VP8X", _FIRST_CHUNK)
    flags = data[_FLAGS] if is_extended else 0
    if flags & _ANIMATION_FLAG:  # its frames have alpha, whatever the file says
        stream = data[:_FLAGS] + bytes([flags | _ALPHA_FLAG]) + data[_FLAGS + 1 :]
    else:
        stream = _without_metadata(data, is_extended)
    try:
        image = library("PIL.WebPImagePlugin").WebPImageFile(BytesIO(stream))
    except pillow().DecompressionBombError:  # at about the size of `check_size`
        raise invalid("the WebP image is too large") from None
    mode = "RGBA" if flags & _ANIMATION_FLAG else image.mode
    if channels and (channels != len(mode) or (flags & _ANIMATION_FLAG and ~flags & _ALPHA_FLAG)):
        raise invalid(f"this WebP cannot be decoded to {channels} channels: ask for 0")
    check_size(image.height, image.width, len(mode))
    shape = image.n_frames, image.height, image.width, len(mode)
    context.reserve(shape, np.dtype(np.uint8))
    frames = np.empty(shape, np.uint8)
    for index in range(len(frames)):
        context.poll()
        image.seek(index)
        frames[index] = image.convert(mode)
    return frames


def _without_metadata(data: bytes, is_extended: bool) -> bytes:
    """TensorFlow reads a still no further than its pixels. Pillow checks the whole container."""
    if not (is_extended or data.startswith(_PIXELS, _FIRST_CHUNK)):
        raise ValueError("it starts with neither a header nor pixels")
    stated_end = _CHUNK.size + _CHUNK.unpack_from(data)[1]
    chunks, start, name = {}, _FIRST_CHUNK, b""
    while name not in _PIXELS:
        name, size = _CHUNK.unpack_from(data, start)
        end = start + _CHUNK.size + size
        if not end <= stated_end <= len(data):
            raise ValueError(f"the chunk {name!r} or the file is longer than there is room for")
        chunks[name] = data[start:end] + bytes(size % 2)
        start = end + size % 2
    kept = [b"WEBP"]
    if is_extended:
        header = chunks[b"VP8X"]
        kept += [header[:8], bytes([header[8] & _ALPHA_FLAG]), header[9:]]
        kept += [chunks.get(b"ALPH", b"") if name == b"VP8 " else b""]
    body = b"".join([*kept, chunks[name]])
    return _CHUNK.pack(b"RIFF", len(body)) + body
