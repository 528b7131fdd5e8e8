"""What the numeric families share: which dtypes an op takes, and the precision that it works in."""

import math
from collections.abc import Callable, Container, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.ops.context import Context
from csm.ops.facts import broadcast, common_shape, same_shape, unchanged
from csm.ops.registry import op
from csm.ops.shortcuts import Fast, compiled

Function = Callable[..., Any]

# Sets of NumPy's dtype kinds. To NumPy, bfloat16 is of kind "V".
INTEGER = "iu"
FLOAT = "fV"
COMPLEX = "c"
REAL = INTEGER + FLOAT
INEXACT = FLOAT + COMPLEX
NUMBER = REAL + COMPLEX
WORDS = (DType.int32, DType.int64, DType.uint32, DType.uint64, DType.qint32)
# Those that can be read from text.
READABLE = (*WORDS, DType.float32, DType.float64)
# Anything but resources and variants.
DATA = tuple(dtype for dtype in DType if dtype not in (DType.resource, DType.variant))
# Elements that take NumPy long enough to be worth a turn at the GIL.
_BLOCK = 1 << 16


def widened(x: Array) -> Array:
    """`x`, in float32 if it is a narrower float."""
    return x.astype(np.float32) if x.itemsize < 4 and x.dtype.kind in FLOAT else x


def as_exact(a: Array, b: Array, terms: int) -> tuple[Array, Array]:
    """Integers, as floats if those hold any sum of that many products. Only floats have a BLAS."""
    most = terms * math.prod(max(-int(x.min(initial=0)), int(x.max(initial=0))) for x in (a, b))
    dtype = np.float32 if most <= 1 << 24 else np.float64 if most <= 1 << 53 else a.dtype
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def wrapped(sums: Array, dtype: np.dtype[Any]) -> Array:
    """Such sums, as integers again."""
    return (sums.astype(np.int64) if sums.dtype.kind == "f" else sums).astype(dtype, copy=False)


def float_info(dtype: np.dtype[Any]) -> Any:
    """`np.finfo`, for bfloat16 and the float8 types too."""
    if dtype.isbuiltin == 2:  # not NumPy's own
        import ml_dtypes

        return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return np.finfo(dtype)


@cache
def finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The lowest and the highest finite value."""
    info = np.iinfo(dtype) if dtype.kind in INTEGER else float_info(dtype)
    return dtype.type(info.min), dtype.type(info.max)


def truncated_quotient(x: Any, y: Any) -> Any:
    """Integer division as in C, which rounds towards zero."""
    return (x - np.fmod(x, y)) // y


def _runs_beside(x: Array, largest: Array) -> bool:
    is_alike = x.shape == largest.shape and x.flags.c_contiguous
    return (is_alike or not x.ndim) and not x.dtype.hasobject


def _in_blocks(
    function: Function, operands: Sequence[Array], shape: tuple[int, ...], context: Context
) -> Array:
    """Threads share the blocks, whose intermediates stay in the cache."""
    result = np.empty(math.prod(shape), operands[0].dtype)

    def compute(blocks: slice) -> None:
        for start in range(blocks.start * _BLOCK, blocks.stop * _BLOCK, _BLOCK):
            part = slice(start, start + _BLOCK)
            result[part] = function(*[widened(x.ravel()[part] if x.ndim else x) for x in operands])

    sharing = compiled("csm.ops.sharing", "share_calls")
    sharing(context, compute, -(-result.size // _BLOCK), 8 * result.size)
    return result.reshape(shape)


def elementwise(
    notation: str,
    kinds: str,
    function: Function,
    shape: Callable[..., Shape],
    bare: Container[DType] = (),
) -> None:
    """Register `function` of operands of one dtype. The result has that dtype too.

    For the dtypes in `bare`, the function by itself is the op's shortcut.
    """

    def kernel(*operands: Array, context: Context) -> Any:
        if shape is same_shape:
            common_shape(*[x.shape for x in operands])
        largest = max(operands, key=attrgetter("size"))
        if largest.size >= 2 * _BLOCK and all(_runs_beside(x, largest) for x in operands):
            return _in_blocks(function, operands, largest.shape, context)
        result = function(*[widened(x) for x in operands])
        return np.asarray(result, operands[0].dtype)

    op(notation, shape=shape, dtypes=kinds, fast=Fast(function, T=bare))(kernel)


def unary(name: str, kinds: str, function: Function, bare: Container[DType] = ()) -> None:
    elementwise(f"{name}(x: T) -> y: T", kinds, function, unchanged, bare)


def binary(name: str, kinds: str, function: Function, bare: Container[DType] = ()) -> None:
    elementwise(f"{name}(x: T, y: T) -> z: T", kinds, function, broadcast, bare)
