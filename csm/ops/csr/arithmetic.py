"""Sums, products and softmax of CSR sparse matrices."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid, unimplemented
from csm.ops.context import Context
from csm.ops.csr.matrix import DTYPES, SparseMatrix, checked_shape, joined, matrix_in, summed
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.sparse.entries import INT64, group
from csm.ops.sparse.segments import sum_rows

_matrix_op = partial(op, shape=scalar, dtypes={"type": DTYPES})
_softmax_op = partial(op, shape=scalar, dtypes={"type": (DType.float32, DType.float64)})
# A product of two sparse matrices sums about this many terms at a time.
_TERMS_AT_ONCE = 1 << 20


@_matrix_op("SparseMatrixTranspose(input: variant) -> output: variant")
def transpose(tensor: Array, *, conjugate: bool = False, type: DType) -> SparseMatrix:
    return _oriented(matrix_in(tensor, type), not conjugate, conjugate)


def _oriented(matrix: SparseMatrix, transposes: bool, adjoins: bool) -> SparseMatrix:
    _check_orientation(transposes, adjoins)
    matrix = matrix.conjugate() if adjoins else matrix
    return matrix.transposed() if transposes or adjoins else matrix


def _check_orientation(transposes: bool, adjoins: bool) -> None:
    if transposes and adjoins:
        raise invalid("an operand can be transposed or adjoint, but not both")


@_matrix_op(
    "SparseMatrixAdd(a: variant, b: variant, alpha: T, beta: T) -> c: variant", dtypes=DTYPES
)
def add(a: Array, b: Array, alpha: Array, beta: Array, *, T: DType) -> SparseMatrix:
    scalar_of(alpha, "alpha")
    scalar_of(beta, "beta")
    first, second = matrix_in(a, T), matrix_in(b, T)
    return first.with_values(first.values * alpha) + second.with_values(second.values * beta)


@_matrix_op("SparseMatrixMul(a: variant, b: T) -> output: variant", dtypes=DTYPES)
def scale(a: Array, b: Array, *, T: DType) -> SparseMatrix:
    matrix = matrix_in(a, T)
    if b.ndim and (b.shape != (matrix.batch, 1, 1) or len(matrix.shape) != 3):
        problem = "b must be a scalar, or one for each matrix of a batch"
        raise unimplemented(f"{problem}, not of shape {list(b.shape)}")
    return matrix.with_values(matrix.values * (b[matrix.places[0], 0, 0] if b.ndim else b))


def _product_shape(a: tuple[int, ...], b: tuple[int, ...], broadcasts: bool) -> tuple[int, ...]:
    batches = {a[:-2], b[:-2]}
    if len(batches) > 1 and broadcasts:
        batches.discard((1,))
    if len(a) != len(b) or a[-1] != b[-2] or len(batches) > 1:
        raise invalid(f"cannot multiply shape {list(a)} by shape {list(b)}")
    return checked_shape([*batches.pop(), a[-2], b[-1]])


@op("SparseMatrixMatMul(a: variant, b: T) -> output: T", dtypes=DTYPES)
def times_dense(
    a: Array,
    b: Array,
    *,
    T: DType,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    transpose_output: bool = False,
    conjugate_output: bool = False,
    context: Context,
) -> Array:
    matrix = _oriented(matrix_in(a, T), transpose_a, adjoint_a)
    _check_orientation(transpose_b, adjoint_b)
    b = b.mT if transpose_b else b.mT.conj() if adjoint_b else b
    context.reserve(shape := _product_shape(matrix.shape, b.shape, False), b.dtype)
    sources = matrix.places[0] * matrix.width + matrix.columns
    rows = np.ascontiguousarray(b).reshape(matrix.batch * matrix.width, shape[-1])
    count = matrix.batch * matrix.height
    product = sum_rows(rows, sources, matrix.rows, count, matrix.values).reshape(shape)
    product = product.conj() if conjugate_output else product
    return product.mT if transpose_output else product


def _product(a: SparseMatrix, b: SparseMatrix, context: Context) -> Iterator[SparseMatrix]:
    """The product of two single matrices, some whole rows at a time."""
    starts = b.rows.searchsorted(a.columns)
    counts = b.rows.searchsorted(a.columns, "right") - starts
    before, first = np.append(0, counts.cumsum()), 0
    while first < len(a.rows):
        context.poll()
        last = min(before.searchsorted(before[first] + _TERMS_AT_ONCE), len(a.rows)) - 1
        end = a.rows.searchsorted(a.rows[last], "right")
        context.reserve((before[end] - before[first],), INT64)
        lefts = np.repeat(np.arange(first, end), counts[first:end])
        rights = starts[lefts] + np.arange(before[first], before[end]) - before[lefts]
        shape, terms = (a.height, b.width), a.values[lefts] * b.values[rights]
        yield summed(shape, [SparseMatrix(shape, a.rows[lefts], b.columns[rights], terms)])
        first = end


@_matrix_op("SparseMatrixSparseMatMul(a: variant, b: variant) -> c: variant")
def times_sparse(
    a: Array,
    b: Array,
    *,
    type: DType,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    context: Context,
) -> SparseMatrix:
    left = _oriented(matrix_in(a, type), transpose_a, adjoint_a)
    right = _oriented(matrix_in(b, type), transpose_b, adjoint_b)
    shape, parts = _product_shape(left.shape, right.shape, True), []
    for index in range(math.prod(shape[:-2])):
        context.poll()
        pair = left.member(index % left.batch), right.member(index % right.batch)
        parts += [(index, part) for part in _product(*pair, context)]
    return joined(shape, type.numpy, parts)


def _row_totals(matrix: SparseMatrix, combine: np.ufunc, values: Array) -> Array:
    """For each entry, the values of its row combined."""
    is_first = np.diff(matrix.rows, prepend=-1) > 0
    totals: Array = combine.reduceat(values, np.flatnonzero(is_first))[is_first.cumsum() - 1]
    return totals


@_softmax_op("SparseMatrixSoftmax(logits: variant) -> softmax: variant")
def softmax(logits: Array, *, type: DType) -> SparseMatrix:
    matrix = matrix_in(logits, type)
    powers = np.exp(matrix.values - _row_totals(matrix, np.maximum, matrix.values))
    return matrix.with_values(powers / _row_totals(matrix, np.add, powers))


@_softmax_op(
    "SparseMatrixSoftmaxGrad(softmax: variant, grad_softmax: variant) -> gradient: variant"
)
def softmax_gradient(outputs: Array, gradients: Array, *, type: DType) -> SparseMatrix:
    matrix, given = matrix_in(outputs, type), matrix_in(gradients, type)
    if matrix.shape != given.shape:
        raise invalid(f"the shapes {list(matrix.shape)} and {list(given.shape)} differ")
    places, numbers = group(np.concatenate([x.coordinates for x in (matrix, given)]))
    everywhere = np.zeros(len(places), type.numpy)
    everywhere[numbers[len(matrix.values) :]] = given.values
    own = everywhere[numbers[: len(matrix.values)]]
    return matrix.with_values(
        (own - _row_totals(matrix, np.add, own * matrix.values)) * matrix.values
    )
