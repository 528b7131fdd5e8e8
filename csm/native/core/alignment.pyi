from typing import Any

import numpy as np

from csm.dtypes import Array

def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array: ...
def is_aligned(array: Array) -> bool: ...
