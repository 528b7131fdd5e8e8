from collections.abc import Sequence

from csm.dtypes import Array
from csm.ops.context import Context

def run(
    context: Context,
    x: Array,
    cell: Array,
    hidden: Array,
    weights: Array,
    bias: Array,
    peepholes: Sequence[Array],
    order: str,
    forget_bias: float,
    clip: float,
    steps: int,
) -> list[Array] | None: ...
