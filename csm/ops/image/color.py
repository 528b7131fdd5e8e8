"""Colour spaces, and adjustments of contrast, hue and saturation."""

import numpy as np

from csm.dtypes import Array
from csm.errors import failed_precondition, invalid
from csm.ops.facts import unchanged
from csm.ops.operands import scalar_of
from csm.ops.registry import op


def _widened(images: Array, least_rank: int) -> Array:
    if images.ndim < least_rank:
        raise invalid(f"images must have rank {least_rank} or more, not {images.ndim}")
    return images if images.dtype == np.float64 else images.astype(np.float32, copy=False)


def _channels(images: Array, least_rank: int) -> tuple[Array, Array, Array]:
    images = _widened(images, least_rank)
    if images.shape[-1] != 3:
        raise invalid(f"images must have 3 channels, not {images.shape[-1]}")
    return images[..., 0], images[..., 1], images[..., 2]


def _require_pixels(images: Array) -> None:
    """The conversions give this fault another status code than the adjustments do."""
    if images.ndim and images.shape[-1] != 3:
        raise failed_precondition(f"images must have 3 channels, not {images.shape[-1]}")


def _hue_chroma_value(red: Array, green: Array, blue: Array) -> tuple[Array, Array, Array]:
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    scale = 1 / chroma * (1 / 6)
    not_red = np.where(green == value, scale * (blue - red) + 1 / 3, scale * (red - green) + 2 / 3)
    hue = np.where(chroma > 0, np.where(red == value, scale * (green - blue), not_red), 0)
    return np.where(hue < 0, hue + 1, hue), chroma, value


def _to_rgb(hue: Array, chroma: Array, value: Array, like: Array) -> Array:
    sixths = hue * 6
    shares = abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)
    channels = [value - chroma * (1 - np.clip(share, 0, 1)) for share in shares]
    return np.stack(channels, -1).astype(like.dtype, copy=False)


@op("RGBToHSV(images: T=float32) -> output: T", shape=unchanged)
def rgb_to_hsv(images: Array) -> Array:
    _require_pixels(images)
    hue, chroma, value = _hue_chroma_value(*_channels(images, 1))
    saturation = np.where(value > 0, chroma / value, 0)
    return np.stack([hue, saturation, value], -1).astype(images.dtype, copy=False)


@op("HSVToRGB(images: T=float32) -> output: T", shape=unchanged)
def hsv_to_rgb(images: Array) -> Array:
    _require_pixels(images)
    hue, saturation, value = _channels(images, 1)
    return _to_rgb(hue, saturation * value, value, images)


@op("AdjustHue(images: T=float32, delta: float32) -> output: T", shape=unchanged)
def adjust_hue(images: Array, delta: Array) -> Array:
    hue, chroma, value = _hue_chroma_value(*_channels(images, 3))
    turned = hue + scalar_of(delta, "delta")
    return _to_rgb(turned - np.floor(turned), chroma, value, images)


@op("AdjustSaturation(images: T=float32, scale: float32) -> output: T", shape=unchanged)
def adjust_saturation(images: Array, scale: Array) -> Array:
    hue, chroma, value = _hue_chroma_value(*_channels(images, 3))
    saturation = np.where(value > 0, chroma / value, 0) * scalar_of(scale, "scale")
    return _to_rgb(hue, np.clip(saturation, 0, 1) * value, value, images)


@op("AdjustContrastv2(images: T=float32, contrast_factor: float32) -> output: T", shape=unchanged)
def adjust_contrast(images: Array, factor: Array) -> Array:
    wide = _widened(images, 3)
    totals = wide.sum(-3, np.float64, keepdims=True).sum(-2, keepdims=True)
    means = (totals / (wide.shape[-3] * wide.shape[-2])).astype(wide.dtype)
    adjusted: Array = (wide - means) * scalar_of(factor, "contrast_factor") + means
    return adjusted.astype(images.dtype, copy=False)
