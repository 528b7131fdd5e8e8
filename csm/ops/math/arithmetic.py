"""Elementwise arithmetic, comparisons, logic, selection and casts."""

from functools import reduce
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape, shapes_agree
from csm.errors import Code, Error, invalid, unimplemented
from csm.ops import variants
from csm.ops.facts import Fact, broadcast, broadcast_shapes, common_shape, same_shape, unchanged
from csm.ops.math import _libm
from csm.ops.numeric import (
    FLOAT,
    INEXACT,
    INTEGER,
    NUMBER,
    REAL,
    Function,
    binary,
    elementwise,
    float_info,
    truncated_quotient,
    unary,
    widened,
)
from csm.ops.registry import op
from csm.ops.shortcuts import FLOAT32, INTS, PLAIN, Fast
from csm.ops.traits import Cost
from csm.proto.attrs import Attrs

_COMPARED = (*PLAIN, DType.string)

unary("Abs", REAL, np.abs)
unary("Neg", NUMBER, np.negative)
unary("Sign", NUMBER, np.sign)
unary("Square", NUMBER, np.square)
unary("Sqrt", INEXACT, np.sqrt, FLOAT32)
unary("Rsqrt", INEXACT, lambda x: 1 / np.sqrt(x))
unary("Reciprocal", INEXACT, np.reciprocal)
unary("Inv", INEXACT, np.reciprocal)
unary("Exp", INEXACT, np.exp)
unary("Expm1", INEXACT, np.expm1)
unary("Log", INEXACT, np.log)
unary("Log1p", INEXACT, np.log1p)
unary("Sin", INEXACT, np.sin)
unary("Cos", INEXACT, np.cos)
unary("Tan", INEXACT, np.tan)
unary("Asin", INEXACT, np.arcsin)
unary("Acos", INEXACT, np.arccos)
unary("Atan", INEXACT, np.arctan)
unary("Sinh", INEXACT, np.sinh)
unary("Cosh", INEXACT, np.cosh)
unary("Asinh", INEXACT, np.arcsinh)
unary("Acosh", INEXACT, np.arccosh)
unary("Atanh", INEXACT, np.arctanh)
unary("Erf", FLOAT, _libm.erf)
unary("Erfc", FLOAT, _libm.erfc)
unary("Floor", FLOAT, np.floor)
unary("Ceil", FLOAT, np.ceil)
unary("Rint", FLOAT, np.rint)
unary("Round", REAL, lambda x: x if x.dtype.kind in INTEGER else np.rint(x))


# What integer division by zero is, as in TensorFlow.
BY_ZERO = {
    **dict.fromkeys(("Div", "FloorDiv", "FloorMod", "Mod"), Code.INVALID_ARGUMENT),
    **dict.fromkeys(("TruncateDiv", "TruncateMod"), Code.INTERNAL),
}


def require_divisors(y: Array, code: Code) -> None:
    if not y.all():
        raise Error(code, "integer division by zero")


def _division(name: str, kinds: str, of_integers: Function, of_others: Function) -> None:
    def divide(x: Array, y: Array) -> Any:
        if x.dtype.kind not in INTEGER:
            return of_others(x, y)
        if x.size:
            require_divisors(y, BY_ZERO[name])
        return of_integers(x, y)

    binary(name, kinds, divide)


def _power(x: Array, y: Array) -> Any:
    if y.dtype.kind == "i" and x.size and (y < 0).any():
        raise invalid("an integer cannot be raised to a negative power")
    if y.dtype.kind == "f" and (y == 0.5).any():
        # NumPy takes a square root instead, which differs from the power only here.
        x = np.where((y == 0.5) & ((x == -np.inf) | (x == 0)), abs(x), x)
    return np.power(x, y)


def _squared_difference(x: Array, y: Array) -> Any:
    difference = x - y
    return difference * (difference.conj() if x.dtype.kind == "c" else difference)


binary("Add", NUMBER + "O", np.add, PLAIN)
binary("AddV2", NUMBER, np.add, PLAIN)
binary("Sub", NUMBER, np.subtract, PLAIN)
binary("Mul", NUMBER, np.multiply, PLAIN)
binary("RealDiv", INEXACT, np.divide, FLOAT32)
_division("Div", NUMBER, truncated_quotient, np.divide)
_division("TruncateDiv", REAL, truncated_quotient, lambda x, y: np.trunc(x / y))
# TensorFlow floors the rounded quotient, so 1 // 0.1 is 10, where NumPy has 9.
_division("FloorDiv", REAL, np.floor_divide, lambda x, y: np.floor(x / y))
_division("FloorMod", REAL, np.mod, np.mod)
_division("Mod", REAL, np.fmod, np.fmod)
_division("TruncateMod", REAL, np.fmod, np.fmod)
binary("Pow", NUMBER, _power)
binary("Maximum", REAL, np.maximum, PLAIN)
binary("Minimum", REAL, np.minimum, PLAIN)
binary("SquaredDifference", NUMBER, _squared_difference)
ZERO_GUARDED: dict[str, Function] = {
    "MulNoNan": lambda x, y: np.where(y == 0, 0, x * y),
    "DivNoNan": lambda x, y: np.where(y == 0, 0, x / y),
    "Xdivy": lambda x, y: np.where(x == 0, 0, x / y),
    "Xlogy": lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    "Xlog1py": lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
}
for _name, _function in ZERO_GUARDED.items():
    binary(_name, INEXACT, _function)
elementwise("Atan2(y: T, x: T) -> z: T", FLOAT, np.arctan2, broadcast)

op("IsNan(x: T) -> y: bool", shape=unchanged)(np.isnan)
op("IsInf(x: T) -> y: bool", shape=unchanged)(np.isinf)
op("IsFinite(x: T) -> y: bool", shape=unchanged)(np.isfinite)
op("Less(x: T, y: T) -> z: bool", shape=broadcast)(np.less)
op("LessEqual(x: T, y: T) -> z: bool", shape=broadcast)(np.less_equal)
op("Greater(x: T, y: T) -> z: bool", shape=broadcast)(np.greater)
op("GreaterEqual(x: T, y: T) -> z: bool", shape=broadcast)(np.greater_equal)
op("LogicalNot(x: bool) -> y: bool", shape=unchanged)(np.logical_not)
op("LogicalAnd(x: bool, y: bool) -> z: bool", shape=broadcast)(np.logical_and)
op("LogicalOr(x: bool, y: bool) -> z: bool", shape=broadcast)(np.logical_or)


def _can_broadcast(first: Shape, second: Shape) -> bool:
    try:
        broadcast_shapes(first, second)
    except Error:
        return False
    return True


def _equality_shape(x: Fact, y: Fact, *, incompatible_shape_error: bool) -> Shape:
    if incompatible_shape_error or () in (x.shape, y.shape):
        return broadcast(x, y)
    if x.shape is None or y.shape is None or None in x.shape + y.shape:
        return None
    return broadcast(x, y) if _can_broadcast(x.shape, y.shape) else ()


@op("Equal(x: T, y: T) -> z: bool", shape=_equality_shape, fast=Fast("equals", True, T=_COMPARED))
def equal(x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Any:
    return x == y if incompatible_shape_error or _can_broadcast(x.shape, y.shape) else np.False_


@op(
    "NotEqual(x: T, y: T) -> z: bool",
    shape=_equality_shape,
    fast=Fast("equals", False, T=_COMPARED),
)
def not_equal(x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Any:
    return x != y if incompatible_shape_error or _can_broadcast(x.shape, y.shape) else np.True_


@op("ApproximateEqual(x: T, y: T) -> z: bool", shape=same_shape, dtypes=FLOAT)
def approximate_equal(x: Array, y: Array, *, tolerance: float = 1e-5) -> Any:
    common_shape(x.shape, y.shape)
    return np.abs(widened(x) - widened(y)) <= tolerance


def _select_shape(condition: Fact | Array, t: Fact | Array, e: Fact | Array) -> Shape:
    shape = common_shape(t.shape, e.shape)
    if shape is None or not condition.shape:
        return shape
    if not shapes_agree(condition.shape, shape[:1] if len(condition.shape) == 1 else shape):
        raise invalid(
            f"a condition of shape {format_shape(condition.shape)} selects neither "
            f"the elements nor the rows of shape {format_shape(shape)}"
        )
    return shape


@op("Select(condition: bool, t: T, e: T) -> output: T", shape=_select_shape, fast="select_rows")
def select(condition: Array, t: Array, e: Array) -> Array:
    _select_shape(condition, t, e)
    return np.where(condition.reshape(condition.shape + (1,) * (t.ndim - condition.ndim)), t, e)


@op("SelectV2(condition: bool, t: T, e: T) -> output: T", shape=broadcast, fast="select")
def select_v2(condition: Array, t: Array, e: Array) -> Array:
    return np.where(condition, t, e)


def _clip_shape(t: Fact | Array, *bounds: Fact | Array) -> Shape:
    return common_shape(t.shape, *[bound.shape for bound in bounds if bound.shape])


@op(
    "ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> output: T",
    shape=_clip_shape,
    dtypes=REAL,
)
def clip_by_value(t: Array, low: Array, high: Array) -> Array:
    _clip_shape(t, low, high)
    clipped = np.maximum(np.minimum(widened(t), widened(high)), widened(low))
    return np.asarray(clipped, t.dtype)


def _sum_shape(inputs: list[Fact]) -> Shape:
    return same_shape(*inputs)


@op(
    "AddN(inputs: N*T) -> sum: T",
    shape=_sum_shape,
    fast=Fast("add_all", T=PLAIN),
    dtypes=NUMBER + "O",
)
@op(
    "AccumulateNV2(inputs: N*T) -> sum: T",
    shape=_sum_shape,
    ignores={"shape": ...},
    dtypes=NUMBER + "O",
)
def add_n(inputs: list[Array]) -> Array:
    common_shape(*[x.shape for x in inputs])
    if inputs[0].dtype.kind == "O":
        return reduce(variants.add, inputs)
    return np.asarray(reduce(np.add, map(widened, inputs)), inputs[0].dtype)


def _check_cast(attrs: Attrs) -> None:
    source, target = attrs["SrcT"], attrs["DstT"]
    if source != target and (source.numpy.hasobject or target.numpy.hasobject):
        raise unimplemented(f"a cast from {source} to {target} is not supported")


@op(
    "Cast(x: SrcT) -> y: DstT",
    shape=unchanged,
    cost=Cost.BOOKKEEPING,
    fast=Fast("cast", "DstT", SrcT=(*INTS, DType.bool), DstT=PLAIN, Truncate=[False]),
    check=_check_cast,
)
def cast(x: Array, *, SrcT: DType, DstT: DType, Truncate: bool = False) -> Array:
    if SrcT == DstT:
        return x
    target = DstT.numpy
    if x.dtype.kind == "c" and target.kind != "c":
        x = x.real
    if Truncate and x.dtype.kind in INEXACT and target.kind in INEXACT:
        x = _without_excess_bits(x, target)
    if x.dtype.kind == target.kind == "V":  # ml_dtypes has no casts among some of its own types
        x = x.astype(np.float32)
    return x.astype(target)


def _without_excess_bits(x: Array, target: np.dtype[Any]) -> Array:
    """`x` with the mantissa bits that `target` lacks cleared, so that a cast does not round."""
    if x.dtype.kind == "V" or (target.kind == "V" and x.dtype != np.float32):
        return x  # TensorFlow rounds these casts regardless
    if "int" in target.name:
        return x
    source = float_info(x.dtype)
    excess = max(source.nmant - float_info(target).nmant, 0)
    bits = x.ravel().view(f"u{source.dtype.itemsize}")
    return np.where(np.isnan(x), x, (bits >> excess << excess).view(x.dtype).reshape(x.shape))
