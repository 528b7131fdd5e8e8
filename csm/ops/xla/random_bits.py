"""XLA's random bits."""

from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, known
from csm.ops.numeric import REAL
from csm.ops.operands import scalar_of, sizes, sizes_of
from csm.ops.random.bit_generators import philox_bits, threefry_bits
from csm.ops.registry import op

_PHILOX, _THREEFRY, _DEFAULT = 1, 2, 3


def _shapes(algorithm: Fact, state: Fact, shape: Fact) -> list[Shape]:
    return [state.shape, sizes(shape, "shape")]


@op(
    "XlaRngBitGenerator(algorithm: int32, initial_state: uint64, shape: Tshape=int32) "
    "-> output_key: uint64, output: dtype=uint64",
    shape=_shapes,
    dtypes={"dtype": REAL},
)
def random_bits(
    algorithm: Array, state: Array, shape: Array, *, dtype: DType, context: Context
) -> tuple[Array, Array]:
    """The state is a key and a counter. Philox takes a short state's key as its counter's top."""
    (length,), chosen = sizes_of(state, "initial_state", None), scalar_of(algorithm, "algorithm")
    if chosen not in (_PHILOX, _THREEFRY, _DEFAULT) or length not in (2, 3):
        raise invalid(f"there is no algorithm {chosen} with a state of {length} words")
    wanted = known(sizes(shape, "shape"))
    context.reserve(wanted, np.dtype(np.uint64))
    words: Any = state.tolist()
    if chosen == _THREEFRY:
        bits, words[1] = threefry_bits(words[0], words[1], wanted, dtype.numpy)
    else:
        counter = words[1] | words[2 % length] << 64
        bits, counter = philox_bits(words[0], counter, wanted, dtype.numpy)
        words[1:] = [counter % (1 << 64), counter >> 64][: length - 1]
    return np.array(words, np.uint64), bits
