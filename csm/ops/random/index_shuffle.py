"""Where an index goes in a random permutation that is never built."""

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.numeric import INTEGER
from csm.ops.operands import sizes_of
from csm.ops.random._simon import MOST_ROUNDS, permute
from csm.ops.registry import op


@op(
    "RandomIndexShuffle(index: dtype, seed: Tseed, max_index: dtype) -> output: dtype",
    dtypes={"dtype": INTEGER},
)
def index_shuffle(
    index: Array, seed: Array, max_index: Array, *, context: Context, rounds: int = 4
) -> Array:
    if rounds % 2 or not 4 <= rounds <= MOST_ROUNDS:
        raise invalid(f"rounds must be an even number from 4 to {MOST_ROUNDS}, not {rounds}")
    count = max(index.size, max_index.size, seed.size // 3)
    sizes_of(index, "index", *[count][: index.ndim])
    sizes_of(max_index, "max_index", *[count][: max_index.ndim])
    sizes_of(seed, "seed", *[count][: seed.ndim > 1], 3)
    if ((index < 0) | (index > max_index)).any():
        raise invalid("each index must be from 0 to its max_index")
    places = np.full(count, index, np.uint64)
    seeds = np.full((count, 3), seed.astype(np.uint32))
    permute(places, seeds, np.full(count, max_index, np.uint64), rounds, context.poll)
    is_scalar = (index.ndim, seed.ndim, max_index.ndim) == (0, 1, 0)
    return places.astype(index.dtype).reshape(() if is_scalar else count)
