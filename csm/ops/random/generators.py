"""Random ops that advance the state variable of a `tf.random.Generator`."""

from collections.abc import Callable

from csm.dtypes import Array, DType, Shape
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.operands import scalar_of
from csm.ops.random import compiled, distributions
from csm.ops.random.distributions import allocate, requested_shape
from csm.ops.random.streams import BLOCKS_PER_OUTPUT, as_state, of_generator
from csm.ops.registry import op
from csm.ops.traits import Effect

_SHAPE = "shape: shape_dtype=int64"


def _output_shape(handle: Fact, algorithm: Fact, shape: Fact, *_: Fact) -> Shape:
    return requested_shape(shape)


def _register(name: str, inputs: str, output: str, draw: Callable[..., Array]) -> None:
    @op(
        f"Stateful{name}(resource: resource, algorithm: int64, {inputs}) -> output: {output}",
        shape=_output_shape,
        dtypes=distributions.dtypes_of(draw),
        effect=Effect.WRITES,
        check=compiled.check(draw),
    )
    def kernel(
        handle: object,
        algorithm: Array,
        shape: Array,
        *rest: Array,
        context: Context,
        dtype: DType,
        _compiled: bool = False,
    ) -> Array:
        out = allocate(shape, dtype, context)
        if _compiled:
            return compiled.DRAWS[draw](compiled.of_generator(handle, algorithm), out, *rest)
        return draw(context, of_generator(handle, algorithm), out, *rest)


_register("Uniform", _SHAPE, "dtype=float32", distributions.uniform)
_register("StandardNormalV2", _SHAPE, "dtype=float32", distributions.normal)
_register("TruncatedNormal", _SHAPE, "dtype=float32", distributions.truncated_normal)
_register("UniformFullInt", _SHAPE, "dtype=uint64", distributions.full_integers)
_register(
    "UniformInt", f"{_SHAPE}, minval: dtype=int64, maxval: dtype", "dtype", distributions.integers
)
_register(
    "RandomBinomial", "shape: S, counts: T=float64, probs: T", "dtype=int64", distributions.binomial
)


@op(
    "RngReadAndSkip(resource: resource, alg: int32, delta: uint64) -> value: int64",
    shape=lambda *_: (3,),
    effect=Effect.WRITES,
)
def read_and_skip(
    handle: object, algorithm: Array, delta: Array, *, _compiled: bool = False
) -> Array:
    blocks = scalar_of(delta, "delta") * BLOCKS_PER_OUTPUT % (1 << 64)
    if _compiled:
        return compiled.read_and_skip(handle, algorithm, blocks)
    return as_state(of_generator(handle, algorithm)(blocks))


@op("RngSkip(resource: resource, algorithm: int64, delta: int64)", effect=Effect.WRITES)
def skip(handle: object, algorithm: Array, delta: Array, *, _compiled: bool = False) -> None:
    read_and_skip(handle, algorithm, delta, _compiled=_compiled)
