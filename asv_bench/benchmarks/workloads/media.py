"""Images, signals and fused recurrent layers."""

import math

import numpy as np

from csm.dtypes import box
from csm.ops.image.formats import jpeg, png

from .graphs import floats, ids


def side(n):
    return 24 * math.isqrt(n)


def photos(n, count=1):
    return ids(256, count, side(n), side(n), 3, dtype=np.uint8)


def smooth_photo(n):
    return photos(n)[0] // 32 + np.linspace(0, 240, side(n), dtype=np.uint8)[:, None]


def boxes(count):
    corners = np.float32(ids(800, count, 2) / 1000)
    return np.hstack([corners, corners + np.float32(ids(180, 2, count).T + 20) / 1000])


def resizing(name, factor, *others):
    return lambda n: (
        lambda g, x: getattr(g, name)(x, [int(factor * side(n))] * 2, *others),
        photos(n),
    )


def rotate(g, x, size):
    turn = [[0.9, 0.3, -2.0, -0.3, 0.9, 3.0, 0.0, 0.0]]
    return g.ImageProjectiveTransformV3(
        x, turn, size, 0.0, interpolation="BILINEAR", fill_mode="REFLECT"
    )


def convolve_back(g, x, shape):
    return g.Conv2DBackpropInput(
        shape, floats(4, 4, 32, 64), x, strides=(1, 2, 2, 1), padding="SAME"
    )


def lstm(g, x, steps):
    state, unused = np.zeros((4, 128), np.float32), floats(128)
    weights, bias = floats(64 + 128, 512) / 16, floats(512)
    return g.BlockLSTM(steps, x, state, state, weights, unused, unused, unused, bias)[6]


CUBES = {"strides": (1, 2, 2, 2, 1), "padding": "SAME"}
WORKLOADS = {
    "resize nearest": resizing("ResizeNearestNeighbor", 0.3),
    "resize bilinear": resizing("ResizeBilinear", 0.3),
    "resize bicubic": resizing("ResizeBicubic", 1.5),
    "resize area": resizing("ResizeArea", 0.3),
    "resize lanczos": resizing("ScaleAndTranslate", 0.3, [0.3, 0.3], [0.0, 0.0]),
    "warp": lambda n: (rotate, photos(n), np.int32([side(n)] * 2)),
    "crop and resize": lambda n: (
        lambda g, x, at: g.CropAndResize(x, at, np.zeros(n, np.int32), [7, 7]),
        floats(1, 64, 64, 128),
        boxes(n),
    ),
    "suppression": lambda n: (
        lambda g, at, x: g.NonMaxSuppressionV3(at, x, 200, 0.5, -9.0),
        boxes(20 * n),
        floats(20 * n),
    ),
    "combined suppression": lambda n: (
        lambda g, at, x: g.CombinedNonMaxSuppression(at, x, 100, 100, 0.5, 0.0)[1],
        boxes(10 * n)[None, :, None],
        floats(1, 10 * n, 80),
    ),
    "decode JPEG": lambda n: (
        lambda g, x: g.DecodeJpeg(x),
        box(jpeg.encode(smooth_photo(n), "in")),
    ),
    "decode PNG": lambda n: (lambda g, x: g.DecodePng(x), box(png.encode(smooth_photo(n), 6))),
    "3-D pooling": lambda n: (
        lambda g, x: g.MaxPool3D(x, ksize=CUBES["strides"], **CUBES),
        floats(1, 2 * n, 8, 8, 16),
    ),
    "3-D convolution": lambda n: (
        lambda g, x: g.Conv3D(x, floats(3, 3, 3, 16, 32), **CUBES),
        floats(1, 2 * n, 8, 8, 16),
    ),
    "transposed convolution": lambda n: (
        lambda g, x: convolve_back(g, x, [1, 2 * n, 16, 32]),
        floats(1, n, 8, 64),
    ),
    "spectra": lambda n: (lambda g, x: g.ComplexAbs(g.RFFT(x, [400])), floats(4 * n, 400)),
    "2-D FFT": lambda n: (
        lambda g, x: g.IRFFT2D(g.RFFT2D(x, [32, 32]), [32, 32]),
        floats(n, 32, 32),
    ),
    "fused LSTM": lambda n: (lstm, floats(n, 4, 64), np.array(n, np.int64)),
}
