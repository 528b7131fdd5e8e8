"""Evenly spaced numbers."""

import math

import numpy as np

from csm.dtypes import Array, Shape, format_shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.numeric import FLOAT, INTEGER, REAL
from csm.ops.operands import integer, with_rank
from csm.ops.registry import op


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    for bound in (start, limit, delta):
        if bound.shape not in ((), (1,)):
            raise invalid(f"a range takes scalars, not shape {format_shape(bound.shape)}")
    first, last, step = start.item(), limit.item(), delta.item()
    if not (first <= last if step > 0 else step < 0 and first >= last):
        raise invalid(f"steps of {step} do not lead from {first} to {last}")
    if start.dtype.kind in INTEGER:
        steps: float = -((first - last) // step)
    else:  # rounded as the dtype rounds, which decides whether the limit is reached
        with np.errstate(all="ignore"):
            steps = ((limit - start) / delta).item()
    if not steps < 2**63:
        raise invalid(f"the range from {first} to {last} by {step} is too long")
    return math.ceil(steps)


def _range_shape(start: Fact, limit: Fact, delta: Fact) -> Shape:
    if start.value is None or limit.value is None or delta.value is None:
        return (None,)
    return (_range_length(start.value, limit.value, delta.value),)


@op(
    "Range(start: Tidx=int32, limit: Tidx, delta: Tidx) -> output: Tidx",
    shape=_range_shape,
    dtypes={"Tidx": REAL},
)
def arange(start: Array, limit: Array, delta: Array, *, context: Context) -> Array:
    length = _range_length(start, limit, delta)
    context.reserve((length,), start.dtype)
    if start.dtype.kind in INTEGER:
        return np.asarray(np.arange(length, dtype=start.dtype) * delta + start)
    return np.asarray(np.arange(length).astype(start.dtype) * delta + start)


def _lin_space_shape(start: Fact | Array, stop: Fact | Array, num: Fact | Array) -> Shape:
    with_rank(start.shape, 0, "start")
    with_rank(stop.shape, 0, "stop")
    count = integer(num, "num")
    if count is not None and count <= 0:
        raise invalid(f"num must be positive, but is {count}")
    return (count,)


@op(
    "LinSpace(start: T, stop: T, num: Tidx=int32) -> output: T",
    shape=_lin_space_shape,
    dtypes=FLOAT,
)
def lin_space(start: Array, stop: Array, num: Array, *, context: Context) -> Array:
    _lin_space_shape(start, stop, num)
    count = int(num)
    context.reserve((count,), start.dtype)
    result = np.arange(count).astype(start.dtype) * ((stop - start) / (count - 1)) + start
    result[-1], result[0] = stop, start
    return np.asarray(result, start.dtype)
