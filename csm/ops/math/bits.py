"""Ops on the bits of numbers."""

from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid
from csm.ops.facts import Fact, broadcast, unchanged
from csm.ops.numeric import FLOAT, INTEGER, binary, unary
from csm.ops.registry import op


def _shift_count(count: Array) -> Any:
    return np.minimum(np.maximum(count, 0), 8 * count.itemsize - 1)


unary("Invert", INTEGER, np.invert)
binary("BitwiseAnd", INTEGER, np.bitwise_and)
binary("BitwiseOr", INTEGER, np.bitwise_or)
binary("BitwiseXor", INTEGER, np.bitwise_xor)
binary("LeftShift", INTEGER, lambda x, y: x << _shift_count(y))
binary("RightShift", INTEGER, lambda x, y: x >> _shift_count(y))


@op("PopulationCount(x: T) -> y: uint8", shape=unchanged, dtypes=INTEGER)
def population_count(x: Array) -> Any:
    return np.bitwise_count(x.view(f"u{x.itemsize}"))


@op("NextAfter(x1: T=float32, x2: T) -> output: T", shape=broadcast, dtypes=FLOAT)
def next_after(start: Array, towards: Array) -> Any:
    return np.nextafter(start, towards)


def _bitcast_shape(x: Fact | Array, *, T: DType, type: DType) -> Shape:
    source, target = T.numpy, type.numpy
    if source.hasobject or target.hasobject:
        raise invalid(f"cannot bitcast {T} to {type}")
    if x.shape is None or source.itemsize == target.itemsize:
        return x.shape
    if source.itemsize > target.itemsize:
        return (*x.shape, source.itemsize // target.itemsize)
    parts = target.itemsize // source.itemsize
    if not x.shape or x.shape[-1] not in (parts, None):
        raise invalid(
            f"a bitcast from {T} to {type} needs a last axis of size {parts}, "
            f"but the shape is {format_shape(x.shape)}"
        )
    return x.shape[:-1]


@op("Bitcast(input: T) -> output: type", shape=_bitcast_shape)
def bitcast(x: Array, *, T: DType, type: DType) -> Array:
    shape: Any = _bitcast_shape(x, T=T, type=type)
    return x.ravel().view(type.numpy).reshape(shape)
