"""What random ops give within `jit_compile=True`, where XLA makes other numbers of the same seed.

The kernel of such an op takes `_compiled`, which `csm.graph.compiled` sets. No model can: the
attributes that start with an underscore are not read.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid, unimplemented
from csm.ops.composing import apply
from csm.ops.context import Context
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.random import distributions
from csm.ops.random.bit_generators import Halves, Sizes, philox_bits, threefry_bits
from csm.ops.random.streams import THREEFRY, Philox, algorithm_of, scrambled
from csm.ops.resources import Variable, expect
from csm.proto.attrs import Attrs

# Gives a tensor of random bits, of a shape and an unsigned dtype.
Bits: TypeAlias = Callable[[Sizes, np.dtype[Any]], Array]


def stream_of(seed: Array) -> Philox:
    """Only the low half of each seed counts."""
    return scrambled(seed.astype(np.uint32))


def of_seed(seed: Array) -> Bits:
    philox = stream_of(seed)
    return lambda shape, dtype: philox_bits(*philox, shape, dtype)[0]


def of_key(key: Array, counter: Array, algorithm: Array) -> Bits:
    generate, length = _generator(algorithm)
    sizes_of(key, "key", 1)
    if sizes_of(counter, "counter", None)[0] < length:
        raise invalid(f"counter must have at least {length} items")
    return lambda shape, dtype: generate(key.item(), _number(counter[:length]), shape, dtype)[0]


def of_generator(handle: object, algorithm: Array) -> Bits:
    generate, length = _generator(algorithm)

    def bits(shape: Sizes, dtype: np.dtype[Any]) -> Array:
        with (variable := expect(handle, Variable)).lock:
            state = _state(variable, length)
            key = _number(state[length : length + 1])
            drawn, counter = generate(key, _number(state[:length]), shape, dtype)
            _set_counter(variable, counter, length)
        return drawn

    return bits


def read_and_skip(handle: object, algorithm: Array, blocks: int) -> Array:
    _, length = _generator(algorithm)
    with (variable := expect(handle, Variable)).lock:
        state = _state(variable, length)
        before = np.pad(state[: length + 1], (0, 2 - length))
        _set_counter(variable, _number(state[:length]) + blocks, length)
    return before


def _generator(algorithm: Array) -> tuple[Callable[..., tuple[Array, int]], int]:
    """The function, and how many 64-bit words its counter has."""
    return (threefry_bits, 1) if algorithm_of(algorithm) == THREEFRY else (philox_bits, 2)


def _number(words: Array) -> int:
    return int.from_bytes(words.tobytes(), "little")


def _state(variable: Variable, length: int) -> Array:
    state = variable.peek()
    if variable.dtype is not DType.int64 or state.ndim != 1 or len(state) <= length:
        raise invalid(f"variable {variable.name!r} must be a vector of {length + 1} or more int64")
    return state


def _set_counter(variable: Variable, counter: int, length: int) -> None:
    words = np.frombuffer(counter.to_bytes(24, "little"), np.int64, length)
    variable.assign(np.concatenate([words, variable.peek()[length:]]))


def _working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype.name == "bfloat16" else dtype


def _stored(values: Array, out: Array) -> Array:
    """bfloat16 is cut from float32, and not rounded."""
    if out.dtype.name == "bfloat16":
        values = (np.asarray(values, np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
    out[...] = values
    return out


def _fractions(bits: Bits, shape: Sizes, dtype: np.dtype[Any], *, positive: bool = False) -> Array:
    """Uniform in [0, 1)."""
    limits = np.finfo(dtype)
    words = bits(shape, np.dtype(f"u{dtype.itemsize}"))
    if dtype == np.float16:
        return np.asarray(words % 1024 / 1024, dtype)
    values = (words >> (limits.bits - limits.nmant)).astype(dtype) * limits.eps
    return np.asarray(values + limits.tiny if positive else values)


def _uniform(bits: Bits, out: Array) -> Array:
    return _stored(_fractions(bits, out.shape, _working_dtype(out.dtype)), out)


def _normal(bits: Bits, out: Array) -> Array:
    halves, dtype = Halves(out.shape), _working_dtype(out.dtype)
    first, second = halves.split(_fractions(bits, halves.paired_shape, dtype))
    radius, angle = np.sqrt(-2 * np.log(np.maximum(first, 1e-7))), 2 * math.pi * second
    return _stored(halves.interleave(np.sin(angle) * radius, np.cos(angle) * radius), out)


def _bounded_normal(bits: Bits, out: Array, *parameters: Array | float) -> Array:
    """By the inverse of the distribution function."""
    dtype = _working_dtype(out.dtype)
    mean, deviation, low, high = [np.asarray(x).astype(float) for x in parameters]
    scores = [np.asarray((mean - x) / deviation / math.sqrt(2)) for x in (low, high)]
    start, end = [np.asarray(apply("Erfc", x)) / 2 for x in scores]
    shares = start + (end - start) * _fractions(bits, out.shape, dtype, positive=True)
    margin = float(np.finfo(dtype).eps) / 2
    values = mean + deviation * np.asarray(apply("Ndtri", np.clip(shares, margin, 1 - margin)))
    return _stored(np.clip(values, low, high), out)


def _full_integers(bits: Bits, out: Array) -> Array:
    return bits(out.shape, out.dtype)


def _integers(bits: Bits, out: Array, minval: Array, maxval: Array) -> Array:
    low, high = scalar_of(minval, "minval"), scalar_of(maxval, "maxval")
    offsets = bits(out.shape, np.dtype(f"u{out.itemsize}"))
    # XLA does not look at the bounds, and the remainder of a division by zero is the dividend.
    if span := (high - low) % (1 << 8 * out.itemsize):
        offsets = np.asarray(offsets % span)
    np.add(offsets.view(out.dtype), minval, out=out)
    return out


def categorical(
    bits: Bits, logits: Array, num_samples: Array, dtype: DType, context: Context
) -> Array:
    """The largest logit after Gumbel noise is added."""
    rows, classes = sizes_of(logits, "logits", None, None)
    count = scalar_of(num_samples, "num_samples")
    if count < 0 or classes == 0:
        raise invalid(f"cannot draw {count} samples from {classes} classes")
    context.reserve((rows, count, classes), np.dtype(np.float64))
    shares = _fractions(bits, (rows, count, classes), _working_dtype(logits.dtype), positive=True)
    noise = np.log(-np.log(shares)).astype(logits.dtype)
    return np.asarray((logits[:, None] - noise).argmax(2), dtype.numpy)


# XLA's way to draw from each of `distributions`.
DRAWS: dict[object, Callable[..., Array]] = {
    distributions.uniform: _uniform,
    distributions.normal: _normal,
    distributions.truncated_normal: lambda bits, out: _bounded_normal(bits, out, 0, 1, -2, 2),
    distributions.bounded_normal_of: _bounded_normal,
    distributions.full_integers: _full_integers,
    distributions.integers: _integers,
}


def check(draw: object) -> Callable[[Attrs], None]:
    """The `check` of an op that draws from this distribution."""

    def refuse(attrs: Attrs) -> None:
        if attrs["_compiled"] and draw not in DRAWS:
            raise unimplemented("this distribution is not supported within jit_compile=True")

    return refuse
