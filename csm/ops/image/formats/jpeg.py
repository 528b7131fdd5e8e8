"""JPEG files.

TensorFlow's default is libjpeg's fast DCT with smoothed chroma. Pillow offers the fast DCT only
with blocky chroma, so that default takes the raw planes from Pillow and finishes them here.
"""

from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid, unimplemented
from csm.forking import delaying_fork
from csm.ops.context import Context
from csm.ops.image._chroma import smooth, ycc_to_rgb
from csm.ops.image.formats.pillow import check_size, open_as, pillow

_BLOCK = 8
_END_OF_IMAGE = b"\xff\xd9"
_DENSITY_UNIT_OFFSET = 13
_LUMA_WEIGHTS = np.array([[19595], [38470], [7471]])  # in 16-bit fixed point
_MODES = {1: "L", 3: "YCbCr", 4: "CMYK"}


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
    header = open_as("Jpeg", data)
    return header.height, header.width, header.layers


def _stretches(header: Any, ratio: int) -> list[tuple[int, int]]:
    """By how much each plane is enlarged, down and across, after its DCT."""
    sampling = [(down, across) for _, across, down, _ in header.layer]
    if len(sampling) != header.layers or not all(map(all, sampling)):
        raise ValueError("its sampling factors are wrong")
    most_down, most_across = map(max, zip(*sampling, strict=True))
    stretches = []
    for down, across in sampling:
        tall, wide, room = most_down // down, most_across // across, ratio
        while room > 1 and tall % 2 == wide % 2 == 0:  # a larger DCT does part of the work
            tall, wide, room = tall // 2, wide // 2, room // 2
        stretches.append((tall, wide))
    return stretches


def _is_ycc(header: Any) -> bool:
    transform = header.info.get("adobe_transform")
    if header.layers != 3:
        return header.layers == 4 and bool(transform)
    if "jfif" in header.info or transform is not None:
        return "jfif" in header.info or bool(transform)
    return bytes(layer[0] for layer in header.layer) != b"RGB"


def _read_planes(data: bytes, header: Any, options: Options, luma_only: bool) -> Array:
    """The file's own channels at full size, with no colour conversion."""
    height, width = -(-header.height // options.ratio), -(-header.width // options.ratio)
    stored = _MODES[header.layers]
    mode = "L" if luma_only else stored
    arguments = "jpeg", mode, stored, options.ratio, options.is_fast
    if options.try_recover_truncated:
        data += _END_OF_IMAGE
    try:
        image = pillow().frombytes(mode, (width, height), data, *arguments)
    except ValueError:
        if options.acceptable_fraction < 1:
            raise unimplemented("the JPEG is damaged, and acceptable_fraction is not 1") from None
        raise
    return np.array(image).reshape(height, width, -1)


def _smooth_chroma(planes: Array, stretches: list[tuple[int, int]], options: Options) -> None:
    for plane, (tall, wide) in zip(planes.transpose(2, 0, 1), stretches, strict=False):
        if max(tall, wide) != 2 or options.ratio == _BLOCK:
            continue
        if options.is_fast and options.fancy_upscaling:
            smooth(plane, plane[::tall, ::wide].copy(), tall == 2, wide == 2)
        elif not options.is_fast and not options.fancy_upscaling:
            raise unimplemented("INTEGER_ACCURATE without fancy_upscaling is not supported")


def _read_window(data: bytes, header: Any, options: Options, luma_only: bool) -> Array:
    planes = _read_planes(data, header, options, luma_only)
    top, left, height, width = window = options.window or (0, 0, *planes.shape[:2])
    if not (0 <= top < top + height <= len(planes) and 0 <= left < left + width <= planes.shape[1]):
        raise invalid(f"crop_window {list(window)} is not within shape {list(planes.shape)}")
    # libjpeg smooths a window on its own, from the start of the block that holds its left edge.
    margin = left % (max(layer[1] for layer in header.layer) * _BLOCK // options.ratio)
    strip = planes[:, left - margin : left + width]
    too_narrow = planes.shape[1] <= 4 or strip.shape[1] <= 2
    stretches = _stretches(header, options.ratio)
    _smooth_chroma(strip, [(1, 1) if too_narrow and s[1] == 2 else s for s in stretches], options)
    return np.ascontiguousarray(strip[top : top + height, margin:])


def decode(data: bytes, channels: int, options: Options, context: Context) -> Array:
    header = open_as("Jpeg", data)
    channels = channels or min(header.layers, 3)
    if channels not in (1, 3) or (channels, header.layers) == (1, 4):
        raise invalid(f"a JPEG of {header.layers} channels cannot be decoded to {channels}")
    check_size(header.height // options.ratio or 1, header.width // options.ratio or 1, channels)
    context.reserve((header.height, header.width, 4), np.dtype(np.uint8))
    is_ycc = _is_ycc(header)
    pixels = _read_window(data, header, options, luma_only=channels == 1 and is_ycc)
    if pixels.shape[2] == 1:
        return pixels.repeat(channels, 2)
    if is_ycc:
        ycc_to_rgb(pixels.reshape(-1, header.layers))
    if header.layers == 4:
        inks = pixels.astype(np.uint16)
        if is_ycc:
            inks[..., :3] = 255 - inks[..., :3]
        light = inks if "adobe" in header.info else 255 - inks  # Adobe stores inks inverted
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if channels == 1:
        return np.asarray((pixels @ _LUMA_WEIGHTS + (1 << 15)) >> 16, np.uint8)
    return pixels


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
