"""CSR sparse matrices to and from tensors."""

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.csr.matrix import DTYPES, SparseMatrix, checked_shape, empty, matrix_in
from csm.ops.facts import scalar
from csm.ops.operands import check_indices, scalar_of, sizes_of
from csm.ops.registry import op
from csm.ops.sparse.entries import INT64, check_parts
from csm.ops.variants import unbox

_TYPE = {"type": DTYPES}


def _check_places(indices: Array, shape: tuple[int, ...]) -> None:
    sizes_of(indices, "indices", None, len(shape))
    for axis, size in enumerate(shape):
        check_indices(indices[:, axis], size, f"column {axis} of indices")


def _of_entries(indices: Array, values: Array, shape: tuple[int, ...]) -> SparseMatrix:
    rows = indices[:, -2] + (indices[:, 0] * shape[-2] if len(shape) == 3 else 0)
    if (np.diff(rows) < 0).any():
        raise invalid("indices must be in the order of their rows")
    return SparseMatrix(shape, rows, indices[:, -1].copy(), values)


@op(
    "SparseTensorToCSRSparseMatrix(indices: int64, values: T, dense_shape: int64)"
    " -> sparse_matrix: variant",
    shape=scalar,
    dtypes=DTYPES,
)
def from_sparse(indices: Array, values: Array, dense_shape: Array) -> SparseMatrix:
    check_parts(indices, values, dense_shape)
    _check_places(indices, shape := checked_shape(dense_shape.tolist()))
    return _of_entries(indices, values.copy(), shape)


@op(
    "DenseToCSRSparseMatrix(dense_input: T, indices: int64) -> sparse_output: variant",
    shape=scalar,
    dtypes=DTYPES,
)
def from_dense(dense: Array, indices: Array) -> SparseMatrix:
    _check_places(indices, shape := checked_shape(list(dense.shape)))
    return _of_entries(indices, dense[tuple(indices.T)], shape)


@op("SparseMatrixZeros(dense_shape: int64) -> sparse_matrix: variant", shape=scalar, dtypes=_TYPE)
def zeros(dense_shape: Array, *, type: DType) -> SparseMatrix:
    sizes_of(dense_shape, "dense_shape", None)
    return empty(checked_shape(dense_shape.tolist()), type.numpy)


@op("CSRSparseMatrixToDense(sparse_input: variant) -> dense_output: type", dtypes=_TYPE)
def to_dense(tensor: Array, *, type: DType, context: Context) -> Array:
    matrix = matrix_in(tensor, type)
    context.reserve(matrix.shape, type.numpy)
    dense = np.zeros((matrix.batch * matrix.height, matrix.width), type.numpy)
    dense[matrix.rows, matrix.columns] = matrix.values
    return dense.reshape(matrix.shape)


@op(
    "CSRSparseMatrixToSparseTensor(sparse_matrix: variant)"
    " -> indices: int64, values: type, dense_shape: int64",
    dtypes=_TYPE,
)
def to_sparse(tensor: Array, *, type: DType) -> tuple[Array, Array, Array]:
    matrix = matrix_in(tensor, type)
    indices = np.stack([*matrix.places, matrix.columns][-len(matrix.shape) :], 1)
    return indices, matrix.values, np.array(matrix.shape, INT64)


@op(
    "CSRSparseMatrixComponents(csr_sparse_matrix: variant, index: int32)"
    " -> row_ptrs: int32, col_inds: int32, values: type",
    dtypes=_TYPE,
)
def components(
    tensor: Array, index: Array, *, type: DType, context: Context
) -> tuple[Array, Array, Array]:
    matrices = matrix_in(tensor, type)
    check_indices(index, matrices.batch, "index")
    matrix = matrices.member(scalar_of(index, "index"))
    context.reserve((matrix.height + 1,), INT64)
    starts = matrix.rows.searchsorted(np.arange(matrix.height + 1))
    return starts.astype(np.int32), matrix.columns.astype(np.int32), matrix.values


@op("SparseMatrixNNZ(sparse_matrix: variant) -> nnz: int32")
def count_entries(tensor: Array, *, context: Context) -> Array:
    matrix = unbox(tensor, SparseMatrix)
    context.reserve((matrix.batch,), INT64)
    counts = np.bincount(matrix.places[0], minlength=matrix.batch)
    return counts.astype(np.int32).reshape(matrix.shape[:-2])
