"""XLA's two generators of random bits, and the order in which they fill a tensor."""

import math
from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.ops.random.philox import words

_WORD = 1 << 32
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA

Sizes = tuple[int, ...]


def philox_bits(key: int, counter: int, shape: Sizes, dtype: np.dtype[Any]) -> tuple[Array, int]:
    """Random bits as `dtype`, and the next value of the 128-bit counter."""
    is_wide = dtype.itemsize == 8
    count = math.prod(shape) * (2 if is_wide else 1)
    bits = words((key, counter), count)
    bits = bits.view(np.uint64) if is_wide else bits
    return _as(bits.reshape(shape), dtype), (counter + -(-count // 4)) % _WORD**4


def threefry_bits(key: int, counter: int, shape: Sizes, dtype: np.dtype[Any]) -> tuple[Array, int]:
    """Random bits as `dtype`, and the next value of the 64-bit counter."""
    if dtype.itemsize == 8:
        count = math.prod(shape)
        bits = np.stack(_threefry(key, counter, count), -1).view(np.uint64).reshape(shape)
    else:
        halves = Halves(shape)
        count = math.prod(halves.shape)
        bits = halves.interleave(*_threefry(key, counter, count))
    return _as(bits, dtype), (counter + count) % _WORD**2


class Halves:
    """A tensor that is made in pairs, which lie along its first even axis, or else its longest."""

    def __init__(self, shape: Sizes) -> None:
        self._whole = shape
        sizes = shape or (1,)
        even = [axis for axis, size in enumerate(sizes) if size % 2 == 0]
        axis = even[0] if even else sizes.index(max(sizes))
        self._length = sizes[axis]
        # Axis 2 chooses one of a pair.
        self.shape = math.prod(sizes[:axis]), -(-sizes[axis] // 2), 1, math.prod(sizes[axis + 1 :])
        self.paired_shape = (*sizes[:axis], self.shape[1], 2, *sizes[axis + 1 :])

    def split(self, paired: Array) -> tuple[Array, Array]:
        pairs = paired.reshape(*self.shape[:2], 2, self.shape[3])
        return pairs[:, :, 0], pairs[:, :, 1]

    def interleave(self, first: Array, second: Array) -> Array:
        outer, count, _, inner = self.shape
        pairs = np.concatenate([first.reshape(self.shape), second.reshape(self.shape)], 2)
        return pairs.reshape(outer, 2 * count, inner)[:, : self._length].reshape(self._whole)


def _threefry(key: int, counter: int, count: int) -> tuple[Array, Array]:
    """The two words of each of `count` blocks of Threefry-2x32-20 (Salmon et al., 2011)."""
    keys = [key % _WORD, key // _WORD]
    keys.append(keys[0] ^ keys[1] ^ _PARITY)
    counters = np.arange(count, dtype=np.uint64) + np.uint64(counter)
    low = counters.astype(np.uint32) + np.uint32(keys[0])
    high: Array = (counters >> np.uint64(32)).astype(np.uint32) + np.uint32(keys[1])
    for stage in range(1, 6):
        for distance in _ROTATIONS[(stage - 1) % 2]:
            low += high
            high = (high << distance | high >> (32 - distance)) ^ low
        low += np.uint32(keys[stage % 3])
        high += np.uint32((keys[(stage + 1) % 3] + stage) % _WORD)
    return low, high


def _as(bits: Array, dtype: np.dtype[Any]) -> Array:
    """A narrow element takes the low bits of a whole word."""
    return bits.astype(f"u{dtype.itemsize}", copy=False).view(dtype)
