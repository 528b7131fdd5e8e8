import itertools

import numpy as np
import pytest

from csm import Code
from tests.oracle.lockstep import assert_same
from tests.oracle.samples import COMPLEXES, FLOATS, SIGNED, sample

FLAGS = (False, True)
BATCHES = ((), (0,), (2, 3))


@pytest.fixture(params=FLOATS[:2] + COMPLEXES)
def dtype(request):
    return request.param


def well_conditioned(rng, batch, rows, columns, dtype):
    """Near a diagonal of distinct values, so that vectors too are well determined."""
    noise = sample(rng, (*batch, rows, columns), dtype) / (4 * max(rows, 1))
    return (noise + np.eye(rows, columns) * np.linspace(1, 3, columns)).astype(dtype)


def squares(rng, dtype):
    for batch, size in itertools.product(BATCHES, (0, 1, 2, 5)):
        yield well_conditioned(rng, batch, size, size, dtype)


def rectangles(rng, dtype):
    for batch, shape in itertools.product(
        BATCHES, [(1, 1), (3, 3), (5, 2), (2, 5), (0, 2), (2, 0)]
    ):
        yield well_conditioned(rng, batch, *shape, dtype)


def same_if_computed(ours, theirs):
    """TensorFlow leaves a scalar uninitialised in place of vectors that were not asked for."""
    assert ours.shape == theirs.shape
    if ours.ndim:
        assert_same(ours, theirs)


def same_shape(ours, theirs):
    assert ours.shape == theirs.shape


def adjoint(x):
    return x.mT.conj()


def test_functions_of_square_matrices(ops, rng, dtype):
    for x in (*squares(rng, dtype), sample(rng, (2, 3), dtype), sample(rng, (2,), dtype)):
        ops.Cholesky(input=x)
        ops.MatrixDeterminant(input=x)
        ops.LogMatrixDeterminant(input=x)
        ops.MatrixSquareRoot(input=x)
        ops.Lu(input=x[..., ::-1], output_idx_type=np.int64)
        for flag in FLAGS:
            ops.MatrixInverse(input=x, adjoint=flag)
        if dtype in COMPLEXES:
            ops.MatrixLogarithm(input=x)


def same_factors(ours, theirs):
    """Where it finds no factor, TensorFlow leaves the upper triangle as scratch memory."""
    assert_same(ours, np.tril(theirs))


def test_awkward_matrices(ops, rng):
    cycle, defective = np.roll(np.eye(5), 1, 0), np.eye(4) + np.eye(4, k=-1)
    for x in (cycle, defective, sample(rng, (3, 12, 12), np.complex128)):
        ops.MatrixSquareRoot(input=x)
        ops.MatrixLogarithm(input=x.astype(np.complex128))
    ops.MatrixSquareRoot(input=-np.eye(2))
    mixed = np.stack([np.eye(2), np.ones((2, 2)), np.zeros((2, 2)), 4 * np.eye(2)])
    ops.Cholesky(input=mixed, compare=same_factors)
    ops.MatrixDeterminant(input=mixed)
    ops.LogMatrixDeterminant(input=mixed)
    assert ops.Lu(input=mixed) == Code.INVALID_ARGUMENT
    assert ops.MatrixInverse(input=mixed) == Code.INVALID_ARGUMENT
    assert ops.MatrixSolve(matrix=mixed, rhs=mixed) == Code.INVALID_ARGUMENT
    spoiled = np.stack([np.eye(2), np.full((2, 2), np.nan)])
    ops.Cholesky(input=spoiled, compare=same_factors)
    for name in ("MatrixDeterminant", "MatrixInverse", "Lu", "Svd", "SelfAdjointEigV2"):
        getattr(ops, name)(input=spoiled)
    ops.MatrixSolve(matrix=spoiled, rhs=spoiled)
    ops.MatrixInverse(input=np.array([[1, 2], [3, np.nan]]))


def test_solves(ops, rng, dtype):
    for matrix, flag in itertools.product(squares(rng, dtype), FLAGS):
        rhs = sample(rng, (*matrix.shape[:-1], rng.integers(3)), dtype)
        ops.MatrixSolve(matrix=matrix, rhs=rhs, adjoint=flag)
        for lower in FLAGS:
            ops.MatrixTriangularSolve(matrix=matrix, rhs=rhs, lower=lower, adjoint=flag)
    for shape in ((3, 70, 2), (70, 1), (69, 1), (70,)):
        matrix, rhs = well_conditioned(rng, (2, 1), 70, 70, dtype), sample(rng, shape, dtype)
        ops.MatrixTriangularSolve(matrix=matrix, rhs=rhs, lower=False)
        ops.MatrixSolve(matrix=matrix, rhs=rhs)


def test_cholesky_grad(ops, rng):
    for factor in squares(rng, np.float64):
        ops.CholeskyGrad(l=factor, grad=sample(rng, factor.shape, np.float64))


def test_least_squares(ops, rng, dtype):
    for matrix, fast in itertools.product(rectangles(rng, dtype), FLAGS):
        rhs, l2 = sample(rng, (*matrix.shape[:-1], 2), dtype), rng.choice([0, 0.5])
        if matrix.size:  # otherwise TensorFlow leaves the result uninitialised
            ops.MatrixSolveLs(matrix=matrix, rhs=rhs, l2_regularizer=l2, fast=fast)
    ones = np.ones((3, 2), dtype)
    ops.MatrixSolveLs(matrix=ones, rhs=ones, l2_regularizer=np.float64(0), fast=False)
    ops.MatrixSolveLs(matrix=0 * ones, rhs=ones, l2_regularizer=np.float64(0))
    ops.MatrixSolveLs(matrix=ones, rhs=ones, l2_regularizer=np.float64(-1))


def test_banded_solve(ops, rng, dtype):
    for lower, flag, count in itertools.product(FLAGS, FLAGS, (0, 1, 3, 5, 6)):
        bands = sample(rng, (2, 1, count, 5), dtype) + 4
        rhs = sample(rng, (3, 5, 2), dtype)
        ops.BandedTriangularSolve(matrix=bands, rhs=rhs, lower=lower, adjoint=flag)


def test_tridiagonal(ops, rng, dtype):
    for batch, size in itertools.product(BATCHES, (1, 2, 3, 6)):
        diagonals, rhs = (
            sample(rng, (*batch, 3, size), dtype),
            sample(rng, (*batch, size, 2), dtype),
        )
        upper, main, lower = np.split(diagonals, 3, -2)
        ops.TridiagonalMatMul(superdiag=upper, maindiag=main, subdiag=lower, rhs=rhs)
        if np.finfo(dtype).bits == 64:  # single precision would need well-conditioned ones
            ops.TridiagonalSolve(diagonals=diagonals, rhs=rhs)
            ops.TridiagonalSolve(diagonals=diagonals, rhs=rhs, perturb_singular=True)
        main += 8
        ops.TridiagonalSolve(diagonals=diagonals, rhs=rhs, partial_pivoting=False)
    ops.TridiagonalSolve(diagonals=np.ones((3, 2)), rhs=np.ones((2, 1)))
    ops.TridiagonalSolve(diagonals=np.ones((2, 2), dtype), rhs=np.ones((2, 1), dtype))


def test_qr(ops, rng, dtype):
    for x, full in itertools.product(rectangles(rng, dtype), FLAGS):
        ops.Qr(input=x, full_matrices=full, compare=assert_same if x.size else same_shape)


def test_svd(ops, rng, dtype):
    for x, full in itertools.product(rectangles(rng, dtype), FLAGS):
        values = ops.Svd(input=x, compute_uv=False, compare=same_if_computed)[0]
        s, u, v = ops.Svd(input=x, full_matrices=full, compare=same_shape)
        rank = s.shape[-1]
        assert_same(s, values)
        assert_same(u[..., :rank] * s[..., None, :] @ adjoint(v[..., :rank]), x)


def test_self_adjoint_eig(ops, rng, dtype):
    for x in squares(rng, dtype):
        ops.SelfAdjointEigV2(input=x, compute_v=False, compare=same_if_computed)
        x = x + adjoint(x)
        e, v = ops.SelfAdjointEigV2(input=x, compare=lambda a, b: assert_same(abs(a), abs(b)))
        assert_same(x @ v, v * e[..., None, :])


def test_eig(ops, rng, dtype):
    whole = np.result_type(dtype, np.complex64).type

    def same_values(ours, theirs):
        if dtype is not whole and ours.ndim:  # a real matrix's eigenvalues have no set order
            ours, theirs = np.sort(ours), np.sort(theirs)
        same_if_computed(ours, theirs)

    for x in squares(rng, dtype):
        values = ops.Eig(input=x, Tout=whole, compute_v=False, compare=same_values)[0]
        e, v = ops.Eig(input=x, Tout=whole, compare=same_shape)
        assert_same(e, values)
        assert_same(np.linalg.norm(v, axis=-2), np.ones_like(e.real))
        assert_same(x @ v, v * e[..., None, :])


def test_cross(ops, rng):
    for dtype, shape in itertools.product(FLOATS + SIGNED, [(), (2,), (3,), (0, 3), (2, 4, 3)]):
        ops.Cross(a=sample(rng, shape, dtype), b=sample(rng, shape, dtype))
