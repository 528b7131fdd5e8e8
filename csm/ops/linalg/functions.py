"""The square root and the logarithm of a matrix."""

from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.ops.linalg._schur import take_square_roots, triangularize
from csm.ops.linalg.matrices import in_double, matrix_op, square_shape, stacked
from csm.ops.math.matmul import adjoint_of
from csm.ops.numeric import COMPLEX

# Within this norm, this many terms of a Taylor series are exact in double precision.
_TAYLOR_RADIUS = 0.125
_TAYLOR_TERMS = 18
_MOST_ROOTS = 64


def _schur(x: Array) -> tuple[Array, Array]:
    square_shape(x)
    triangles = stacked(np.asarray(in_double(x), np.complex128))
    return triangles, triangularize(triangles)


def _norms(stack: Array) -> Any:
    return np.abs(stack).sum(1).max(1, initial=0)


@matrix_op("MatrixSquareRoot(input: T) -> output: T", shape=square_shape)
def square_root(x: Array) -> Array:
    triangles, basis = _schur(x)
    take_square_roots(triangles)
    roots = basis @ triangles @ adjoint_of(basis)
    if x.dtype.kind != "c":  # a negative eigenvalue leaves no real principal root
        is_complex = _norms(roots.imag) > 1e-6 * _norms(roots)
        roots = np.where(is_complex[:, None, None], np.nan, roots.real)
    return np.asarray(roots, x.dtype).reshape(x.shape)


@matrix_op("MatrixLogarithm(input: T) -> output: T", shape=square_shape, dtypes=COMPLEX)
def logarithm(x: Array) -> Array:
    """log A = 2^k log A^(1/2^k), for a root that is near the identity."""
    triangles, basis = _schur(x)
    identity, scales = np.eye(x.shape[-1]), np.ones((len(triangles), 1, 1))
    for _ in range(_MOST_ROOTS):
        far = _norms(triangles - identity) > _TAYLOR_RADIUS
        if not far.any():
            break
        roots = triangles[far]
        take_square_roots(roots)
        triangles[far] = roots
        scales[far] *= 2
    else:  # a singular matrix has no logarithm
        scales[far] = np.nan
    gap, total = identity - triangles, np.zeros_like(triangles)
    for power in range(_TAYLOR_TERMS, 0, -1):
        total = gap @ (total - identity / power)
    return np.asarray(scales * basis @ total @ adjoint_of(basis), x.dtype).reshape(x.shape)
