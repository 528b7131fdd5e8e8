"""Inverses, and the solutions of linear systems."""

from typing import Any

import numpy as np

from csm.dtypes import Array, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.facts import Fact, broadcast_shapes, common_shape
from csm.ops.linalg._elimination import solve_lower, solve_lower_bands, solve_tridiagonal
from csm.ops.linalg.matrices import (
    in_double,
    matrix_op,
    require_first_pivots,
    square_shape,
    stacked,
)
from csm.ops.math.matmul import adjoint_of
from csm.ops.operands import require_min_rank, with_rank
from csm.ops.shortcuts import Fast

# A larger triangle is split, so that most of its work is a matrix product.
_LARGEST_SUBSTITUTION = 64
_QUICK_SOLUTION = Fast("_small.solve", "adjoint", shares=True)


def _solution_shape(matrix: Shape, rhs: Shape, *, broadcasts: bool = False) -> Shape:
    require_min_rank(matrix, 2, "the matrix")
    require_min_rank(rhs, 2, "rhs")
    if matrix is None or rhs is None:
        return None
    if not shapes_agree(matrix[-2:-1], rhs[-2:-1]):
        raise invalid(f"rhs has {rhs[-2]} rows, but the matrix has {matrix[-2]}")
    batch = (broadcast_shapes if broadcasts else common_shape)(matrix[:-2], rhs[:-2]) or ()
    return (*batch, matrix[-1], rhs[-1])


@matrix_op("MatrixInverse(input: T) -> output: T", shape=square_shape, fast=_QUICK_SOLUTION)
def inverse(x: Array, *, adjoint: bool = False) -> Array:
    square_shape(x)
    require_first_pivots(x)
    try:
        return np.linalg.inv(in_double(adjoint_of(x) if adjoint else x)).astype(x.dtype)
    except np.linalg.LinAlgError:
        raise invalid("the matrix is not invertible") from None


def _solve_shape(matrix: Fact | Array, rhs: Fact | Array) -> Shape:
    return _solution_shape(square_shape(matrix), rhs.shape)


@matrix_op("MatrixSolve(matrix: T, rhs: T) -> output: T", shape=_solve_shape, fast=_QUICK_SOLUTION)
def solve(matrix: Array, rhs: Array, *, adjoint: bool = False) -> Array:
    _solve_shape(matrix, rhs)
    if not rhs.size:
        return rhs
    require_first_pivots(matrix)
    matrix = in_double(adjoint_of(matrix) if adjoint else matrix)
    try:
        return np.linalg.solve(matrix, in_double(rhs)).astype(rhs.dtype)
    except np.linalg.LinAlgError:
        raise invalid("the matrix is not invertible") from None


def _substitute(lower: Array, rhs: Array) -> Array:
    half = lower.shape[-1] // 2
    if lower.shape[-1] <= _LARGEST_SUBSTITUTION:
        x = in_double(rhs)
        solve_lower(stacked(np.broadcast_to(lower, x.shape[:-2] + lower.shape[-2:])), stacked(x))
        return x
    top = _substitute(lower[..., :half, :half], rhs[..., :half, :])
    rest = rhs[..., half:, :] - lower[..., half:, :half] @ top
    return np.concatenate([top, _substitute(lower[..., half:, half:], rest)], -2)


def _triangular_shape(matrix: Fact | Array, rhs: Fact | Array) -> Shape:
    return _solution_shape(square_shape(matrix), rhs.shape, broadcasts=True)


@matrix_op(
    "MatrixTriangularSolve(matrix: T, rhs: T) -> output: T",
    shape=_triangular_shape,
    fast=Fast("_small.triangular_solve", "lower", "adjoint", False, shares=True),
)
def triangular_solve(
    matrix: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False
) -> Array:
    shape: Any = _triangular_shape(matrix, rhs)
    # Read backwards, an upper triangle is a lower one.
    order = slice(None, None, 1 if lower != adjoint else -1)
    matrix = in_double((adjoint_of(matrix) if adjoint else matrix)[..., order, order])
    x = _substitute(matrix, np.broadcast_to(rhs, shape)[..., order, :])
    return x[..., order, :].astype(rhs.dtype)


@matrix_op("CholeskyGrad(l: T, grad: T) -> output: T", shape=lambda factor, _: square_shape(factor))
def cholesky_grad(factor: Array, grad: Array) -> Array:
    common_shape(square_shape(factor), grad.shape)
    lower = np.tril(in_double(factor))
    middle = np.tril(lower.mT @ np.tril(grad))
    middle = (middle + np.tril(middle, -1).mT) / 2
    half_solved = triangular_solve(lower, middle, adjoint=True)
    return triangular_solve(lower, half_solved.mT, adjoint=True).astype(factor.dtype)


def _banded_shape(bands: Fact | Array, rhs: Fact | Array) -> Shape:
    require_min_rank(bands.shape, 2, "the matrix")
    if bands.shape is None:
        return None
    *batch, _, size = bands.shape
    return _solution_shape((*batch, size, size), rhs.shape, broadcasts=True)


@matrix_op("BandedTriangularSolve(matrix: T, rhs: T) -> output: T", shape=_banded_shape)
def banded_solve(bands: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False) -> Array:
    shape: Any = _banded_shape(bands, rhs)
    if not (bands.size and rhs.size):
        raise invalid("the matrix and rhs must not be empty")
    bands = in_double((bands if lower else bands[..., ::-1, ::-1])[..., : shape[-2], :])
    if adjoint:  # band k is reversed, and still starts at column k
        band, column = np.ogrid[: bands.shape[-2], : bands.shape[-1]]
        bands = bands[..., band, band - 1 - column].conj()
    order = slice(None, None, 1 if lower != adjoint else -1)
    x = in_double(np.broadcast_to(rhs, shape)[..., order, :])
    solve_lower_bands(stacked(np.broadcast_to(bands, shape[:-2] + bands.shape[-2:])), stacked(x))
    return x[..., order, :].astype(rhs.dtype)


def _tridiagonal_shape(diagonals: Fact | Array, rhs: Fact | Array) -> Shape:
    require_min_rank(diagonals.shape, 2, "diagonals")
    if diagonals.shape is None:
        return rhs.shape
    *batch, count, size = diagonals.shape
    if count not in (3, None):
        raise invalid(f"shape {format_shape(diagonals.shape)} does not hold three diagonals")
    return _solution_shape((*batch, size, size), rhs.shape)


@matrix_op("TridiagonalSolve(diagonals: T, rhs: T) -> output: T", shape=_tridiagonal_shape)
def tridiagonal_solve(
    diagonals: Array, rhs: Array, *, partial_pivoting: bool = True, perturb_singular: bool = False
) -> Array:
    _tridiagonal_shape(diagonals, rhs)
    if perturb_singular and not partial_pivoting:
        raise invalid("perturb_singular needs partial_pivoting")
    stack, x = stacked(in_double(diagonals)), in_double(rhs)
    zero_pivots = np.zeros(len(stack))
    if perturb_singular and x.size:
        stack[:, 0, -1] = stack[:, 2, 0] = 0  # these lie outside the matrix
        precision = np.finfo(rhs.dtype)
        zero_pivots = np.maximum(np.abs(stack).max((1, 2)) * precision.eps, precision.tiny)
    solve_tridiagonal(stack, stacked(x), partial_pivoting, zero_pivots)
    return x.astype(rhs.dtype)


def _least_squares_shape(matrix: Fact | Array, rhs: Fact | Array, l2: Fact | Array) -> Shape:
    with_rank(l2.shape, 0, "l2_regularizer")
    return _solution_shape(matrix.shape, rhs.shape)


@matrix_op(
    "MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64) -> output: T",
    shape=_least_squares_shape,
)
def least_squares(matrix: Array, rhs: Array, l2: Array, *, fast: bool = True) -> Any:
    """Only the fast way, by the normal equations, is regularised."""
    shape: Any = _least_squares_shape(matrix, rhs, l2)
    if not l2 >= 0:
        raise invalid(f"l2_regularizer must not be negative, but is {l2}")
    if not (matrix.size and rhs.size):
        return np.zeros(shape, rhs.dtype)
    a, b, rank = in_double(matrix), in_double(rhs), min(matrix.shape[-2:])
    if not fast:
        return (np.linalg.pinv(a, rank * np.finfo(rhs.dtype).eps) @ b).astype(rhs.dtype)
    adjoint, ridge = adjoint_of(a), l2 * np.eye(rank)
    if a.shape[-1] == rank:
        return solve(adjoint @ a + ridge, adjoint @ b).astype(rhs.dtype)
    return (adjoint @ solve(a @ adjoint + ridge, b)).astype(rhs.dtype)
