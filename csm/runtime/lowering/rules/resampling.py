"""Resizing and mirroring, as gathers of rows and columns at positions that the plan knows."""

import numpy as np

from csm.dtypes import DType
from csm.runtime.ir.builder import require
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers

# Positions are worked out while planning, where no memory limit applies.
_LONGEST_AXIS = 1 << 20


@lowers("ResizeNearestNeighbor", "ResizeBilinear")
def _resize(call: Call) -> Value:
    from csm.ops.image import taps

    builder, x = call.builder, call.inputs[0]
    require(max(call.shape[1:3]) <= _LONGEST_AXIS, "an axis is very long")
    conventions = call.attrs["align_corners"], call.attrs["half_pixel_centers"]
    if call.name == "ResizeBilinear" and x.dtype is not DType.float32:
        x = builder.map("to_float32", x, dtype=DType.float32)
    if x.shape == call.shape and call.name == "ResizeBilinear":
        return x
    for axis in (2, 1):
        scale = taps.Axis(x.dims[axis], call.shape[axis], *conventions)
        if call.name == "ResizeNearestNeighbor":
            x = builder.gather(x, builder.constant(taps.nearest(scale)), axis)
            continue
        sources, fractions = taps.neighbours(scale)
        first, second = [builder.gather(x, builder.constant(n.copy()), axis) for n in sources.T]
        weights = builder.constant(fractions.astype(np.float32).reshape(-1, *[1] * (3 - axis)))
        rise = builder.map("multiply", builder.map("subtract", second, first), weights)
        x = builder.map("add", first, rise)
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
