"""Random ops whose node keeps its place in the stream from call to call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context, Site
from csm.ops.facts import Fact, unchanged
from csm.ops.numeric import NUMBER
from csm.ops.operands import integer, with_rank
from csm.ops.random import distributions
from csm.ops.random.distributions import allocate, requested_shape
from csm.ops.random.streams import Philox, of_node
from csm.ops.registry import op
from csm.ops.traits import Effect

_BOUNDED_BATCH = 100
_BLOCKS_PER_BOUNDED_SAMPLE = 500


def _register(name: str, draw: Callable[..., Array]) -> None:
    @op(
        f"{name}(shape: T) -> output: dtype",
        shape=requested_shape,
        effect=Effect.ACTS,
        dtypes=distributions.dtypes_of(draw),
    )
    def kernel(
        shape: Array, *, context: Context, site: Site, dtype: DType, seed: int = 0, seed2: int = 0
    ) -> Array:
        return draw(context, of_node(context, site, seed, seed2), allocate(shape, dtype, context))


_register("RandomUniform", distributions.uniform)
_register("RandomStandardNormal", distributions.normal)
_register("TruncatedNormal", distributions.truncated_normal)


@op(
    "RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> output: Tout",
    shape=requested_shape,
    effect=Effect.ACTS,
    dtypes=distributions.dtypes_of(distributions.integers, "Tout"),
)
def uniform_integers(
    shape: Array,
    *bounds: Array,
    context: Context,
    site: Site,
    Tout: DType,
    seed: int = 0,
    seed2: int = 0,
) -> Array:
    source = of_node(context, site, seed, seed2)
    return distributions.integers(context, source, allocate(shape, Tout, context), *bounds)


@op("RandomShuffle(value: T) -> output: T", shape=unchanged, effect=Effect.ACTS)
def shuffle(x: Array, *, context: Context, site: Site, seed: int = 0, seed2: int = 0) -> Array:
    return distributions.shuffled(of_node(context, site, seed, seed2), x)


def categorical_shape(logits: Fact, num_samples: Fact, *_: Fact) -> Shape:
    count = integer(num_samples, "num_samples")
    if count is not None and count < 0:
        raise invalid(f"cannot draw {count} samples")
    return with_rank(logits.shape, 2, "logits")[0], count


@op(
    "Multinomial(logits: T, num_samples: int32) -> output: output_dtype=int64",
    shape=categorical_shape,
    effect=Effect.ACTS,
)
def multinomial(
    logits: Array,
    num_samples: Array,
    *,
    context: Context,
    site: Site,
    output_dtype: DType,
    seed: int = 0,
    seed2: int = 0,
) -> Array:
    source = of_node(context, site, seed, seed2)
    return distributions.categorical(source, logits, num_samples, output_dtype, context)


def _samples_of_each(shape: Fact, parameter: Fact) -> Shape:
    samples = requested_shape(shape)
    return None if samples is None or parameter.shape is None else samples + parameter.shape


@op("RandomGamma(shape: S, alpha: T) -> output: T", shape=_samples_of_each, effect=Effect.ACTS)
def gamma(
    shape: Array,
    alpha: Array,
    *,
    context: Context,
    site: Site,
    T: DType,
    seed: int = 0,
    seed2: int = 0,
) -> Array:
    out = allocate(shape, T, context, *alpha.shape)
    return distributions.gamma(context, of_node(context, site, seed, seed2), out, alpha)


@op(
    "RandomPoisson(shape: S, rate: dtype) -> output: dtype",
    shape=_samples_of_each,
    effect=Effect.ACTS,
)
@op(
    "RandomPoissonV2(shape: S, rate: R=float64) -> output: dtype=int64",
    shape=_samples_of_each,
    effect=Effect.ACTS,
)
def poisson(
    shape: Array,
    rate: Array,
    *,
    context: Context,
    site: Site,
    dtype: DType,
    seed: int = 0,
    seed2: int = 0,
) -> Array:
    out = allocate(shape, dtype, context, *rate.shape)
    return distributions.poisson(context, of_node(context, site, seed, seed2), out, rate)


@op(
    "ParameterizedTruncatedNormal(shape: T, means: dtype, stdevs: dtype, minvals: dtype,"
    " maxvals: dtype) -> output: dtype",
    shape=requested_shape,
    effect=Effect.ACTS,
    dtypes={"dtype": NUMBER},
)
def bounded_normal(
    shape: Array,
    *parameters: Array,
    context: Context,
    site: Site,
    dtype: DType,
    seed: int = 0,
    seed2: int = 0,
) -> Array:
    """Each parameter is a scalar, or has one item for each index of the first axis."""
    out = allocate(shape, dtype, context)
    if not out.ndim or any(p.shape not in ((), (1,), out.shape[:1]) for p in parameters):
        raise invalid("each parameter must be a scalar, or as long as the output's first axis")
    if all(parameter.size == 1 for parameter in parameters):
        batches, length = -(-out.size // _BOUNDED_BATCH), _BOUNDED_BATCH
    else:
        batches, length = len(out), out[:1].size
    source = of_node(context, site, seed, seed2)
    stream = source(batches * _BLOCKS_PER_BOUNDED_SAMPLE * (length + 3))
    samples = np.empty((length, batches), out.dtype)
    distributions.bounded_normal(stream, samples, *[np.resize(p, batches) for p in parameters])
    return samples.T.ravel()[: out.size].reshape(out.shape)


@op(
    "NonDeterministicInts(shape: shape_dtype=int64) -> output: dtype=int64",
    shape=requested_shape,
    effect=Effect.ACTS,
    dtypes=distributions.dtypes_of(distributions.integers),
)
def unpredictable_integers(shape: Array, *, context: Context, dtype: DType) -> Any:
    out = allocate(shape, dtype, context)
    return distributions.full_integers(context, lambda _: Philox.from_seeds(0, 0), out)
