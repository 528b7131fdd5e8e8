"""Factorisations, eigenvalues and determinants.

Singular vectors and eigenvectors are unique only up to sign or phase, and LAPACK's choice may not
be TensorFlow's. The same holds for the order of a real, unsymmetric matrix's eigenvalues.
"""

from functools import partial
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.linalg._elimination import factor_lu
from csm.ops.linalg.matrices import (
    for_each,
    in_double,
    matrix_op,
    require_first_pivots,
    square_shape,
    stacked,
)
from csm.ops.math.matmul import adjoint_of
from csm.ops.operands import require_min_rank
from csm.ops.shortcuts import Fast


@matrix_op(
    "Cholesky(input: T) -> output: T", shape=square_shape, fast=Fast("_small.cholesky", shares=True)
)
def cholesky(x: Array) -> Array:
    square_shape(x)
    return _cholesky_or_nan(stacked(in_double(x))).astype(x.dtype).reshape(x.shape)


def _cholesky_or_nan(stack: Array) -> Array:
    """NumPy refuses a whole stack for one matrix that is not positive definite, so bisect."""
    try:
        return np.linalg.cholesky(stack)
    except np.linalg.LinAlgError:
        if len(stack) == 1:
            return np.tril(np.full_like(stack, np.nan))
        return np.concatenate([_cholesky_or_nan(half) for half in np.array_split(stack, 2)])


def _lu_shapes(x: Fact | Array) -> list[Shape]:
    shape = square_shape(x)
    return [shape, shape and shape[:-1]]


@matrix_op("Lu(input: T) -> lu: T, p: output_idx_type=int32", shape=_lu_shapes)
def lu(x: Array, *, output_idx_type: DType) -> tuple[Array, Array]:
    square_shape(x)
    require_first_pivots(x)
    factors = in_double(x)
    order = factor_lu(stacked(factors))
    if not factors.diagonal(0, -2, -1).all():
        raise invalid("the matrix is not invertible")
    return factors.astype(x.dtype), order.astype(output_idx_type.numpy).reshape(x.shape[:-1])


def _inner_size(shape: tuple[int | None, ...]) -> int | None:
    rows, columns = shape[-2:]
    return None if rows is None or columns is None else min(rows, columns)


def _qr_shapes(x: Fact | Array, *, full_matrices: bool) -> list[Shape]:
    require_min_rank(x.shape, 2, "the matrix")
    if x.shape is None:
        return [None, None]
    *batch, rows, columns = x.shape
    inner = rows if full_matrices else _inner_size(x.shape)
    return [(*batch, rows, inner), (*batch, inner, columns)]


@matrix_op("Qr(input: T) -> q: T, r: T", shape=_qr_shapes)
def qr(x: Array, *, context: Context, full_matrices: bool = False) -> list[Array]:
    _qr_shapes(x, full_matrices=full_matrices)
    mode: Any = "complete" if full_matrices else "reduced"
    factors = for_each(context, partial(np.linalg.qr, mode=mode), in_double(x))
    return [factor.astype(x.dtype) for factor in factors]


def _svd_shapes(x: Fact | Array, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    require_min_rank(x.shape, 2, "the matrix")
    if x.shape is None:
        return [None, None, None]
    batch, inner = x.shape[:-2], _inner_size(x.shape)
    vectors = [(*batch, size, size if full_matrices else inner) for size in x.shape[-2:]]
    return [(*batch, inner), *(vectors if compute_uv else [(), ()])]


def _unwanted(dtype: np.dtype[Any]) -> Array:
    """What stands in for vectors that were not asked for."""
    return np.zeros((), dtype)


@matrix_op("Svd(input: T) -> s: T, u: T, v: T", shape=_svd_shapes)
def svd(
    x: Array, *, context: Context, compute_uv: bool = True, full_matrices: bool = False
) -> list[Array]:
    _svd_shapes(x, compute_uv=compute_uv, full_matrices=full_matrices)
    matrices = in_double(x)
    spoiled = ~np.isfinite(matrices).all((-2, -1))
    matrices[spoiled] = 0
    if compute_uv:
        u, s, v_adjoint = for_each(context, lambda x: np.linalg.svd(x, full_matrices), matrices)
        results = [s, u, adjoint_of(v_adjoint)]
    else:
        results = for_each(context, lambda x: [np.linalg.svdvals(x)], matrices)
    for result in results:
        result[spoiled] = np.nan
    results = [result.astype(x.dtype) for result in results]
    return results if compute_uv else [*results, _unwanted(x.dtype), _unwanted(x.dtype)]


def _eigen_shapes(x: Fact | Array, *, compute_v: bool) -> list[Shape]:
    shape = square_shape(x)
    return [shape and shape[:-1], shape if compute_v else ()]


@matrix_op("SelfAdjointEigV2(input: T) -> e: T, v: T", shape=_eigen_shapes)
def self_adjoint_eig(x: Array, *, context: Context, compute_v: bool = True) -> list[Array]:
    square_shape(x)
    matrices = np.tril(in_double(x))
    if not np.isfinite(matrices).all():
        raise invalid("the matrix must be finite")
    if compute_v:
        return [result.astype(x.dtype) for result in for_each(context, np.linalg.eigh, matrices)]
    (values,) = for_each(context, lambda x: [np.linalg.eigvalsh(x)], matrices)
    return [values.astype(x.dtype), _unwanted(x.dtype)]


@matrix_op("Eig(input: T) -> e: Tout, v: Tout", shape=_eigen_shapes)
def eig(x: Array, *, Tout: DType, compute_v: bool = True) -> list[Array]:
    square_shape(x)
    values, vectors = np.linalg.eig(in_double(x))
    if x.dtype.kind == "c":  # TensorFlow sorts for these only
        order = np.abs(values).argsort(kind="stable")
        values = np.take_along_axis(values, order, -1)
        vectors = np.take_along_axis(vectors, order[..., None, :], -1)
    dtype = Tout.numpy
    return [values.astype(dtype), vectors.astype(dtype) if compute_v else _unwanted(dtype)]


def _determinant_shape(x: Fact | Array) -> Shape:
    shape = square_shape(x)
    return shape and shape[:-2]


@matrix_op(
    "MatrixDeterminant(input: T) -> output: T",
    shape=_determinant_shape,
    fast=Fast("_small.determinant", shares=True),
)
def determinant(x: Array) -> Array:
    square_shape(x)
    return np.asarray(np.linalg.det(in_double(x)), x.dtype)


@matrix_op(
    "LogMatrixDeterminant(input: T) -> sign: T, log_abs_determinant: T",
    shape=lambda x: [_determinant_shape(x)] * 2,
)
def log_determinant(x: Array, *, context: Context) -> list[Array]:
    square_shape(x)
    return [
        np.asarray(result, x.dtype) for result in for_each(context, np.linalg.slogdet, in_double(x))
    ]
