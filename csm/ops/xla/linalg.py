"""Factorisations and triangular systems. A matrix that has no answer gives NaN, not an error."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import broadcast_shapes, known
from csm.ops.linalg import _small
from csm.ops.linalg.matrices import in_double, matrix_op, square_shape
from csm.ops.operands import Operand, require_min_rank
from csm.ops.registry import blas_op
from csm.ops.shortcuts import Fast
from csm.ops.xla import lapack

# A larger triangle is split, so that most of its work is a matrix product.
_LARGEST_SUBSTITUTION = 16


def _factor_quickly(lower: bool, context: Context, a: Array) -> Array | None:
    factor = _small.cholesky(context, a if lower else a.mT)
    return factor if lower or factor is None else factor.mT


@matrix_op(
    "HloCholesky(a: T) -> factor: T",
    shape=square_shape,
    fast=Fast(_factor_quickly, "lower", shares=True),
)
def cholesky(a: Array, *, lower: bool, context: Context) -> Array:
    square_shape(a)
    factor, failed = _each_matrix(lapack.potrf, [a], lower, "", context)
    factor = np.where(failed[..., None, None], np.nan, factor)
    return (np.tril(factor) if lower else np.triu(factor)).astype(a.dtype)


def _solution_shape(a: Operand, b: Operand, *, left_side: bool) -> Shape:
    require_min_rank(b.shape, 2, "b")
    if (shape := square_shape(a)) is None or b.shape is None:
        return None
    if not shapes_agree(shape[-1:], (b.shape[-2 if left_side else -1],)):
        raise invalid(f"shapes {format_shape(shape)} and {format_shape(b.shape)} make no system")
    return (*(broadcast_shapes(shape[:-2], b.shape[:-2]) or ()), *b.shape[-2:])


def _substitute(a: Array, x: Array, unit_diagonal: bool, context: Context) -> None:
    context.poll()
    if (size := a.shape[-1]) > _LARGEST_SUBSTITUTION:
        half = size // 2
        _substitute(a[..., :half, :half], x[..., :half, :], unit_diagonal, context)
        x[..., half:, :] -= a[..., half:, :half] @ x[..., :half, :]
        _substitute(a[..., half:, half:], x[..., half:, :], unit_diagonal, context)
        return
    for row in range(size):
        x[..., row : row + 1, :] -= a[..., row : row + 1, :row] @ x[..., :row, :]
        if not unit_diagonal:
            x[..., row, :] /= a[..., row, row, None]


def _solve_quickly(
    left_side: bool,
    lower: bool,
    is_unit: bool,
    transposition: str,
    context: Context,
    a: Array,
    b: Array,
) -> Array | None:
    is_transposed = (transposition != "N") == left_side
    x = _small.triangular_solve(lower, is_transposed, is_unit, context, a, b if left_side else b.mT)
    return x if left_side or x is None else x.mT


@matrix_op(
    "HloTriangularSolve(a: T, b: T) -> x: T",
    shape=_solution_shape,
    fast=Fast(_solve_quickly, "left_side", "lower", "unit_diagonal", "transposition", shares=True),
)
def triangular_solve(
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    unit_diagonal: bool,
    transposition: str,
    context: Context,
) -> Array:
    """`transposition` is "N" for none, "T", or "C" for the conjugate transpose."""
    shape = known(_solution_shape(a, b, left_side=left_side))
    context.reserve(shape, b.dtype)
    a, solution = in_double(a), in_double(np.broadcast_to(b, shape))
    a, x = a.conj() if transposition == "C" else a, solution if left_side else solution.mT
    if (transposition != "N") == left_side:
        a, lower = a.mT, not lower
    if not lower:
        a, x = a[..., ::-1, ::-1], x[..., ::-1, :]
    _substitute(a, x, unit_diagonal, context)
    return solution.astype(b.dtype)


def _each_matrix(
    routine: Callable[..., Any], operands: list[Array], lower: bool, mode: str, context: Context
) -> list[Array]:
    batch = operands[-1 if routine is lapack.gtsv else 0].shape[:-2]
    count, options = math.prod(batch), lapack.Options(lower, mode, context)
    stacks = [in_double(x).reshape(count, *x.shape[len(batch) :]) for x in operands]
    # Without any matrix, one of zeros shows the shapes of the results.
    stacks = stacks if count else [np.zeros((1, *x.shape[1:]), x.dtype) for x in stacks]
    answers = []
    for matrices in zip(*stacks, strict=True):
        context.poll()
        answers.append(routine(options, *matrices))
    columns = [np.array(column) for column in zip(*answers, strict=True)]
    return [x[:count].reshape((*batch, *x.shape[1:])) for x in columns]


def _potrf_quickly(lower: bool, dtypes: tuple[DType, ...], context: Context, a: Array) -> Any:
    if (factor := _factor_quickly(lower, context, a)) is None:
        return None
    triangle = np.tri(a.shape[-1], dtype=bool)
    results = np.where(triangle if lower else triangle.T, factor, a), np.zeros(a.shape[:-2])
    return [x.astype(dtype.numpy, copy=False) for x, dtype in zip(results, dtypes, strict=False)]


@blas_op(
    "HloLapack(operands: *Tin) -> results: *Tout",
    fast=Fast(_potrf_quickly, "lower", "Tout", shares=True, routine=["potrf"]),
)
def call_lapack(
    operands: list[Array],
    *,
    routine: str,
    lower: bool,
    mode: str,
    Tout: tuple[DType, ...],
    context: Context,
) -> list[Array]:
    """A routine of `lapack` for each matrix."""
    function, count = lapack.ROUTINES[routine]
    if len(operands) != count:
        raise invalid(f"{routine} takes {count} operands, not {len(operands)}")
    require_min_rank(operands[-1 if routine == "gtsv" else 0].shape, 2, "the matrix")
    results = _each_matrix(function, operands, lower, mode, context)
    return [x.astype(dtype.numpy) for x, dtype in zip(results, Tout, strict=False)]
