from csm.dtypes import Array
from csm.ops.context import Context

def suits(length: int, is_real: bool) -> bool: ...
def transform(
    context: Context, x: Array, axis: int, length: int, is_real: bool, is_inverse: bool
) -> Array: ...
