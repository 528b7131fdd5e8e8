"""The ops that encode images as files."""

import math

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.facts import scalar
from csm.ops.image.formats import jpeg, png
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.registry import op
from csm.ops.traits import Extra

_JPEG_CHANNELS = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}
_LONGEST_JPEG_SIDE = 65500


@op("EncodeJpeg(image: uint8) -> contents: string", shape=scalar, extra=Extra("image", "PIL"))
def encode_jpeg(
    image: Array,
    *,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> bytes:
    height, width, channels = sizes_of(image, "image", None, None, None)
    if channels not in _JPEG_CHANNELS.get(format, ()):
        raise invalid(f"a JPEG of format {format!r} cannot have {channels} channels")
    if not image.size or max(height, width) > _LONGEST_JPEG_SIDE:
        raise invalid(f"a JPEG cannot be {height} by {width} pixels")
    if not 0 <= quality <= 100:
        raise invalid(f"quality must be in [0, 100], not {quality}")
    return jpeg.encode(
        image,
        density_unit,
        quality=max(quality, 1),
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling and channels == 3 else "4:4:4",
        dpi=(x_density, y_density),
        xmp=xmp_metadata.encode(errors="surrogateescape"),
    )


@op(
    "EncodeJpegVariableQuality(images: uint8, quality: int32) -> contents: string",
    shape=scalar,
    extra=Extra("image", "PIL"),
)
def encode_jpeg_variable_quality(image: Array, quality: Array) -> bytes:
    return encode_jpeg(image, quality=scalar_of(quality, "quality"))


@op("EncodePng(image: T=uint8) -> contents: string", extra=Extra("image", "imagecodecs"))
def encode_png(images: Array, *, compression: int = -1) -> Array:
    if images.ndim < 3 or not images.size or images.shape[-1] > 4:
        raise invalid(f"shape {list(images.shape)} is not that of images with 1 to 4 channels")
    if not -1 <= compression <= 9:
        raise invalid(f"compression must be in [-1, 9], not {compression}")
    batch = images.shape[:-3]
    files = (png.encode(image, compression) for image in images.reshape(-1, *images.shape[-3:]))
    return np.fromiter(files, object, math.prod(batch)).reshape(batch)
