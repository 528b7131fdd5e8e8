from csm.dtypes import Array
from csm.ops.context import Context

_Axis = tuple[Array, Array]

def blend(context: Context, images: Array, rows: _Axis, columns: _Axis) -> Array: ...
def interpolate(
    context: Context,
    images: Array,
    rows: _Axis,
    columns: _Axis,
    owners: Array | None = None,
    is_nearest: bool = False,
    fill: float = 0,
) -> Array: ...
