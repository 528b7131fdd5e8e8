"""The ops that decode image files. Most of them accept formats besides the one in their name."""

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid, unimplemented
from csm.ops.context import Context
from csm.ops.image.formats import bmp, gif, jpeg, png, webp
from csm.ops.image.formats.libraries import reporting_damage
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.registry import op
from csm.ops.traits import Extra

_SIGNATURES = {"JPEG": b"\xff\xd8\xff", "PNG": png.SIGNATURE, "GIF": b"GIF8", "BMP": b"BM"}
_JPEG_XL_SIGNATURES = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
_INTERCHANGEABLE = ("JPEG", "PNG", "GIF", "WebP")
_DEFAULT_JPEG = jpeg.Options()


def _is_webp(data: bytes) -> bool:
    return data[:4] == b"RIFF" and data[8:12] == b"WEBP"


def _format_of(data: bytes, accepted: tuple[str, ...]) -> str:
    if data.startswith(_JPEG_XL_SIGNATURES):
        raise unimplemented("JPEG XL images are not supported")
    found = next((name for name, start in _SIGNATURES.items() if data.startswith(start)), None)
    if _is_webp(data):
        found = "WebP"
    if found is None or found not in accepted:
        actual = f"are {found}" if found else f"start with {data[:8]!r}" if data else "are empty"
        raise invalid(f"expected a {' or '.join(accepted)} image, but the contents {actual}")
    return found


def _decode(
    contents: Array,
    accepted: tuple[str, ...],
    channels: int,
    context: Context,
    options: jpeg.Options = _DEFAULT_JPEG,
) -> Array:
    """The pixels, with a leading axis of frames if the format allows animation."""
    if channels not in (0, 1, 3, 4):
        raise invalid(f"channels must be 0, 1, 3 or 4, not {channels}")
    options.check()
    data = scalar_of(contents, "contents")
    name = _format_of(data, accepted)
    with reporting_damage(name):
        if name == "JPEG":
            return jpeg.decode(data, channels, options, context)
        if name == "BMP":
            return bmp.decode(data, channels)
        decode = {"PNG": png.decode, "GIF": gif.decode, "WebP": webp.decode}[name]
        return decode(data, channels, context)


def _still(pixels: Array, contents: Array) -> Array:
    """TensorFlow drops the axis of frames from a GIF, but not from a WebP."""
    if _is_webp(contents.item()):
        return pixels
    if pixels.ndim == 4 and len(pixels) != 1:
        raise invalid(f"the image has {len(pixels)} frames: use DecodeGif or DecodeImage")
    return pixels.reshape(pixels.shape[-3:])


def _converted(pixels: Array, dtype: DType) -> Array:
    if pixels.dtype == dtype.numpy:
        return pixels
    if dtype is DType.uint8:
        return (pixels >> 8).astype(np.uint8)
    return pixels.astype(np.uint16) * 257


@op("DecodeJpeg(contents: string) -> image: uint8", extra=Extra("image", "simplejpeg"))
@op(
    "DecodeAndCropJpeg(contents: string, crop_window: int32) -> image: uint8",
    extra=Extra("image", "simplejpeg"),
)
def decode_jpeg(
    contents: Array,
    window: Array | None = None,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
    context: Context,
) -> Array:
    options = jpeg.Options(
        ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    )
    if window is not None:
        sizes_of(window, "crop_window", 4)
        options = options._replace(window=tuple(window.tolist()))
    accepted = _INTERCHANGEABLE if window is None else ("JPEG",)
    pixels = _decode(contents, accepted, channels, context, options)
    return _converted(_still(pixels, contents), DType.uint8)


@op("DecodePng(contents: string) -> image: dtype=uint8", extra=Extra("image", "imagecodecs"))
def decode_png(contents: Array, *, channels: int = 0, dtype: DType, context: Context) -> Array:
    return _converted(
        _still(_decode(contents, _INTERCHANGEABLE, channels, context), contents), dtype
    )


@op("DecodeGif(contents: string) -> image: uint8", extra=Extra("image", "PIL"))
def decode_gif(contents: Array, *, context: Context) -> Array:
    pixels = _converted(_decode(contents, _INTERCHANGEABLE, 3, context), DType.uint8)
    return pixels if pixels.ndim == 4 else pixels[None]


@op("DecodeBmp(contents: string) -> image: uint8")
def decode_bmp(contents: Array, *, channels: int = 0, context: Context) -> Array:
    return _decode(contents, ("BMP", "WebP"), channels, context)


@op(
    "DecodeWebP(contents: string) -> image: dtype=uint8",
    ignores={"dtype": DType.uint8},
    extra=Extra("image", "PIL"),
)
def decode_webp(contents: Array, *, channels: int = 0, context: Context) -> Array:
    pixels = _decode(contents, ("WebP", "JPEG", "PNG"), channels, context)
    return _converted(pixels, DType.uint8)


@op(
    "DecodeImage(contents: string) -> image: dtype=uint8",
    extra=Extra("image", "imagecodecs", "PIL", "simplejpeg"),
)
def decode_image(
    contents: Array,
    *,
    channels: int = 0,
    dtype: DType,
    expand_animations: bool = True,
    context: Context,
) -> Array:
    pixels = _decode(contents, (*_SIGNATURES, "WebP"), channels, context)
    if pixels.ndim == 4 and not expand_animations:
        pixels = pixels[0]
    if dtype is not DType.uint8 and _is_webp(contents.item()):
        raise invalid(f"a WebP can be decoded only to uint8, not to {dtype}")
    is_png = contents.item().startswith(png.SIGNATURE)
    if dtype is DType.float32:
        pixels = _converted(pixels, DType.uint16) if is_png else pixels
        return pixels.astype(np.float32) * np.float32(1 / np.iinfo(pixels.dtype).max)
    if dtype is DType.uint16 and not is_png:
        return pixels.astype(np.uint16) << 8
    return _converted(pixels, dtype)


@op("ExtractJpegShape(contents: string) -> image_shape: output_type=int32", shape=lambda _: (3,))
def extract_jpeg_shape(contents: Array, *, output_type: DType) -> Array:
    data = scalar_of(contents, "contents")
    with reporting_damage(_format_of(data, ("JPEG",))):
        return np.array(jpeg.read_shape(data), output_type.numpy)
