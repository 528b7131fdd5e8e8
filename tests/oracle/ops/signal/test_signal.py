import numpy as np
import pytest

from tests.oracle.samples import COMPLEXES, random_shape, sample


@pytest.mark.parametrize(("rank", "name"), list(enumerate(["FFT", "FFT2D", "FFT3D"], 1)))
def test_fourier(ops, rng, rank, name):
    for trial in range(16):
        real, complex_ = (np.float32, np.float64)[trial % 2], COMPLEXES[trial % 2]
        shape = random_shape(rng, rank + rng.integers(-1, 3), trial // 4 > 0, 7)
        x = sample(rng, shape, complex_)
        getattr(ops, name)(input=x)
        getattr(ops, "I" + name)(input=x)
        lengths = np.int32([1] * rank + list(shape))[-rank:]
        # TensorFlow aborts on a length of 0 for an input that is not empty.
        for fft_length in (lengths, np.maximum(lengths - 1, 1), lengths + 1):
            getattr(ops, "R" + name)(input=x.real, fft_length=fft_length, Tcomplex=complex_)
            getattr(ops, "IR" + name)(input=x, fft_length=fft_length, Treal=real)


def test_spectrogram_and_mfcc(ops, rng):
    for samples, window, stride in ((900, 400, 160), (64, 64, 1), (10, 64, 3), (200, 33, 50)):
        audio = sample(rng, (samples, rng.integers(1, 3))) / 4
        given = {"input": audio, "window_size": window, "stride": stride}
        ops.AudioSpectrogram(**given)
        power = ops.AudioSpectrogram(magnitude_squared=True, **given)
        ops.Mfcc(spectrogram=power, sample_rate=np.int32(16000))
        ops.Mfcc(spectrogram=power, sample_rate=np.int32(8000))
        ops.Mfcc(spectrogram=power, sample_rate=np.int32(4000))
        ops.Mfcc(spectrogram=power, sample_rate=np.int32(16000), dct_coefficient_count=41)
        ops.Mfcc(
            spectrogram=power,
            sample_rate=np.int32(44100),
            lower_frequency_limit=300.0,
            upper_frequency_limit=11000.0,
            filterbank_channel_count=9,
            dct_coefficient_count=9,
        )
    ops.AudioSpectrogram(input=audio, window_size=1, stride=1)


def test_wav(ops, rng):
    for shape in ((20, 1), (9, 2), (0, 1)):
        data = ops.EncodeWav(audio=sample(rng, shape), sample_rate=np.int32(8000)).item()
        for channels, samples in ((-1, -1), (1, 5), (3, 30)):
            if shape[0] or samples < 0:
                ops.DecodeWav(contents=data, desired_channels=channels, desired_samples=samples)
    data = ops.EncodeWav(audio=sample(rng, (8, 2)), sample_rate=np.int32(8000)).item()
    ops.DecodeWav(contents=data[:12] + b"JUNK\2\0\0\0ab" + data[12:])
    ops.DecodeWav(contents=data[:36] + b"LIST\4\0\0\0abcd" + data[36:])
    for damaged in (b"", data[:30], data[:36], data[:-3], data + data[36:], data[1:]):
        ops.DecodeWav(contents=damaged)
    for offset in (20, 22, 28, 32, 34):
        ops.DecodeWav(contents=data[:offset] + b"\3" + data[offset + 1 :])
