"""Resizing, as gathers of rows and columns at positions that the plan knows."""

from csm.runtime.ir.builder import require
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers

# Positions are worked out while planning, where no memory limit applies.
_LONGEST_AXIS = 1 << 20


@lowers("ResizeNearestNeighbor")
def _resize(call: Call) -> Value:
    from csm.ops.image import taps

    builder, x = call.builder, call.inputs[0]
    require(max(call.shape[1:3]) <= _LONGEST_AXIS, "an axis is very long")
    conventions = call.attrs["align_corners"], call.attrs["half_pixel_centers"]
    # Pixels are moved one by one, so that is done on as few rows as can be.
    for axis in (1, 2) if call.shape[1] < x.dims[1] else (2, 1):
        scale = taps.Axis(x.dims[axis], call.shape[axis], *conventions)
        x = builder.gather(x, builder.constant(taps.nearest(scale)), axis)
    return x
