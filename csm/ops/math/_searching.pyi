from csm.dtypes import Array, DType
from csm.ops.context import Context

def search_rows(
    after_equals: bool, dtype: DType, context: Context | None, rows: Array, values: Array
) -> Array: ...
def bucketize(boundaries: tuple[float, ...], context: Context, x: Array) -> Array | None: ...
