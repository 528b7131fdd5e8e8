"""Where a random op's Philox stream comes from: its node, its inputs, or a generator's variable."""

import os
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid, unimplemented
from csm.ops.context import Context, Site
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.random.philox import words
from csm.ops.resources import Variable, expect

PHILOX, THREEFRY, _AUTOMATIC = 1, 2, 3
BLOCKS_PER_OUTPUT = 256
_HALF = 1 << 64
_SCRAMBLING_KEY = 0x02461E29_3EC8F720


class Philox(NamedTuple):
    key: int
    counter: int  # of blocks of four 32-bit words

    @staticmethod
    def from_seeds(seed: int, seed2: int) -> "Philox":
        """Two zeros ask for an unpredictable stream."""
        if seed == seed2 == 0:
            seed, seed2 = divmod(int.from_bytes(os.urandom(16), "little"), _HALF)
        return Philox(seed % _HALF, seed2 % _HALF * _HALF)

    def skipped(self, blocks: int) -> "Philox":
        return Philox(self.key, (self.counter + blocks) % (_HALF * _HALF))


# Gives a stream, and sets that many of its blocks aside so that the next call draws others.
Source: TypeAlias = Callable[[int], Philox]


def of_node(context: Context, site: Site, seed: int, seed2: int) -> Source:
    def take(blocks: int) -> Philox:
        with context.resources.lock:
            philox: Philox = site.state or Philox.from_seeds(seed, seed2)
            if seed or seed2:  # otherwise forked processes would share one sequence
                site.state = philox.skipped(blocks)
        return philox

    return take


def scrambled(seed: Array) -> Philox:
    """The stream that a stateless op's pair of seeds stands for."""
    sizes_of(seed, "seed", 2)
    mixed = words((_SCRAMBLING_KEY, _joined(*seed.tolist())), 4)
    key, high = mixed.view(np.uint64).tolist()
    return Philox(key, high * _HALF)


def of_seed(seed: Array) -> Source:
    philox = scrambled(seed)
    return lambda _: philox


def of_key(key: Array, counter: Array, algorithm: Array) -> Source:
    _check_algorithm(algorithm)
    sizes_of(key, "key", 1)
    if sizes_of(counter, "counter", None)[0] < 2:
        raise invalid("counter must have at least 2 items")
    philox = Philox(key.item(), _joined(*counter[:2].tolist()))
    return lambda _: philox


def of_generator(handle: object, algorithm: Array) -> Source:
    """The variable of a `tf.random.Generator` holds the counter's halves, then the key."""
    _check_algorithm(algorithm)
    variable = expect(handle, Variable)

    def take(blocks: int) -> Philox:
        with variable.lock:
            state = variable.peek()
            if variable.dtype is not DType.int64 or state.ndim != 1 or len(state) < 3:
                raise invalid(f"variable {variable.name!r} must be a vector of 3 or more int64")
            low, high, key = state[:3].tolist()
            philox = Philox(key % _HALF, _joined(low, high))
            variable.assign(np.concatenate([as_state(philox.skipped(blocks)), state[3:]]))
        return philox

    return take


def as_state(philox: Philox) -> Array:
    high, low = divmod(philox.counter, _HALF)
    return np.array([low, high, philox.key], np.uint64).view(np.int64)


def _joined(low: int, high: int) -> int:
    return low % _HALF + high % _HALF * _HALF


def algorithm_of(algorithm: Array) -> int:
    number: int = scalar_of(algorithm, "the algorithm")
    if number not in (PHILOX, THREEFRY, _AUTOMATIC):
        raise invalid(f"{number} is not a random number algorithm")
    return number


def _check_algorithm(algorithm: Array) -> None:
    if algorithm_of(algorithm) == THREEFRY:
        raise unimplemented("as in TensorFlow, the ThreeFry generator needs jit_compile=True")
