from csm.dtypes import Array, DType
from csm.ops.context import Context

def best_position(
    largest: bool, dtype: DType, context: Context, x: Array, axis: Array
) -> Array | None: ...
def top(
    largest: bool, is_total: bool, dtype: DType, context: Context, x: Array, count: Array
) -> list[Array] | None: ...
