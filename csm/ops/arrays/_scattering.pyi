import numpy as np

from csm.dtypes import Array
from csm.ops.context import Context

def fold_rows(
    ufunc: np.ufunc | None,
    context: Context | None,
    table: Array,
    ids: Array,
    rows: Array,
    sources: Array | None = None,
) -> bool: ...
def flat_rows(coordinates: Array, shape: tuple[int, ...]) -> Array | None: ...
