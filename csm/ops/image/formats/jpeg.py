"""JPEG files, by libjpeg-turbo.

TensorFlow's default is the fast DCT with smoothed chroma. simplejpeg offers that, but only for a
whole image with a common sampling, and cannot tell harmless damage from fatal. Pillow's decoder
can, but its fast DCT has blocky chroma, so the rest is decoded to raw planes and finished here.
"""

from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid, unimplemented
from csm.ops.context import Context
from csm.ops.image._chroma import smooth, ycc_to_rgb
from csm.ops.image.formats.jpeg_header import Header, is_complete, read_header
from csm.ops.image.formats.libraries import check_size, library, pillow
from csm.process.forking import delaying_fork

_BLOCK = 8
_END_OF_IMAGE = b"\xff\xd9"
_DENSITY_UNIT_OFFSET = 13
_LUMA_WEIGHTS = np.array([[19595], [38470], [7471]])  # in 16-bit fixed point
_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_COLOR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}


class Options(NamedTuple):
    ratio: int = 1
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    acceptable_fraction: float = 1.0
    dct_method: str = ""
    window: tuple[int, ...] = ()  # top, left, height, width

    @property
    def is_fast(self) -> bool:
        return self.dct_method != "INTEGER_ACCURATE"

    def check(self) -> None:
        if self.ratio not in (1, 2, 4, 8):
            raise invalid(f"ratio must be 1, 2, 4 or 8, not {self.ratio}")
        if self.dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
            raise invalid(f"dct_method {self.dct_method!r} is not INTEGER_FAST or INTEGER_ACCURATE")


def read_shape(data: bytes) -> tuple[int, int, int]:
    header = read_header(data)
    return header.height, header.width, len(header.components)


def decode(data: bytes, channels: int, options: Options, context: Context) -> Array:
    header = read_header(data)
    stored = len(header.components)
    channels = channels or min(stored, 3)
    if stored not in _MODES or channels not in (1, 3) or (channels, stored) == (1, 4):
        raise invalid(f"a JPEG of {stored} channels cannot be decoded to {channels}")
    check_size(*_scaled_size(header, options), stored)
    context.reserve((header.height, header.width, 4), np.dtype(np.uint8))
    if stored != 4:
        return _read_pixels(header, channels, options)
    inks = _read_pixels(header, 4, options).astype(np.uint16)
    light = 255 - inks if header.adobe_transform is None else inks  # Adobe stores inks inverted
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _scaled_size(header: Header, options: Options) -> tuple[int, int]:
    return -(-header.height // options.ratio), -(-header.width // options.ratio)


def _read_pixels(header: Header, channels: int, options: Options) -> Array:
    # simplejpeg infers the ratio from the size, which within one block is ambiguous.
    if not options.window and (options.ratio == 1 or max(header.height, header.width) >= _BLOCK):
        with suppress(ValueError):
            return _read_whole(header, channels, options)
    pixels = _read_window(header, options, luma_only=channels == 1 and header.is_ycc)
    if pixels.shape[2] == 1:
        return pixels.repeat(channels, 2)
    if header.is_ycc:
        ycc_to_rgb(pixels.reshape(-1, pixels.shape[2]))
        if channels == 4:
            pixels[..., :3] = 255 - pixels[..., :3]
    if channels == 1:
        return np.asarray((pixels @ _LUMA_WEIGHTS + (1 << 15)) >> 16, np.uint8)
    return pixels


def _read_whole(header: Header, channels: int, options: Options) -> Array:
    height, width = _scaled_size(header, options)
    pixels: Array = library("simplejpeg").decode_jpeg(
        header.stream,
        _COLOR_SPACES[channels],
        fastdct=options.is_fast,
        fastupsample=not options.fancy_upscaling,
        min_height=height,
        min_width=width,
    )
    return pixels


def _read_window(header: Header, options: Options, luma_only: bool) -> Array:
    planes = _read_planes(header, options, luma_only)
    top, left, height, width = window = options.window or (0, 0, *planes.shape[:2])
    if not (0 <= top < top + height <= len(planes) and 0 <= left < left + width <= planes.shape[1]):
        raise invalid(f"crop_window {list(window)} is not within shape {list(planes.shape)}")
    # libjpeg smooths a window on its own, from the start of the block that holds its left edge.
    margin = left % (max(each.across for each in header.components) * _BLOCK // options.ratio)
    strip = planes[:, left - margin : left + width]
    too_narrow = planes.shape[1] <= 4 or strip.shape[1] <= 2
    stretches = _stretches(header, options.ratio)
    _smooth_chroma(strip, [(1, 1) if too_narrow and s[1] == 2 else s for s in stretches], options)
    return np.ascontiguousarray(strip[top : top + height, margin:])


def _read_planes(header: Header, options: Options, luma_only: bool) -> Array:
    """The file's own channels at full size, with no colour conversion."""
    height, width = _scaled_size(header, options)
    count = len(header.components)
    stored = "YCbCr" if count == 3 and header.is_ycc else _MODES[count]
    mode = "L" if luma_only else stored
    arguments = "jpeg", mode, stored, options.ratio, options.is_fast
    stream = header.stream + _END_OF_IMAGE * options.try_recover_truncated
    try:
        if not (options.window or options.try_recover_truncated or is_complete(stream)):
            raise ValueError("it has no end marker")
        image = pillow().frombytes(mode, (width, height), stream, *arguments)
    except ValueError:
        if options.acceptable_fraction < 1:
            raise unimplemented("the JPEG is damaged, and acceptable_fraction is not 1") from None
        raise
    return np.array(image).reshape(height, width, -1)


def _stretches(header: Header, ratio: int) -> list[tuple[int, int]]:
    """By how much each plane is enlarged, down and across, after its DCT."""
    sampling = [(each.down, each.across) for each in header.components]
    most_down, most_across = map(max, zip(*sampling, strict=True))
    stretches = []
    for down, across in sampling:
        tall, wide, room = most_down // down, most_across // across, ratio
        while room > 1 and tall % 2 == wide % 2 == 0:  # a larger DCT does part of the work
            tall, wide, room = tall // 2, wide // 2, room // 2
        stretches.append((tall, wide))
    return stretches


def _smooth_chroma(planes: Array, stretches: list[tuple[int, int]], options: Options) -> None:
    for plane, (tall, wide) in zip(planes.transpose(2, 0, 1), stretches, strict=False):
        if max(tall, wide) != 2 or options.ratio == _BLOCK:
            continue
        if options.is_fast and options.fancy_upscaling:
            smooth(plane, plane[::tall, ::wide].copy(), tall == 2, wide == 2)
        elif not options.is_fast and not options.fancy_upscaling:
            raise unimplemented("INTEGER_ACCURATE without fancy_upscaling is not supported")


def encode(pixels: Array, density_unit: str, **settings: object) -> bytes:
    file = BytesIO()
    with delaying_fork():
        pillow().preinit()  # imports the plugins
    pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(
        file, "JPEG", **settings
    )
    if density_unit == "cm":
        file.getbuffer()[_DENSITY_UNIT_OFFSET] = 2
    return file.getvalue()
