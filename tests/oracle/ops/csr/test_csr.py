import itertools

import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from csm.dtypes import DType
from csm.ops.context import Site
from csm.ops.csr.conversion import to_sparse
from csm.ops.registry import find_op
from tests.oracle.lockstep import COMPARED, assert_same, split_arguments
from tests.oracle.samples import sample

DTYPES = ["float32", "float64", "complex64", "complex128"]
BATCHES = [(), (3,)]


def sparse(rng, shape, dtype="float32"):
    return sample(rng, shape, dtype) * (rng.random(shape) < 0.4)


def matrix(ops, dense):
    return ops.DenseToCSRSparseMatrix(dense_input=dense, indices=np.argwhere(dense))


def entries(ops, held, dtype="float32"):
    """Comparing these compares which entries are stored, as well as their values."""
    return ops.CSRSparseMatrixToSparseTensor(sparse_matrix=held, type=tf.as_dtype(dtype))


def assert_gives(ops, expected, name, **arguments):
    """TensorFlow has no CPU kernel for this op, so its answer comes from `tf.sparse`."""
    inputs, attrs = split_arguments(op := find_op(name), arguments)
    (held,) = op.bind(attrs, Site(name))(ops.context, inputs)
    ours = to_sparse(held, type=DType(expected.dtype.as_datatype_enum))
    theirs = expected.indices, expected.values, expected.dense_shape
    for mine, wanted in zip(ours, theirs, strict=True):
        assert_same(mine, wanted.numpy())
    COMPARED.add(name)


@pytest.mark.parametrize("shape", [(4, 5), (3, 4, 5), (1, 1), (2, 3, 0)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_conversions(ops, rng, shape, dtype):
    indices, values, sizes = entries(ops, matrix(ops, sparse(rng, shape, dtype)), dtype)
    held = ops.SparseTensorToCSRSparseMatrix(indices=indices, values=values, dense_shape=sizes)
    kind = tf.as_dtype(dtype)
    ops.CSRSparseMatrixToDense(sparse_input=held, type=kind)
    ops.SparseMatrixNNZ(sparse_matrix=held)
    for index in np.int32([0, 1, 3, -1]):
        ops.CSRSparseMatrixComponents(csr_sparse_matrix=held, index=index, type=kind)
    entries(ops, ops.Conj(input=held), dtype)
    for conjugate in (False, True):
        entries(ops, ops.SparseMatrixTranspose(input=held, type=kind, conjugate=conjugate), dtype)


def test_refusals(ops, rng):
    held, values = matrix(ops, sparse(rng, (3, 4))), np.float32([1])
    for indices, shape in [([[0, 4]], [3, 4]), ([[3, 0]], [3, 4]), ([[0]], [3])]:
        refusal = ops.SparseTensorToCSRSparseMatrix(
            indices=np.int64(indices), values=values, dense_shape=np.int64(shape)
        )
        assert refusal is Code.INVALID_ARGUMENT
    assert entries(ops, held, "float64") is Code.INVALID_ARGUMENT
    assert ops.SparseMatrixMatMul(a=held, b=sample(rng, (3, 4))) is Code.INVALID_ARGUMENT
    assert ops.SparseMatrixSparseMatMul(a=held, b=held, type=tf.float32) is Code.INVALID_ARGUMENT
    assert ops.SparseMatrixOrderingAMD(input=held) is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_sums_and_scales(ops, rng, batch, dtype):
    x, y = (sparse(rng, (*batch, 4, 6), dtype) for _ in "xy")
    a, b, (alpha, beta) = matrix(ops, x), matrix(ops, y), sample(rng, (2,), dtype)
    total = tf.sparse.add(tf.sparse.from_dense(x * alpha), tf.sparse.from_dense(y * beta))
    assert_gives(ops, total, "SparseMatrixAdd", a=a, b=b, alpha=alpha, beta=beta)
    nothing = tf.sparse.add(tf.sparse.from_dense(x), tf.sparse.from_dense(-x))
    assert_gives(ops, nothing, "SparseMatrixAdd", a=a, b=a, alpha=alpha, beta=-alpha)
    assert_gives(ops, tf.sparse.from_dense(x + y), "AddN", inputs=[a, b])
    for scale in [alpha, *[sample(rng, (3, 1, 1), dtype)] * len(batch)]:
        assert_gives(ops, tf.sparse.from_dense(x * scale), "SparseMatrixMul", a=a, b=scale)
    zeros, sizes = tf.sparse.from_dense(x * 0), np.int64(x.shape)
    assert_gives(ops, zeros, "SparseMatrixZeros", dense_shape=sizes, type=zeros.dtype)
    assert_gives(ops, zeros, "ZerosLike", x=a)


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_products(ops, rng, batch, dtype):
    for left, right in itertools.product(
        [None, "transpose_a", "adjoint_a"], [None, "transpose_b", "adjoint_b"]
    ):
        a, b = sparse(rng, (*batch, 4, 5), dtype), sparse(rng, (*batch, 5, 3), dtype)
        a, b = matrix(ops, a.mT if left else a), b.mT if right else b
        flags = {name: True for name in (left, right) if name}
        for output in ({}, {"transpose_output": True}, {"conjugate_output": True}):
            ops.SparseMatrixMatMul(a=a, b=b, **flags, **output)
        held = ops.SparseMatrixSparseMatMul(a=a, b=matrix(ops, b), type=tf.as_dtype(dtype), **flags)
        entries(ops, held, dtype)


def test_a_sparse_product_broadcasts_and_goes_in_parts(ops, rng, monkeypatch):
    monkeypatch.setattr("csm.ops.csr.arithmetic._TERMS_AT_ONCE", 7)
    one, many = (matrix(ops, sparse(rng, (batch, 9, 9))) for batch in (1, 3))
    for a, b in [(one, many), (many, one), (one, matrix(ops, np.zeros((1, 9, 9), "f")))]:
        entries(ops, ops.SparseMatrixSparseMatMul(a=a, b=b, type=tf.float32))


@pytest.mark.parametrize("batch", BATCHES)
def test_softmax(ops, rng, batch):
    x, gradients = (sparse(rng, (*batch, 5, 6)) for _ in range(2))
    logits = tf.sparse.from_dense(x)
    with tf.GradientTape() as tape:
        tape.watch(logits.values)
        softmax = tf.sparse.softmax(logits)
    gradient = tape.gradient(softmax.values, logits.values, tf.gather_nd(gradients, logits.indices))
    assert_gives(ops, softmax, "SparseMatrixSoftmax", logits=matrix(ops, x), type=tf.float32)
    given = {"softmax": tf.sparse.to_dense(softmax).numpy(), "grad_softmax": gradients}
    given = {name: matrix(ops, dense) for name, dense in given.items()}
    expected = logits.with_values(gradient)
    assert_gives(ops, expected, "SparseMatrixSoftmaxGrad", **given, type=tf.float32)


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_cholesky(ops, rng, batch, dtype):
    lower = np.tril(sparse(rng, (*batch, 9, 9), dtype), -1)
    dense, kind = lower + lower.mT.conj() + 20 * np.eye(9, dtype=dtype), tf.as_dtype(dtype)
    order = rng.permuted(np.broadcast_to(np.arange(9, dtype=np.int32), (*batch, 9)), axis=-1)
    for each in (dense, np.tril(dense)):
        held = ops.SparseMatrixSparseCholesky(input=matrix(ops, each), permutation=order, type=kind)
        entries(ops, held, dtype)
    refusal = ops.SparseMatrixSparseCholesky(
        input=matrix(ops, -dense), permutation=order, type=kind
    )
    assert refusal is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("batch", BATCHES)
def test_the_ordering_keeps_the_factor_about_as_sparse(ops, batch):
    line = 2 * np.eye(9) - np.eye(9, k=1) - np.eye(9, k=-1)
    grid = np.kron(line, np.eye(9)) + np.kron(np.eye(9), line)
    held = matrix(ops, np.broadcast_to(grid, (*batch, 81, 81)))

    def fill(order):
        factor = ops.SparseMatrixSparseCholesky(input=held, permutation=order, type=tf.float64)
        return ops.SparseMatrixNNZ(sparse_matrix=factor).sum()

    def compare(ours, theirs):
        assert fill(ours) <= 1.05 * fill(theirs)

    ops.SparseMatrixOrderingAMD(input=held, compare=compare)
