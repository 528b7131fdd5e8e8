import numpy as np

from csm.dtypes import Array
from csm.ops.context import Context

def scan(
    ufunc: np.ufunc, exclusive: bool, reverse: bool, context: Context, x: Array, axis: Array
) -> Array | None: ...
