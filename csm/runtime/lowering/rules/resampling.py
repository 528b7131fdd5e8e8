"""Resizing and mirroring, as gathers of rows and columns at positions that the plan knows."""

import numpy as np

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


@lowers("MirrorPad")
def _mirror(call: Call) -> Value:
    x = call.inputs[0]
    mode = "reflect" if call.attrs["mode"] == "REFLECT" else "symmetric"
    for axis, padding in reversed(list(enumerate(call.constant(1).tolist()))):
        if any(padding):
            require(x.dims[axis] <= _LONGEST_AXIS, "an axis is very long")
            positions = np.pad(np.arange(x.dims[axis]), padding, mode)  # type: ignore[call-overload]
            x = call.builder.gather(x, call.builder.constant(positions), axis)
    return x
