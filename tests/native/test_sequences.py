"""Shortcuts that call the microkernels: Fourier transforms and the fused LSTM."""

import numpy as np
import pytest

from csm.dtypes import DType
from tests.ops.shared_work import by_kernel, by_shortcut


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def signals(*shape):
    return normal(*shape, 2).view(np.complex64)[..., 0]


def check_transform(name, *inputs):
    got, (want,) = np.array(by_shortcut(name, *inputs)), by_kernel(name, *inputs)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose(got, want, atol=1e-6 * abs(want).max())


@pytest.mark.parametrize("length", [1, 2, 3, 4, 6, 8, 14, 62, 75, 400, 512, 1430])
def test_transforms_of_one_axis(length):
    for name in ("FFT", "IFFT"):
        check_transform(name, signals(37, length))
    if length % 2 == 0:
        check_transform("RFFT", normal(2, 19, length + 3), np.int32([length]))
        check_transform("IRFFT", signals(9, length // 2 + 2), np.int32([length]))


@pytest.mark.parametrize("shape", [(1 << 14,), (3, 44100), (2, 1, 3**9)])
def test_long_transforms(shape):
    for name in ("FFT", "IFFT"):
        check_transform(name, signals(*shape))


@pytest.mark.parametrize("lengths", [(12, 40), (35, 2), (3, 10, 18)])
def test_transforms_of_more_axes(lengths):
    suffix, larger = f"FFT{len(lengths)}D", [size + 1 for size in lengths]
    check_transform(suffix, signals(4, *lengths))
    check_transform(f"I{suffix}", signals(4, *lengths))
    check_transform(f"R{suffix}", normal(4, *larger), np.int32(lengths))
    check_transform(f"IR{suffix}", signals(4, *larger), np.int32(lengths))


def test_a_signal_that_is_not_finite_leaves_its_neighbours_alone():
    x = signals(20, 16)
    want = by_shortcut("FFT", x)
    x[7, 3] = np.nan
    np.testing.assert_array_equal(np.delete(by_shortcut("FFT", x), 7, 0), np.delete(want, 7, 0))


@pytest.mark.parametrize(("batch", "width", "size"), [(1, 5, 3), (3, 9, 16), (29, 40, 37)])
@pytest.mark.parametrize("use_peephole", [False, True])
@pytest.mark.parametrize("name", ["BlockLSTM", "BlockLSTMV2", "LSTMBlockCell"])
def test_lstm(name, use_peephole, batch, width, size):
    x, weights = normal(60, batch, width), normal(width + size, 4 * size) / 8
    rest = [*normal(2, batch, size), weights, *normal(3, size) / 4, normal(4 * size)]
    inputs = [x[0], *rest] if name == "LSTMBlockCell" else [np.array(55), x, *rest]
    attrs = {"T": DType.float32, "use_peephole": use_peephole, "cell_clip": 0.9 * use_peephole}
    outputs = by_shortcut(name, *inputs, **attrs), by_kernel(name, *inputs, **attrs)
    for got, want in zip(*outputs, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5, rtol=1e-5, strict=True)
