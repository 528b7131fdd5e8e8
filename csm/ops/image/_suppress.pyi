from csm.dtypes import Array
from csm.ops.context import Context

def suppress(
    context: Context,
    table: Array,
    scores: Array,
    most: int,
    most_per_class: int,
    overlap_limit: float,
    score_floor: float,
    sigma: float = 0,
) -> tuple[Array, Array, Array, Array]: ...
