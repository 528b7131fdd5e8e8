"""Checking and arranging the operands of linear algebra."""

import math
from functools import partial

import numpy as np

from csm.dtypes import Array, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.facts import Fact
from csm.ops.numeric import INEXACT
from csm.ops.operands import require_min_rank
from csm.ops.registry import blas_op

matrix_op = partial(blas_op, dtypes=INEXACT)


def in_double(x: Array) -> Array:
    """A contiguous copy, which the caller may overwrite."""
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, order="C")


def stacked(x: Array) -> Array:
    """`x` with exactly one batch axis: a view, if `x` is contiguous."""
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def require_first_pivots(matrices: Array) -> None:
    """TensorFlow lets NaN spread through a factorisation, unless it is the very first pivot."""
    if np.isnan(matrices[..., :1, :1]).any():
        raise invalid("the matrix holds NaN, so it is not invertible")


def square_shape(x: Fact | Array) -> Shape:
    require_min_rank(x.shape, 2, "the matrix")
    if x.shape is not None and not shapes_agree(x.shape[-1:], x.shape[-2:-1]):
        raise invalid(f"the matrix must be square, but has shape {format_shape(x.shape)}")
    return x.shape
