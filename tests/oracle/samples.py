"""Seeded random tensors for the op comparisons."""

import ml_dtypes
import numpy as np

FLOATS = (np.float32, np.float64, np.float16, ml_dtypes.bfloat16)
COMPLEXES = (np.complex64, np.complex128)
SIGNED = (np.int8, np.int16, np.int32, np.int64)
UNSIGNED = (np.uint8, np.uint16, np.uint32, np.uint64)
INDICES = (np.int32, np.int64)


def sample(rng, shape, dtype=np.float32):
    dtype = np.dtype(dtype)
    if dtype.kind == "O":
        # Some end in a NUL, which NumPy's own strings would drop.
        words = [rng.bytes(rng.integers(0, 6)) for _ in range(int(np.prod(shape)))]
        words = [word + b"\0" * (len(word) % 2) for word in words]
        return np.array(words, object).reshape(shape)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(rng.integers(-9 if dtype.kind == "i" else 0, 10, shape), dtype)
    if dtype.kind == "c":
        return np.asarray(rng.normal(size=shape) + 1j * rng.normal(size=shape), dtype)
    return np.asarray(rng.normal(size=shape), dtype)


def random_shape(rng, rank=None, smallest=0, largest=4):
    rank = rng.integers(0, 5) if rank is None else rank
    return tuple(rng.integers(smallest, largest + 1, rank).tolist())
