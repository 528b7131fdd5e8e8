"""Uncompressed BMP files. As in TensorFlow, 8-bit pixels are gray levels, whatever the palette."""

import struct

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.image.formats.libraries import check_size

# The size, where pixels start, width, height (negative if the top row is first), bits a pixel.
_HEADER = struct.Struct("<2xI4xI4xii2xH")


def decode(data: bytes, channels: int) -> Array:
    size, start, width, height, bits = _HEADER.unpack_from(data)
    if bits not in (8, 24, 32):
        raise invalid(f"a BMP must have 8, 24 or 32 bits a pixel, not {bits}")
    depth = bits // 8
    check_size(abs(height), width, depth)
    row_size = -(-width * depth // 4) * 4
    end = start + row_size * abs(height)
    # Padding or a colour profile may follow the pixels, if the stated size accounts for it.
    if end != len(data) and not end < size == len(data):
        raise ValueError(f"{len(data)} bytes do not match {abs(height)} rows of {width} pixels")
    stored = np.ndarray((abs(height), width, depth), np.uint8, data, start, (row_size, depth, 1))
    stored = stored[::-1] if height > 0 else stored
    if channels == 1:
        raise invalid("channels must be 0, 3 or 4 for a BMP")
    channels = channels or depth
    pixels = np.full((abs(height), width, channels), 255, np.uint8)
    pixels[..., :3] = stored[..., 2::-1]
    if channels == depth == 4:
        pixels[..., 3] = stored[..., 3]
    return pixels
