"""Each distribution, drawn from any source of a stream."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, known
from csm.ops.numeric import FLOAT, NUMBER, WORDS, finite_range, widened
from csm.ops.operands import scalar_of, sizes, sizes_of
from csm.ops.random import philox, rejection
from csm.ops.random._categorical import pick_classes
from csm.ops.random.streams import BLOCKS_PER_OUTPUT, Philox, Source
from csm.ops.registry import DTypes
from csm.ops.sharing import share_calls

_MANTISSA_BITS = {"float16": 10, "bfloat16": 7}


def requested_shape(shape: Fact, *_: Fact) -> Shape:
    return sizes(shape, "shape")


def allocate(shape: Array, dtype: DType, context: Context, *trailing: int) -> Array:
    """The output that an op's `shape` input asks for, for a distribution to fill."""
    whole = known(sizes(shape, "shape")) + trailing
    context.reserve(whole, dtype.numpy)
    return np.empty(whole, dtype.numpy)


def _stream(source: Source, out: Array) -> Philox:
    return source(out.size * BLOCKS_PER_OUTPUT)


def _fill_floats(out: Array, fill: Callable[[Array], None]) -> Array:
    if out.itemsize >= 4:
        fill(out.reshape(-1))
    else:
        values = np.empty(out.shape, np.float32)
        fill(values.reshape(-1))
        out[...] = values
    return out


def uniform(context: Context, source: Source, out: Array) -> Array:
    stream = _stream(source, out)
    if out.itemsize == 2 and out.dtype.name in _MANTISSA_BITS:
        steps = 1 << _MANTISSA_BITS[out.dtype.name]
        out[...] = (philox.words(stream, out.size, context) % steps / steps).reshape(out.shape)
        return out
    return _fill_floats(out, lambda flat: philox.fill_uniform(stream, flat, context))


def normal(context: Context, source: Source, out: Array) -> Array:
    stream = _stream(source, out)
    return _fill_floats(out, lambda flat: philox.fill_normal(stream, flat, context))


def truncated_normal(context: Context, source: Source, out: Array) -> Array:
    stream = _stream(source, out)
    return _fill_floats(out, lambda flat: philox.fill_truncated_normal(stream, flat, context))


def full_integers(context: Context, source: Source, out: Array) -> Array:
    return (
        philox.words(_stream(source, out), out.nbytes // 4, context)
        .view(out.dtype)
        .reshape(out.shape)
    )


def integers(context: Context, source: Source, out: Array, minval: Array, maxval: Array) -> Array:
    low, high = scalar_of(minval, "minval"), scalar_of(maxval, "maxval")
    if not out.size:
        return out
    if low >= high:
        raise invalid(f"minval {low} must be less than maxval {high}")
    words = full_integers(context, source, out).view(f"u{out.itemsize}").reshape(-1)
    offsets, span = out.view(words.dtype).reshape(-1), high - low

    def reduce(part: slice) -> None:
        # NumPy has vector loops for a quotient by one number, but not for a remainder.
        rest = np.floor_divide(words[part], span, out=offsets[part])
        np.subtract(words[part], np.multiply(rest, span, out=rest), out=rest)
        rest += minval.astype(words.dtype)

    share_calls(context, reduce, out.size, 3 * out.size)
    return out


def shuffled(source: Source, x: Array) -> Array:
    if x.size <= 1 or len(x) <= 1:
        return x
    return x[philox.permutation(source((len(x) + 2) // 4), len(x))]


def categorical(
    source: Source, logits: Array, num_samples: Array, dtype: DType, context: Context
) -> Array:
    rows, classes = sizes_of(logits, "logits", None, None)
    count = scalar_of(num_samples, "num_samples")
    if count < 0 or classes == 0:
        raise invalid(f"cannot draw {count} samples from {classes} classes")
    context.reserve((rows, count), np.dtype(np.float64))
    words = 2 * rows * -(-count // 4) * 4
    fractions = np.empty((rows, count))
    philox.fill_uniform(source(words * BLOCKS_PER_OUTPUT), fractions, context)
    return pick_classes(context, logits, fractions).astype(dtype.numpy, copy=False)


def _per_parameter(
    out: Array, fill: Callable[..., None], stream: Philox, *parameters: Array, dtype: Any = float
) -> Array:
    """Fill `out`, whose last axes are those of the broadcast parameters."""
    parameters = tuple(np.broadcast_arrays(*parameters))
    shape, size = parameters[0].shape, parameters[0].size
    if len(shape) > out.ndim or out.shape[out.ndim - len(shape) :] != shape:
        raise invalid(
            f"shape {format_shape(out.shape)} must end with the parameters' {format_shape(shape)}"
        )
    if out.size:
        samples = np.empty((out.size // size, size), dtype)
        fill(stream, *[parameter.flatten() for parameter in parameters], samples.T)
        if out.dtype.kind == "i":
            highest = np.nextafter(finite_range(out.dtype)[1] + 1.0, 0)
            samples = np.minimum(samples, highest)
        out[...] = samples.reshape(out.shape)
    return out


def gamma(context: Context, source: Source, out: Array, alpha: Array) -> Array:
    if out.size and not alpha.size:
        raise invalid("alpha must not be empty")
    return _per_parameter(
        out, partial(rejection.fill_gamma, context), _stream(source, out), alpha.astype(float)
    )


def poisson(context: Context, source: Source, out: Array, rate: Array) -> Array:
    return _per_parameter(
        out, partial(rejection.fill_poisson, context), _stream(source, out), rate.astype(float)
    )


def binomial(context: Context, source: Source, out: Array, counts: Array, probs: Array) -> Array:
    batches = math.prod(np.broadcast_shapes(counts.shape, probs.shape))
    stream = source(batches * 50 * (out.size // max(batches, 1) + 3) * BLOCKS_PER_OUTPUT)
    parameters = counts.astype(float), probs.astype(float)
    return _per_parameter(out, rejection.fill_binomial, stream, *parameters)


def bounded_normal(stream: Philox, out: Array, *parameters: Array) -> Array:
    """Normal values of a mean and a deviation, between a lower and an upper bound."""
    mean, deviation, low, high = np.broadcast_arrays(*map(widened, parameters))
    if not np.all((deviation > 0) & (low < high) & (np.isfinite(low) | np.isfinite(high))):
        raise invalid("deviations must be positive, and bounds in order and not both infinite")
    mirrored = np.isneginf(low) | (high < mean)
    low, high = np.where(mirrored, high, low), np.where(mirrored, low, high)
    deviation = np.where(mirrored, -deviation, deviation)
    bounds = (low - mean) / deviation, (high - mean) / deviation
    standard = np.empty(out.shape, mean.dtype)
    _per_parameter(standard, rejection.fill_bounded_normal, stream, *bounds, dtype=mean.dtype)
    out[...] = standard * deviation + mean
    return out


def bounded_normal_of(context: Context, source: Source, out: Array, *parameters: Array) -> Array:
    return bounded_normal(source(0), out, *parameters)


_DTYPES: dict[object, DTypes] = {
    **dict.fromkeys((uniform, normal, truncated_normal), FLOAT),
    **dict.fromkeys((full_integers, integers), WORDS),
}


def dtypes_of(draw: Callable[..., Array], attr: str = "dtype") -> dict[str, DTypes]:
    """The `dtypes` of an op that fills its output from this distribution."""
    return {attr: _DTYPES.get(draw, NUMBER)}
