"""Files with large or damaged metadata, and with damaged pixels: same verdict, same pixels."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.oracle.ops.image.test_image_files import chunk, picture, raw_png, saved


def spoilt(data, index=-1):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def gamma(value):
    return chunk(b"gAMA", struct.pack(">I", value))


PNG_CHUNKS = {
    "large XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b"<x/>" * 400_000)),
    "large text": chunk(b"tEXt", b"a\0" + b"b" * 9_000_000),
    "large packed text": chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(20_000_000))),
    "large profile": chunk(b"iCCP", b"a\0\0" + zlib.compress(bytes(3_000_000))),
    "large private": chunk(b"prVt", bytes(9_000_000)),
    "many texts": chunk(b"tEXt", b"a\0b") * 1500,
    "bad profile": chunk(b"iCCP", b"a\0\7junk"),
    "bad packed text": chunk(b"zTXt", b"a\0\1junk"),
    "bad EXIF": chunk(b"eXIf", b"MM\0*\xff\xff\xff\xff"),
    "bad animation": chunk(b"acTL", bytes(3)) + chunk(b"fcTL", b"\xff" * 26),
    "gamma twice": gamma(55556) + gamma(30000),
    "gamma and sRGB": gamma(30000) + chunk(b"sRGB", b"\0"),
    "zero gamma": gamma(0),
    "huge gamma": gamma(0x40000000),
    "bad intent": chunk(b"sRGB", b"\7"),
    "gamma's checksum": spoilt(gamma(55556)),
    "text's checksum": spoilt(chunk(b"tEXt", b"a\0b")),
    "key's checksum": spoilt(chunk(b"tRNS", bytes(6))),
    "unknown critical": chunk(b"ABCD", b""),
    "reserved name": chunk(b"abcd", b""),
    "bad name": chunk(b"a1Cd", b""),
    "more pixels": chunk(b"IDAT", b"junk"),
    "palette": chunk(b"PLTE", bytes(6)),
    "palette's checksum": spoilt(chunk(b"PLTE", bytes(6))),
    "early end": chunk(b"IEND", b"x"),
    **{
        f"short {name}": chunk(name.encode(), b"\1" * 2 * (name != "tRNS"))
        for name in ("pHYs", "gAMA", "cHRM", "sRGB", "tRNS", "bKGD", "tIME", "iTXt", "PLTE")
    },
}


@pytest.mark.parametrize("name", PNG_CHUNKS)
@pytest.mark.parametrize("kind", [0, 2, 3])
def test_png_chunks(ops, rng, kind, name):
    data = raw_png(rng, kind, 8)
    for place in (33, data.index(b"IDAT") - 4, len(data) - 12):
        for channels in (0, 1, 4):
            odd = data[:place] + PNG_CHUNKS[name] + data[place:]
            ops.DecodePng(contents=odd, channels=channels)


def test_png_pixels(ops, rng):
    start, end = raw_png(rng, 0, 8)[:33], chunk(b"IEND", b"")
    rows = b"".join(b"\0" + rng.bytes(7) for _ in range(6))
    packed = zlib.compress(rows)
    streams = [zlib.compress(x) for x in (rows[:-1], rows[:-8], rows + rows, b"\5" + rows[1:])]
    streams += [b"", packed + b"junk", packed[:-4], packed[:-9], spoilt(packed), spoilt(packed, 0)]
    bodies = [chunk(b"IDAT", stream) for stream in streams]
    for between in (b"", chunk(b"IDAT", b""), chunk(b"tEXt", b"a\0b")):
        bodies.append(chunk(b"IDAT", packed[:9]) + between + chunk(b"IDAT", packed[9:]))
    for body in (*bodies, b"", spoilt(chunk(b"IDAT", packed))):
        ops.DecodePng(contents=start + body + end)
    for ending in (b"", end[:-1], spoilt(end), end + b"junk"):
        ops.DecodePng(contents=start + chunk(b"IDAT", packed) + ending)


def test_interlaced_png(ops, rng):
    passes = [(1, 1), (1, 1), (1, 2), (2, 2), (2, 4), (4, 4), (4, 8)]  # of 8 by 8 pixels
    for depth in (8, 16):
        sizes = [width * 3 * depth // 8 for height, width in passes for _ in range(height)]
        rows = b"".join(bytes([rng.integers(5)]) + rng.bytes(size) for size in sizes)
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, depth, 2, 0, 0, 1))
        data = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows))
        assert ops.DecodePng(contents=data + chunk(b"IEND", b"")).shape == (8, 8, 3)


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


JPEG_SEGMENTS = {
    "bad EXIF": segment(0xE1, b"Exif\0\0MM\0*\xff\xff\xff\xff"),
    "thumbnail": segment(0xE1, b"Exif\0\0" + saved(Image.new("L", (9, 9)), "JPEG")),
    "large XMP": segment(0xE1, b"http://ns.adobe.com/xmp/extension/\0" + bytes(65000)) * 40,
    "short profile": segment(0xE2, b"ICC_PROFILE\0"),
    "misnumbered profile": segment(0xE2, b"ICC_PROFILE\0\5\2junk"),
    "bad MPO": segment(0xE2, b"MPF\0II*\0\x08\0\0\0\xff\xff"),
    "bad Photoshop": segment(0xED, b"Photoshop 3.0\08BIM\3\xed\0\0\0\0\0\1x"),
    "short JFIF": segment(0xE0, b"JFIF\0"),
    "future JFIF": segment(0xE0, b"JFIF\0\7\7" + bytes(7)),
    "short Adobe": segment(0xEE, b"Adobe"),
    **{f"Adobe {n}": segment(0xEE, b"Adobe" + bytes(6) + bytes([n])) for n in (0, 1, 2, 9)},
    "comment of no length": b"\xff\xfe\0\0",
    "stray bytes": b"\xff\0junk",
    "padding": b"\xff" * 9,
    "lone markers": b"\xff\x01\xff\xd3",
    "line count": segment(0xDC, b"\0\1"),
    "second start": b"\xff\xd8",
    "early end": b"\xff\xd9",
    "reserved marker": segment(0xF3, b"x"),
    "overlong segment": b"\xff\xe1\xff\xff",
}


@pytest.mark.parametrize("name", JPEG_SEGMENTS)
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_segments(ops, rng, mode, name):
    for progressive in (False, True):
        data = saved(picture(rng, mode), "JPEG", progressive=progressive)
        tables, scan, end = data.index(b"\xff\xdb"), data.rindex(b"\xff\xda"), len(data) - 2
        for cut, resumed in ((2, 2), (2, tables), (scan, scan), (end, end), (end + 2, end + 2)):
            odd = data[:cut] + JPEG_SEGMENTS[name] + data[resumed:]
            ops.DecodeJpeg(contents=odd)
            ops.ExtractJpegShape(contents=odd)
            if cut <= scan:
                ops.DecodeAndCropJpeg(contents=odd, crop_window=np.int32([3, 5, 9, 20]))


def riff(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_webp_chunks(ops, rng, mode, lossless):
    extras = [riff(name, b"odd") for name in (b"EXIF", b"ICCP", b"XMP ", b"ANIM", b"what")]
    extras += [riff(b"XMP ", bytes(3_000_000)), b"EXIF\xff\xff\0\0cut short", b"xy"]
    for metadata in ({}, {"exif": b"junk", "icc_profile": b"junk", "xmp": b"<"}):
        body = saved(picture(rng, mode), "WEBP", lossless=lossless, **metadata)[8:]
        for extra in extras:
            ops.DecodeWebP(contents=riff(b"RIFF", body + extra))
            ops.DecodeWebP(contents=riff(b"RIFF", body) + extra)
            if metadata:
                ops.DecodeWebP(contents=riff(b"RIFF", body[:22] + extra + body[22:]))
        ops.DecodeWebP(contents=riff(b"RIFF", body)[:-3])


GIF_EXTENSIONS = [
    b"!\xfe" + (b"\xff" + bytes(255)) * 9000 + b"\0",
    b"!\xff\x0bNETSCAPE2.0\0",
    b"!\xff\x0bICCRGBG1012\3odd\0",
    b"!\x01\1x\0",
    b"!\x77\1x\0",
    b"!\xf9\1\1\0",
    b"!\xf9\5\1\0\0\2\0\0",
    b"!\xf9\4\1\0\0\2\0!\xf9\4\1\0\0\3\0",
    b"\0",
]


@pytest.mark.parametrize("index", range(len(GIF_EXTENSIONS)))
def test_gif_extensions(ops, rng, index):
    data = saved(picture(rng, "P"), "GIF")
    for place in (13 + (6 << (data[10] & 7)), len(data) - 1, len(data)):
        ops.DecodeGif(contents=data[:place] + GIF_EXTENSIONS[index] + data[place:])


def test_bmp_headers(ops, rng):
    data = saved(picture(rng), "BMP")
    for extra in (84, 3_000_000):  # the rest of a version 5 header, and a profile
        start = struct.pack("<I", 54 + extra)
        ops.DecodeBmp(contents=data[:10] + start + data[14:54] + rng.bytes(extra) + data[54:])
    ops.DecodeBmp(contents=data[:99] + b"slipped in" + data[99:])


def test_webp_animation_that_does_not_fill_its_canvas(ops, rng):
    data = saved(picture(rng), "WEBP", save_all=True, append_images=[picture(rng)])
    for channels in (0, 3, 4):
        ops.DecodeWebP(contents=data[:24] + b"\x40" + data[25:], channels=channels)
