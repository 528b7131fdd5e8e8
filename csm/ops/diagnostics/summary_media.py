"""Batches of images and sounds as the values of a `Summary`."""

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.image.formats import png
from csm.ops.operands import sizes_of
from csm.ops.signal.wav import encode_wav
from csm.proto import messages
from csm.proto.messages import Message

_LEAST_PEAK = 1e-6  # an image with no larger value is shown as flat


def image_values(tag: bytes, images: Array, bad_color: Array, most: int) -> list[Message]:
    _, height, width, channels = sizes_of(images, "tensor", None, None, None, None)
    if channels not in (1, 3, 4) or not height * width:
        raise invalid(f"shape {list(images.shape)} is not that of images of 1, 3 or 4 channels")
    values = []
    for name, image in zip(_tags(tag + b"/image", len(images), most), images, strict=False):
        pixels = image if image.dtype == np.uint8 else _to_pixels(image, bad_color)
        shown = messages.Summary.Image(
            height=height,
            width=width,
            colorspace=channels,
            encoded_image_string=png.encode(pixels, -1),
        )
        values.append({"tag": name, "image": shown.SerializeToString()})
    return values


def audio_values(tag: bytes, sounds: Array, rate: float, most: int) -> list[Message]:
    sounds = sounds[..., None] if sounds.ndim == 2 else sounds
    _, frames, channels = sizes_of(sounds, "tensor", None, None, None)
    if not 0 < rate < 1 << 31:
        raise invalid(f"sample_rate must be positive, and fit an int32, not be {rate}")
    values = []
    for name, sound in zip(_tags(tag + b"/audio", len(sounds), most), sounds, strict=False):
        heard = messages.Summary.Audio(
            sample_rate=rate,
            num_channels=channels,
            length_frames=frames,
            encoded_audio_string=encode_wav(sound, np.array(max(1, round(rate)), np.int32)),
            content_type="audio/wav",
        )
        values.append({"tag": name, "audio": heard.SerializeToString()})
    return values


def _tags(stem: bytes, count: int, most: int) -> list[bytes]:
    return [b"%s/%d" % (stem, n) if most > 1 else stem for n in range(min(count, most))]


def _to_pixels(image: Array, bad_color: Array) -> Array:
    """The largest value becomes 255 or, if any is negative, zero becomes 128."""
    if sizes_of(bad_color, "bad_color", None)[0] < image.shape[-1]:
        raise invalid(f"bad_color needs a value for each of {image.shape[-1]} channels")
    is_good = np.isfinite(image).all(-1, keepdims=True)
    image = np.where(is_good, image, 0)
    peak = np.float32(np.abs(image).max())
    span, zero = (127, 128) if image.min() < 0 else (255, 0)
    scale = image.dtype.type(0 if peak < _LEAST_PEAK else np.float32(span) / peak)
    return np.where(is_good, (image * scale + zero).astype(np.uint8), bad_color[: image.shape[-1]])
