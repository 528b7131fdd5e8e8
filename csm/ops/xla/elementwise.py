"""Elementwise ops where XLA and TensorFlow differ. None of them fails on a value."""

from typing import Any

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.facts import broadcast, unchanged
from csm.ops.numeric import (
    FLOAT,
    INTEGER,
    NUMBER,
    binary,
    float_info,
    truncated_quotient,
    unary,
    widened,
)
from csm.ops.registry import op

_SUB_BYTE = {"int4": 4, "uint4": 4, "int2": 2, "uint2": 2, "float4_e2m1fn": 4}


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in INTEGER or (dtype.kind == "V" and "int" in dtype.name)


def bit_width(dtype: np.dtype[Any]) -> int:
    return _SUB_BYTE.get(dtype.name, 8) if dtype.itemsize == 1 else 8 * dtype.itemsize


def converted(x: Array, target: np.dtype[Any]) -> Array:
    """A float saturates as an integer, and NaN becomes 0."""
    if x.dtype == target:
        return x
    if x.dtype.kind == "c" and target.kind != "c":
        x = x.real
    x = x.astype(np.int8) if x.dtype.kind == "V" and is_integer(x.dtype) else widened(x)
    if x.dtype.kind != "f" or not is_integer(target):
        return x.astype(target)
    end = 1 << bit_width(target) - (not target.name.startswith("u"))
    lowest = 0 if target.name.startswith("u") else -end
    whole = np.int8 if target.kind == "V" else target
    inside = np.where(x < end, np.maximum(x, lowest), 0).astype(whole)
    return np.where(x >= end, np.array(end - 1, whole), inside).astype(target, copy=False)


@op("HloConvert(x: SrcT) -> y: DstT", shape=unchanged, dtypes={"SrcT": NUMBER, "DstT": NUMBER})
def convert(x: Array, *, DstT: DType) -> Array:
    return converted(x, DstT.numpy)


def _divide(x: Array, y: Array) -> Any:
    return np.where(y == 0, ~np.zeros_like(y), truncated_quotient(x, np.where(y == 0, 1, y)))


def _remainder(x: Array, y: Array) -> Any:
    return np.where(y == 0, x, np.fmod(x, np.where(y == 0, 1, y)))


def _power(x: Array, y: Array) -> Any:
    is_negative = y < 0
    return np.where(is_negative & (x != 1) & (x != -1), 0, x ** np.where(is_negative, y & 1, y))


def _as(kind: str, x: Array) -> Array:
    return x.view(f"{kind}{x.itemsize}")


def _shift_right_arithmetic(x: Array, y: Array) -> Any:
    return _as("i", x) >> np.minimum(_as("u", y), 8 * x.itemsize - 1).astype(f"i{x.itemsize}")


def _leading_zeros(x: Array) -> Any:
    bits = _as("u", x)
    for power in range((4 * x.itemsize).bit_length()):
        bits = bits | bits >> (1 << power)
    return np.bitwise_count(~bits)


def _round_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


binary("HloDivide", INTEGER, _divide)
binary("HloRemainder", INTEGER, _remainder)
binary("HloPower", INTEGER, _power)
# NumPy, like XLA, shifts everything out if the count is too large.
binary("HloShiftLeft", INTEGER, lambda x, y: np.asarray(_as("u", x) << _as("u", y)))
binary("HloShiftRightLogical", INTEGER, lambda x, y: np.asarray(_as("u", x) >> _as("u", y)))
binary("HloShiftRightArithmetic", INTEGER, lambda x, y: np.asarray(_shift_right_arithmetic(x, y)))
unary("HloCountLeadingZeros", INTEGER, _leading_zeros)
unary("HloSign", NUMBER, lambda x: np.where(x == 0, x, np.sign(x)))
unary("HloRoundAway", FLOAT, _round_away)
unary("HloCbrt", NUMBER, lambda x: x ** (1 / 3) if x.dtype.kind == "c" else np.cbrt(x))


@op("HloTotalOrder(x: T) -> y: int64", shape=unchanged, dtypes=FLOAT)
def total_order(x: Array) -> Any:
    """Integers that rise from -NaN through -0 and +0 to +NaN."""
    if x.itemsize > 1:
        signed = _as("i", x)
        flips = signed >> 8 * x.itemsize - 1 & np.iinfo(signed.dtype).max
        return (signed ^ flips).astype(np.int64, copy=False)
    bits, sign = _as("u", x), 1 << bit_width(x.dtype) - 1
    magnitude = (bits & sign - 1).astype(np.int64)
    return np.where(bits & sign, ~magnitude, magnitude)


@op("XlaReducePrecision(operand: T) -> output: T", shape=broadcast, dtypes=FLOAT)
def reduce_precision(x: Array, *, exponent_bits: int, mantissa_bits: int) -> Any:
    if exponent_bits < 1 or mantissa_bits < 0:
        raise invalid(f"no float has {exponent_bits} exponent and {mantissa_bits} mantissa bits")
    info, result = float_info(x.dtype), x
    if (excess := int(info.nmant) - mantissa_bits) > 0:
        bits = _as("u", x).reshape(-1)
        bits = (bits + ((1 << excess - 1) - 1) + (bits >> excess & 1)) >> excess << excess
        result = bits.view(x.dtype).reshape(x.shape)
    if exponent_bits < info.nexp:
        wide, bias = result.astype(np.float64), (1 << exponent_bits - 1) - 1
        size = np.where(abs(wide) < 2.0 ** (1 - bias), 0, abs(wide))
        result = np.copysign(np.where(size >= 2.0 ** (bias + 1), np.inf, size), wide)
    return np.where(np.isnan(x), x, result.astype(x.dtype))
