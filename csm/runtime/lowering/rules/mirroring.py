"""Reflecting and rotating, as copies of views: one for each block of the result."""

import math
from itertools import product
from typing import NamedTuple

from csm.ops.arrays.mirroring import EDGE_OF_MODE
from csm.ops.facts import normalize_axis
from csm.runtime.ir.builder import Builder
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, left_to_kernel, lowers

# With more blocks than this, the axes are done one after another.
_MOST_BLOCKS = 27


class _Run(NamedTuple):
    """The next `count` places along an axis take those from `start` on, or backwards from it."""

    start: int
    count: int  # type: ignore[assignment]
    direction: int = 1


@lowers("MirrorPad")
def _mirror(call: Call) -> Value:
    x, edge = call.inputs[0], EDGE_OF_MODE[call.attrs["mode"]]
    runs = {
        axis: [_Run(edge + before - 1, before, -1), _Run(0, size), _Run(size - 1 - edge, after, -1)]
        for axis, (size, (before, after)) in enumerate(
            zip(x.dims, call.constant(1).tolist(), strict=True)
        )
        if before or after
    }
    return _assemble(call.builder, x, runs)


@lowers("Roll")
def _roll(call: Call) -> Value:
    x, shifts, axes = call.inputs[0], call.constant(1).ravel(), call.constant(2).ravel()
    totals = [0] * len(x.dims)
    with left_to_kernel():
        for shift, axis in zip(shifts.tolist(), axes.tolist(), strict=True):
            totals[normalize_axis(axis, len(x.dims))] += shift
    runs = {
        axis: [_Run(size - total % size, total % size), _Run(0, size - total % size)]
        for axis, (size, total) in enumerate(zip(x.dims, totals, strict=True))
        if total % size
    }
    return _assemble(call.builder, x, runs)


def _assemble(builder: Builder, x: Value, runs: dict[int, list[_Run]]) -> Value:
    if not runs:
        return x
    if math.prod(map(len, runs.values())) > _MOST_BLOCKS:
        for axis, own in runs.items():
            x = _assemble(builder, x, {axis: own})
        return x
    shape = [
        sum(run.count for run in runs[n]) if n in runs else size for n, size in enumerate(x.dims)
    ]
    output = builder.buffer(x.dtype, tuple(shape), pinned=True)
    filled = [[n for n, run in enumerate(own) if run.count] for own in runs.values()]
    for block in product(*filled):
        target, source = output, x
        for (axis, own), number in zip(runs.items(), block, strict=True):
            start, count, direction = own[number]
            target = target.narrowed(axis, sum(run.count for run in own[:number]), count)
            source = source.narrowed(axis, start, count)
            strides = [*source.strides]
            strides[axis] *= direction
            source = source.view(source.dims, strides)
        builder.write(target, source)
    return output
