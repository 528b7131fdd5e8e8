from csm.dtypes import Array
from csm.ops.context import Context

FILL_MODES: tuple[str, ...]

def warp(
    context: Context,
    images: Array,
    transforms: Array,
    size: list[int],
    fill: Array,
    fill_mode: str,
    is_bilinear: bool,
) -> Array: ...
