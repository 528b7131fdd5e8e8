"""Random ops that are pure functions of a seed, or of a key and a counter."""

from collections.abc import Callable
from functools import partial

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.ops.context import Context
from csm.ops.facts import scalar, unchanged
from csm.ops.random import compiled, distributions
from csm.ops.random.distributions import allocate, requested_shape
from csm.ops.random.seeded import categorical_shape
from csm.ops.random.streams import PHILOX, as_state, of_key, of_seed, scrambled
from csm.ops.registry import op
from csm.ops.traits import Effect

_SEED = "seed: Tseed=int64"
_KEY = "key: uint64, counter: uint64, alg: int32"
_BOUNDS = "minval: dtype, maxval: dtype"


def _register(notation: str, draw: Callable[..., Array], *, is_keyed: bool) -> None:
    count, ours, xlas = (3, of_key, compiled.of_key) if is_keyed else (1, of_seed, compiled.of_seed)

    @op(
        "Stateless" + notation,
        shape=requested_shape,
        dtypes=distributions.dtypes_of(draw),
        check=compiled.check(draw),
    )
    def kernel(
        shape: Array, *rest: Array, context: Context, dtype: DType, _compiled: bool = False
    ) -> Array:
        fill, source = (compiled.DRAWS[draw], xlas) if _compiled else (partial(draw, context), ours)
        return fill(source(*rest[:count]), allocate(shape, dtype, context), *rest[count:])


_seeded = partial(_register, is_keyed=False)
_keyed = partial(_register, is_keyed=True)

for _name, _dtype, _draw in (
    ("RandomUniform", "float32", distributions.uniform),
    ("RandomNormal", "float32", distributions.normal),
    ("TruncatedNormal", "float32", distributions.truncated_normal),
    ("RandomUniformFullInt", "uint64", distributions.full_integers),
):
    _seeded(f"{_name}(shape: T=int32, {_SEED}) -> output: dtype={_dtype}", _draw)
    _keyed(f"{_name}V2(shape: Tshape=int32, {_KEY}) -> output: dtype={_dtype}", _draw)
_seeded(f"RandomUniformInt(shape: T, {_SEED}, {_BOUNDS}) -> output: dtype", distributions.integers)
_keyed(
    f"RandomUniformIntV2(shape: Tshape=int32, {_KEY}, {_BOUNDS}) -> output: dtype",
    distributions.integers,
)
_seeded(f"RandomGammaV2(shape: T, {_SEED}, alpha: dtype) -> output: dtype", distributions.gamma)
_keyed(
    f"RandomGammaV3(shape: shape_dtype=int32, {_KEY}, alpha: dtype) -> output: dtype",
    distributions.gamma,
)
_seeded(f"RandomPoisson(shape: T, {_SEED}, lam: Rtype) -> output: dtype", distributions.poisson)
_seeded(
    f"RandomBinomial(shape: S, {_SEED}, counts: T=float64, probs: T) -> output: dtype=int64",
    distributions.binomial,
)
_seeded(
    f"ParameterizedTruncatedNormal(shape: S, {_SEED},"
    " means: dtype, stddevs: dtype, minvals: dtype, maxvals: dtype) -> output: dtype",
    distributions.bounded_normal_of,
)


@op(
    f"StatelessMultinomial(logits: T, num_samples: int32, {_SEED}) -> output: output_dtype=int64",
    shape=categorical_shape,
)
def multinomial(
    logits: Array,
    num_samples: Array,
    seed: Array,
    *,
    context: Context,
    output_dtype: DType,
    _compiled: bool = False,
) -> Array:
    if _compiled:
        bits = compiled.of_seed(seed)
        return compiled.categorical(bits, logits, num_samples, output_dtype, context)
    return distributions.categorical(of_seed(seed), logits, num_samples, output_dtype, context)


@op(
    f"StatelessShuffle(value: T, {_KEY}) -> output: T",
    shape=unchanged,
    check=compiled.check(distributions.shuffled),
)
def shuffle(
    x: Array, key: Array, counter: Array, algorithm: Array, *, _compiled: bool = False
) -> Array:
    return distributions.shuffled(of_key(key, counter, algorithm), x)


def _key_shapes(_: object) -> list[Shape]:
    return [(1,), (2,)]


@op(f"StatelessRandomGetKeyCounter({_SEED}) -> key: uint64, counter: uint64", shape=_key_shapes)
def key_and_counter(seed: Array, *, _compiled: bool = False) -> tuple[Array, Array]:
    state = as_state((compiled.stream_of if _compiled else scrambled)(seed)).view(np.uint64)
    return state[2:], state[:2]


@op("StatelessRandomGetAlg() -> alg: int32", shape=scalar, effect=Effect.ACTS)
def algorithm() -> Array:
    return np.array(PHILOX, np.int32)


@op(
    f"StatelessRandomGetKeyCounterAlg({_SEED}) -> {_KEY}",
    shape=lambda seed: [*_key_shapes(seed), ()],
)
def key_counter_and_algorithm(
    seed: Array, *, _compiled: bool = False
) -> tuple[Array, Array, Array]:
    return *key_and_counter(seed, _compiled=_compiled), algorithm()
