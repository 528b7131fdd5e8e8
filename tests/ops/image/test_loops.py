"""The compiled loops, held to the plain statement of what each computes."""

import struct
import zlib

import numpy as np
import pytest

from csm.dtypes import box
from csm.ops.image import taps
from csm.ops.image.formats import png
from tests.ops.shared_work import by_kernel


def images(dtype, *shape):
    return np.random.default_rng(shape).uniform(0, 255, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "int16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7])
@pytest.mark.parametrize(
    ("name", "method"), [("ResizeBilinear", taps.linear), ("ResizeBicubic", taps.cubic)]
)
def test_resizing_is_a_weighted_sum_along_each_axis(name, method, channels, dtype):
    x = images(dtype, 2, 37, 50, channels)
    for size in [(90, 71), (11, 1), (1, 130)]:
        want = x.astype(float)
        for axis, new in zip((1, 2), size, strict=True):
            sources, weights = method(taps.Axis(x.shape[axis], new, False, True))
            terms = np.moveaxis(want, axis, -1)[..., sources] * weights
            want = np.moveaxis(terms.sum(-1), -1, axis)
        (got,) = by_kernel(name, x, np.int32(size), half_pixel_centers=True)
        np.testing.assert_allclose(got, want, atol=2e-4)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crops_on_whole_pixels_are_slices_with_a_fill_outside(method):
    x, rng = images("uint8", 3, 33, 65, 3), np.random.default_rng(0)
    corners, owners = rng.integers(-20, 40, (40, 2)), rng.integers(0, 3, 40, np.int32)
    boxes = np.float32(np.hstack([corners, corners + 16]) / [32, 64, 32, 64])
    attrs = {"method": method, "extrapolation_value": -1.0}
    (crops,) = by_kernel("CropAndResize", x, boxes, owners, np.int32([17, 17]), **attrs)
    padded = np.pad(np.float32(x), [(0, 0), (20, 40), (20, 40), (0, 0)], constant_values=-1)
    for crop, owner, (top, left) in zip(crops, owners, corners + 20, strict=True):
        np.testing.assert_array_equal(crop, padded[owner, top : top + 17, left : left + 17])


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize(
    ("fill_mode", "padding"),
    [("CONSTANT", "constant"), ("NEAREST", "edge"), ("REFLECT", "symmetric")],
)
def test_a_shift_by_whole_pixels_is_a_padding(fill_mode, padding, interpolation, dtype):
    x = images("uint8", 2, 20, 30, 3).astype(dtype)
    shift, size = np.float32([[1, 0, -70, 0, 1, -5, 0, 0]]), np.int32([80, 110])
    attrs = {"interpolation": interpolation, "fill_mode": fill_mode}
    (got,) = by_kernel("ImageProjectiveTransformV3", x, shift, size, np.array(0, "f4"), **attrs)
    np.testing.assert_array_equal(got, np.pad(x, [(0, 0), (5, 55), (70, 10), (0, 0)], padding))


@pytest.mark.parametrize("fill_mode", ["CONSTANT", "NEAREST", "REFLECT", "WRAP"])
@pytest.mark.parametrize("wild", [np.nan, np.inf, -3e38, 1e18])
def test_a_wild_transform_reads_only_the_image(wild, fill_mode):
    x, transform = np.ones((1, 4, 4, 1), "f4"), np.float32([[wild, 0, wild, 0, 1, 0, 0, 0]])
    attrs = {"interpolation": "NEAREST", "fill_mode": fill_mode}
    (got,) = by_kernel("ImageProjectiveTransformV2", x, transform, np.int32([4, 4]), **attrs)
    assert set(got.flat) <= {0, 1}


def overlap(a, b):
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


@pytest.mark.parametrize(
    ("per_class", "in_all", "box_classes"), [(40, 200, 1), (3, 7, 3), (9, 5, 1)]
)
def test_combined_suppression_is_the_best_of_each_class_by_itself(per_class, in_all, box_classes):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 0.8, (4, 60, box_classes, 2))
    boxes = np.float32(
        np.concatenate([corners, corners + rng.uniform(0.05, 0.2, corners.shape)], 3)
    )
    scores = np.float32(rng.integers(-20, 20, (4, 60, 3)))
    limits = np.int32(per_class), np.int32(in_all), np.float32(0.3), np.float32(-15)
    results = by_kernel("CombinedNonMaxSuppression", boxes, scores, *map(np.array, limits))
    for image, (got_boxes, got_scores, labels, count) in enumerate(zip(*results, strict=True)):
        found = []
        for label in range(3):
            own, points, kept = boxes[image, :, label % box_classes], scores[image, :, label], []
            for n in np.argsort(-points, kind="stable"):
                if points[n] > -15 and all(overlap(own[n], own[k]) <= 0.3 for k in kept):
                    kept.append(n)
            found += [(-points[n], label, n, own[n].tolist()) for n in kept[:per_class]]
        want = [(-score, label, corners) for score, label, _, corners in sorted(found)[:in_all]]
        assert list(zip(got_scores, labels, got_boxes.tolist(), strict=True))[:count] == want
        assert not got_boxes[count:].any()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


@pytest.mark.parametrize(("kind", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_every_png_filter_is_undone_as_libpng_undoes_it(kind, channels):
    lines = images("uint8", 40, 1 + 9 * channels)
    lines[:, 0] %= 5
    header = chunk(b"IHDR", struct.pack(">IIBB3x", 9, 40, 8, kind))
    data = png.SIGNATURE + header + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")
    want = png._read_samples(data, (40, 9, 4, 1))
    np.testing.assert_array_equal(png._read_plain(png._without_metadata(data)), want, strict=True)
    np.testing.assert_array_equal(by_kernel("DecodePng", box(data))[0], want, strict=True)
