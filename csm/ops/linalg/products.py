"""Products other than the general one."""

import numpy as np

from csm.dtypes import Array, Shape, format_shape
from csm.errors import failed_precondition
from csm.ops.facts import Fact, common_shape
from csm.ops.numeric import REAL, widened
from csm.ops.operands import require_min_rank
from csm.ops.registry import op


def _cross_shape(a: Fact | Array, b: Fact | Array) -> Shape:
    shape = common_shape(a.shape, b.shape)
    require_min_rank(shape, 1, "a")
    if shape is not None and shape[-1] not in (3, None):
        raise failed_precondition(f"the last axis of shape {format_shape(shape)} must have size 3")
    return shape


@op("Cross(a: T, b: T) -> product: T", shape=_cross_shape, dtypes=REAL)
def cross(a: Array, b: Array) -> Array:
    _cross_shape(a, b)
    x, y, ahead, behind = widened(a), widened(b), [1, 2, 0], [2, 0, 1]
    return np.asarray(x[..., ahead] * y[..., behind] - x[..., behind] * y[..., ahead], a.dtype)


def _tridiagonal_shape(*operands: Fact | Array) -> Shape:
    shape = operands[-1].shape
    require_min_rank(shape, 2, "rhs")
    if shape is not None:
        common_shape((*shape[:-2], 1, shape[-2]), *[x.shape for x in operands[:-1]])
    return shape


@op(
    "TridiagonalMatMul(superdiag: T, maindiag: T, subdiag: T, rhs: T) -> output: T",
    shape=_tridiagonal_shape,
)
def tridiagonal_matmul(upper: Array, main: Array, lower: Array, rhs: Array) -> Array:
    _tridiagonal_shape(upper, main, lower, rhs)
    product: Array = main.mT * rhs
    product[..., :-1, :] += upper.mT[..., :-1, :] * rhs[..., 1:, :]
    product[..., 1:, :] += lower.mT[..., 1:, :] * rhs[..., :-1, :]
    return product
