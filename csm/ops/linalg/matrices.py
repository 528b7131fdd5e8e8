"""Checking and arranging the operands of linear algebra."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from csm.dtypes import Array, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.numeric import INEXACT
from csm.ops.operands import require_min_rank
from csm.ops.registry import blas_op
from csm.ops.sharing import share_calls

matrix_op = partial(blas_op, dtypes=INEXACT)
# LAPACK shares the work on a larger matrix among threads of its own.
_LARGEST_FOR_ONE_THREAD = 48


def in_double(x: Array) -> Array:
    """A contiguous copy, which the caller may overwrite."""
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, order="C")


def stacked(x: Array) -> Array:
    """`x` with exactly one batch axis: a view, if `x` is contiguous."""
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def for_each(
    context: Context, function: Callable[[Array], Sequence[Array]], x: Array
) -> list[Array]:
    """A function of NumPy's for stacks of matrices, with parts of the stack on each thread."""
    stack, parts = stacked(x), dict[int, Sequence[Array]]()
    if len(stack) < 2 or max(x.shape[-2:]) > _LARGEST_FOR_ONE_THREAD:
        return list(function(x))
    cycles = len(stack) * 2000 + x.size * (100 + 4 * min(x.shape[-2:]))

    def compute(part: slice) -> None:
        parts[part.start] = function(stack[part])

    share_calls(context, compute, len(stack), cycles)
    results = map(np.concatenate, zip(*[parts[start] for start in sorted(parts)], strict=True))
    return [result.reshape(x.shape[:-2] + result.shape[1:]) for result in results]


def require_first_pivots(matrices: Array) -> None:
    """TensorFlow lets NaN spread through a factorisation, unless it is the very first pivot."""
    if np.isnan(matrices[..., :1, :1]).any():
        raise invalid("the matrix holds NaN, so it is not invertible")


def square_shape(x: Fact | Array) -> Shape:
    require_min_rank(x.shape, 2, "the matrix")
    if x.shape is not None and not shapes_agree(x.shape[-1:], x.shape[-2:-1]):
        raise invalid(f"the matrix must be square, but has shape {format_shape(x.shape)}")
    return x.shape
