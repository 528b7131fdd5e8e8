import struct
import sys
import tracemalloc
import zlib

import numpy as np
import pytest

from csm import Code, Error
from csm.dtypes import DType, box
from csm.ops.image._chroma import smooth
from csm.ops.image.decoding import decode_image, decode_png
from csm.ops.image.encoding import encode_jpeg, encode_png
from csm.ops.image.resize import resize_bilinear
from csm.ops.image.suppression import suppress_v3


class Unlimited:
    def reserve(self, shape, dtype):
        pass


@pytest.mark.parametrize(
    ("convention", "expected"),
    [
        ({}, [0, 6, 12, 12]),
        ({"align_corners": True}, [0, 4, 8, 12]),
        ({"half_pixel_centers": True}, [0, 3, 9, 12]),
    ],
)
def test_corner_conventions(convention, expected):
    row = np.float32([0, 12]).reshape(1, 1, 2, 1)
    resized = resize_bilinear(row, np.int32([1, 4]), context=Unlimited(), **convention)
    assert resized.ravel().tolist() == expected


def test_a_flat_image_stays_exactly_flat():
    white = np.full((1, 7, 11, 3), 255, np.uint8)
    assert (resize_bilinear(white, np.int32([13, 5]), context=Unlimited()) == 255).all()


def test_suppression_breaks_ties_by_index_and_accepts_flipped_corners():
    boxes = np.float32([[0, 0, 1, 1], [1, 1, 0, 0], [2, 2, 3, 3]])
    chosen = suppress_v3(boxes, np.float32([1, 1, 2]), np.array(9), np.array(0.5), context=None)
    assert chosen.tolist() == [2, 0]


def test_chroma_halves_round_down_and_up_in_turn():
    plane = np.empty((1, 4), np.uint8)
    smooth(plane, np.uint8([[0, 2]]), False, True)
    assert plane.tolist() == [[0, 1, 1, 2]]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bit_png_round_trip(channels):
    image = np.random.default_rng(channels).integers(0, 1 << 16, (3, 5, channels), np.uint16)
    decoded = decode_png(encode_png(image), dtype=DType.uint16, context=Unlimited())
    np.testing.assert_array_equal(decoded, image)


def test_a_cut_file_is_refused():
    image = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
    for data in (encode_jpeg(image), encode_png(image).item()):
        for end in range(0, len(data) - 40, 37):
            with pytest.raises(Error) as caught:
                decode_image(box(data[:end]), dtype=DType.uint8, context=Unlimited())
            assert caught.value.code == Code.INVALID_ARGUMENT


def chunk(name, body, damage=0):
    checksum = zlib.crc32(name + body) ^ damage
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum)


def decoded(data):
    return decode_image(box(data), dtype=DType.uint8, context=Unlimited())


def test_metadata_changes_nothing(capfd):
    image = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
    png, jpeg = encode_png(image).item(), encode_jpeg(image)
    large = chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(9_000_000)))
    for extra in (large, chunk(b"iCCP", b"junk"), chunk(b"tEXt", b"a\0b", damage=1)):
        np.testing.assert_array_equal(decoded(png[:33] + extra + png[33:]), image)
    for extra in (b"\xff\xe2\0\x0eICC_PROFILE\0", b"\xff\xee\0\7Adobe", b"\xff\0junk"):
        np.testing.assert_array_equal(decoded(jpeg[:2] + extra + jpeg[2:]), decoded(jpeg))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("rows", "damage"), [(1000, 1), (999, 0)])
def test_a_png_with_damaged_pixels_is_refused_and_let_go(rows, damage):
    start = encode_png(np.zeros((1000, 1000, 1), np.uint8)).item()[:33]
    pixels = chunk(b"IDAT", zlib.compress(bytes(1001 * rows)), damage)
    tracemalloc.start()
    try:
        for _ in range(5):
            with pytest.raises(Error, match=r"INVALID_ARGUMENT.*PNG data is damaged"):
                decoded(start + pixels + chunk(b"IEND", b""))
        assert tracemalloc.get_traced_memory()[0] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(Error, match=r"UNIMPLEMENTED.*csm\[image\]"):
        encode_png(np.zeros((1, 1, 1), np.uint8))
