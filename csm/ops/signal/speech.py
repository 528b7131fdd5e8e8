"""Spectrograms and mel-frequency cepstral coefficients, computed in double precision."""

from typing import Any

import numpy as np
from numpy import fft

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.operands import Operand, scalar_of, sizes_of
from csm.ops.registry import blas_op, op

_LEAST_ENERGY = 1e-12
_DOUBLE = np.dtype(np.float64)


def _spectrogram_shape(audio: Operand, *, window_size: int, stride: int) -> tuple[Any, ...]:
    samples, channels = sizes_of(audio, "input", None, None)
    if window_size < 2 or stride < 1:
        raise invalid(f"cannot take windows of {window_size} samples with stride {stride}")
    frames = None if samples is None else max((samples - window_size) // stride + 1, 0)
    return channels, frames, (1 << (window_size - 1).bit_length()) // 2 + 1


@op("AudioSpectrogram(input: float32) -> spectrogram: float32", shape=_spectrogram_shape)
def audio_spectrogram(
    audio: Array,
    *,
    window_size: int,
    stride: int,
    magnitude_squared: bool = False,
    context: Context,
) -> Array:
    shape = _spectrogram_shape(audio, window_size=window_size, stride=stride)
    if 0 in shape:
        return np.zeros(shape, np.float32)
    context.reserve(shape, np.dtype(np.complex128))
    frames = np.lib.stride_tricks.sliding_window_view(audio.T, window_size, 1)[:, ::stride]
    hann = 0.5 - 0.5 * np.cos(2 * np.pi / window_size * np.arange(window_size))
    spectrum = fft.rfft(frames * hann, 2 * (shape[2] - 1))
    power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32)
    return power if magnitude_squared else np.sqrt(power)


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)


def _mel_filters(
    bins: int, rate: int, lowest: float, highest: float, channels: int
) -> Array | None:
    """A matrix from spectrogram bins to overlapping triangular bands, if the bins reach them."""
    hertz_per_bin = 0.5 * rate / (bins - 1)
    first, last = int(1.5 + lowest / hertz_per_bin), int(highest / hertz_per_bin)
    if last >= bins:
        return None
    spacing = (_mel(highest) - _mel(lowest)) / (channels + 1)
    bands = (_mel(np.arange(first, last + 1) * hertz_per_bin) - _mel(lowest)) / spacing
    filters = np.zeros((bins, channels))
    filters[first : last + 1] = np.maximum(1 - abs(bands[:, None] - np.arange(1, channels + 1)), 0)
    return filters


def _mfcc_shape(spectrogram: Fact, _: Fact, *, dct_coefficient_count: int) -> Shape:
    return (*sizes_of(spectrogram, "spectrogram", None, None, None)[:2], dct_coefficient_count)


@blas_op("Mfcc(spectrogram: float32, sample_rate: int32) -> output: float32", shape=_mfcc_shape)
def mfcc(
    spectrogram: Array,
    sample_rate: Array,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    context: Context,
) -> Array:
    bins = sizes_of(spectrogram, "spectrogram", None, None, None)[2]
    rate, channels = scalar_of(sample_rate, "sample_rate"), filterbank_channel_count
    if bins < 2 or rate <= 0:
        raise invalid(f"cannot use a spectrogram of {bins} bins at sample rate {rate}")
    if not 0 <= lower_frequency_limit < upper_frequency_limit:
        raise invalid(f"{lower_frequency_limit} to {upper_frequency_limit} Hz is not a range")
    if not 1 <= dct_coefficient_count <= channels:
        raise invalid(f"{channels} channels do not give {dct_coefficient_count} coefficients")
    context.reserve((max(bins, dct_coefficient_count, spectrogram.size // bins), channels), _DOUBLE)
    filters = _mel_filters(bins, rate, lower_frequency_limit, upper_frequency_limit, channels)
    if filters is None:  # TensorFlow answers with zeros
        return np.zeros((*spectrogram.shape[:2], dct_coefficient_count), np.float32)
    used = filters.any(1)
    energies = np.sqrt(spectrogram[..., used], dtype=_DOUBLE) @ filters[used]
    angles = np.outer(
        np.arange(channels) + 0.5, np.arange(dct_coefficient_count) * np.pi / channels
    )
    cosines = np.sqrt(2 / channels) * np.cos(angles)
    return np.asarray(np.log(np.maximum(energies, _LEAST_ENERGY)) @ cosines, np.float32)
