import io
import itertools
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

CHANNELS = (0, 1, 3, 4)


def picture(rng, mode="RGB", size=(37, 21)):
    coarse = Image.fromarray(rng.integers(0, 256, (9, 9, 4), np.uint8)).resize(size)
    return coarse.convert("RGB").quantize(40) if mode == "P" else coarse.convert(mode)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def raw_png(rng, kind, depth, extra=b""):
    """Pillow cannot write every depth, and any bytes make valid rows."""
    row_size = -(-7 * depth * {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[kind] // 8)
    rows = b"".join(b"\0" + rng.bytes(row_size) for _ in range(5)) + bytes(1 + row_size)
    palette = chunk(b"PLTE", rng.bytes(3 << depth)) if kind == 3 else b""
    before, after = (b"", extra) if b"tRNS" in extra else (extra, b"")
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 7, 6, depth, kind, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + header + before + palette + after + pixels


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize("ratio", [1, 2, 4, 8])
def test_jpeg(ops, rng, subsampling, ratio):
    for size in ((37, 21), (32, 48), (4, 3), (5, 1), (70, 18)):
        image = picture(rng, size=size)
        data = saved(image, "JPEG", subsampling=subsampling, progressive=size[0] == 32)
        given = {"contents": data, "ratio": ratio}
        for channels in CHANNELS:
            ops.DecodeJpeg(channels=channels, **given)
        ops.DecodeJpeg(fancy_upscaling=False, **given)
        ops.DecodeJpeg(dct_method="INTEGER_ACCURATE", **given)
        if max(size) >= 8:
            ops.DecodeJpeg(dct_method="INTEGER_ACCURATE", fancy_upscaling=False, **given)


@pytest.mark.parametrize(
    ("mode", "options"), [("L", {}), ("CMYK", {}), ("RGB", {"keep_rgb": True})]
)
def test_jpeg_color_spaces(ops, rng, mode, options):
    data = saved(picture(rng, mode), "JPEG", **options)
    ops.ExtractJpegShape(contents=data)
    for channels in CHANNELS:
        ops.DecodeJpeg(contents=data, channels=channels)
        ops.DecodeAndCropJpeg(contents=data, channels=channels, crop_window=np.int32([3, 5, 9, 20]))
    if mode == "CMYK":
        transform = data.index(b"Adobe") + 11
        ops.DecodeJpeg(contents=data[:transform] + b"\2" + data[transform + 1 :])


@pytest.mark.parametrize(
    ("written", "sampling"), [("4:2:2", 0x12), ("4:2:0", 0x41), ("4:2:0", 0x31)]
)
def test_jpeg_samplings_that_pillow_cannot_write(ops, rng, written, sampling):
    data = saved(picture(rng, size=(64, 64)), "JPEG", subsampling=written)
    luma = data.index(b"\xff\xc0") + 11
    for ratio in (1, 2, 4, 8):
        ops.DecodeJpeg(contents=data[:luma] + bytes([sampling]) + data[luma + 1 :], ratio=ratio)


def test_jpeg_crops(ops, rng):
    data = saved(picture(rng, size=(70, 50)), "JPEG")
    for window in ([0, 0, 50, 70], [16, 16, 16, 16], [0, 0, 0, 1], [-1, 0, 2, 2], [0, 60, 2, 11]):
        ops.DecodeAndCropJpeg(contents=data, crop_window=np.int32(window))
    for _ in range(30):
        window = np.int32(rng.integers(1, 25, 4))
        ops.DecodeAndCropJpeg(contents=data, crop_window=window, ratio=int(rng.integers(1, 3)))
    for width in range(1, 6):
        ops.DecodeAndCropJpeg(contents=data, crop_window=np.int32([3, 32, 9, width]))


@pytest.mark.parametrize("recover", [False, True])
def test_truncated_jpeg(ops, rng, recover):
    def same_before_the_cut(ours, theirs):
        assert ours.shape == theirs.shape
        np.testing.assert_array_equal(ours[:24], theirs[:24])

    data = saved(picture(rng, size=(64, 64)), "JPEG")
    for end in (20, -2):
        ops.DecodeJpeg(contents=data[:end], try_recover_truncated=recover)
    cut = data[: len(data) * 7 // 8]
    ops.DecodeJpeg(contents=cut, try_recover_truncated=recover, compare=same_before_the_cut)


PNG_LAYOUTS = [(0, 1), (0, 2), (0, 4), (3, 2), (3, 8), *itertools.product((0, 2, 4, 6), (8, 16))]


@pytest.mark.parametrize(("kind", "depth"), PNG_LAYOUTS)
def test_png(ops, rng, kind, depth):
    keys = {0: b"\0\1" if depth < 8 else bytes(2), 2: bytes(6), 3: b"\0\x80"}
    extras = [b"", chunk(b"tRNS", keys[kind]) if kind in keys else b""]
    if depth < 16:
        extras += [chunk(b"sRGB", b"\0"), chunk(b"gAMA", struct.pack(">I", 55556))]
    for extra, channels in itertools.product(extras, CHANNELS):
        data = raw_png(rng, kind, depth, extra)
        ops.DecodePng(contents=data, channels=channels)
        ops.DecodePng(contents=data, channels=channels, dtype=np.uint16)


def files(rng):
    frames = [picture(rng) for _ in range(3)]
    patched = frames[0].copy()
    patched.paste((9, 99, 199), (5, 5, 12, 9))
    animation = {"save_all": True, "append_images": [patched, *frames[1:]]}
    return {
        "jpeg": saved(frames[0], "JPEG"),
        "png": saved(frames[0], "PNG"),
        "gif": saved(frames[0], "GIF"),
        "clear gif": saved(picture(rng, "P"), "GIF", transparency=3, interlace=False),
        "animated gif": saved(frames[0], "GIF", **animation),
        "disposing gif": saved(frames[0], "GIF", disposal=2, **animation),
        **{f"{mode} bmp": saved(picture(rng, mode), "BMP") for mode in ("1", "L", "RGB", "RGBA")},
        **{f"{mode} webp": saved(picture(rng, mode), "WEBP") for mode in ("RGB", "RGBA")},
        "animated webp": saved(frames[0], "WEBP", **animation),
        "empty": b"",
        "text": b"not an image at all",
    }


FILES = files(np.random.default_rng(0))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("op", ["Jpeg", "Png", "Gif", "Bmp", "WebP", "Image"])
def test_each_op_on_each_format(ops, op, name):
    decode, data = getattr(ops, "Decode" + op), FILES[name]
    decode(contents=data)
    decode(contents=data[: len(data) // 2])
    for channels in () if op == "Gif" else (1, 2, 3, 4):
        decode(contents=data, channels=channels)
    if op == "Image":
        for dtype in (np.uint8, np.uint16, np.float32):
            decode(contents=data, dtype=dtype, expand_animations=False)


def test_encode_jpeg(ops, rng):
    for mode in ("RGB", "L", "RGBA"):
        image = np.atleast_3d(picture(rng, mode))
        ops.EncodeJpeg(image=image)
        ops.EncodeJpeg(image=image, format="rgb", quality=0, chroma_downsampling=False)
        ops.EncodeJpeg(image=image, optimize_size=True, density_unit="cm", x_density=7)
        ops.EncodeJpeg(image=image, progressive=True)
        ops.EncodeJpeg(image=image, xmp_metadata="<x/>")
        for quality in np.int32([40, 101]):
            ops.EncodeJpegVariableQuality(images=image, quality=quality)


def test_encode_png(ops, rng):
    def same_pixels(ours, theirs):
        assert ours.shape == theirs.shape
        for pair in zip(ours.flat, theirs.flat, strict=True):
            np.testing.assert_array_equal(*(tf.io.decode_png(x, dtype=tf.uint16) for x in pair))

    for dtype, channels, batch in itertools.product((np.uint8, np.uint16), range(1, 6), [(), (2,)]):
        image = rng.integers(0, np.iinfo(dtype).max, (*batch, 5, 4, channels), dtype)
        ops.EncodePng(image=image, compression=channels, compare=same_pixels)
