"""The Cholesky factor of a CSR sparse matrix, and an ordering that keeps it sparse."""

import heapq
from collections.abc import Iterator

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.csr.matrix import DTYPES, SparseMatrix, joined, matrix_in, summed
from csm.ops.facts import scalar
from csm.ops.operands import sizes_of
from csm.ops.registry import op
from csm.ops.sparse.entries import INT64
from csm.ops.variants import unbox

# About what Python takes to keep a vertex of a graph, or one end of an edge.
_VERTEX, _EDGE = np.dtype("V400"), np.dtype("V64")


def _check_square(matrix: SparseMatrix) -> None:
    if matrix.height != matrix.width:
        raise invalid(f"the matrix must be square, not of shape {list(matrix.shape)}")


def _by_least_degree(matrix: SparseMatrix, context: Context) -> Iterator[int]:
    """Eliminate next the vertex with the fewest neighbours, who then all become neighbours."""
    context.reserve((matrix.height,), _VERTEX)
    neighbours = {vertex: set[int]() for vertex in range(matrix.height)}
    for row, column in matrix.coordinates[matrix.rows > matrix.columns].tolist():
        neighbours[row].add(column)
        neighbours[column].add(row)
    queue = sorted((len(others), vertex) for vertex, others in neighbours.items())
    edges = sum(degree for degree, _ in queue)
    while neighbours:
        degree, vertex = heapq.heappop(queue)
        if vertex not in neighbours or degree != len(neighbours[vertex]):
            continue
        if degree == len(neighbours) - 1:  # what is left is dense, in any order
            yield from neighbours
            return
        for other in (clique := neighbours.pop(vertex)):
            context.poll()
            edges -= len(own := neighbours[other])
            own |= clique
            own -= {vertex, other}
            heapq.heappush(queue, (len(own), other))
            edges += len(own)
        context.reserve((edges + len(queue),), _EDGE)
        yield vertex


@op("SparseMatrixOrderingAMD(input: variant) -> output: int32")
def ordering(tensor: Array, *, context: Context) -> Array:
    _check_square(matrices := unbox(tensor, SparseMatrix))
    context.reserve(matrices.shape[:-1], INT64)
    orders = np.empty((matrices.batch, matrices.height), np.int32)
    for index in range(len(orders) if orders.size else 0):
        context.poll()
        orders[index] = list(_by_least_degree(matrices.member(index), context))
    return orders.reshape(matrices.shape[:-1])


def _upper_triangle(matrix: SparseMatrix, permutation: Array) -> SparseMatrix:
    """That of the permuted matrix. Only the given one's lower triangle is read."""
    places = np.argsort(permutation)
    if not np.array_equal(permutation[places], np.arange(matrix.height)):
        raise invalid(f"permutation must hold each number in [0, {matrix.height}) once")
    is_read = matrix.rows >= matrix.columns
    rows, columns = places[matrix.coordinates[is_read]].T
    values = np.where(rows > columns, matrix.values[is_read].conj(), matrix.values[is_read])
    upper = SparseMatrix(matrix.shape, np.minimum(rows, columns), np.maximum(rows, columns), values)
    return summed(matrix.shape, [upper])


def _factor_rows(upper: SparseMatrix, context: Context) -> Iterator[SparseMatrix]:
    """The rows of U, where U* U is the matrix, by the multifrontal method.

    Eliminating a row leaves a dense update of the rows that it touches, for the first of them.
    """
    updates: dict[int, list[tuple[Array, Array]]] = {}
    bounds = upper.rows.searchsorted(np.arange(upper.height + 1))
    for row in range(upper.height):
        context.poll()
        own, owed = slice(bounds[row], bounds[row + 1]), updates.pop(row, [])
        columns = np.unique(np.concatenate([[row], upper.columns[own], *[x for x, _ in owed]]))
        context.reserve((len(columns),) * 2, upper.values.dtype)
        front = np.zeros((len(columns),) * 2, upper.values.dtype)
        front[0, columns.searchsorted(upper.columns[own])] = upper.values[own]
        for touched, update in owed:
            places = columns.searchsorted(touched)
            front[places[:, None], places] += update
        if (pivot := front[0, 0].real) <= 0:
            raise invalid("the matrix is not positive definite")
        values = front[0] / np.sqrt(pivot)
        values[0] = np.sqrt(pivot)
        if len(columns) > 1:
            update = front[1:, 1:] - np.outer(values[1:].conj(), values[1:])
            updates.setdefault(columns.item(1), []).append((columns[1:], update))
        yield SparseMatrix(upper.shape, np.full(len(columns), row), columns, values)


@op(
    "SparseMatrixSparseCholesky(input: variant, permutation: int32) -> output: variant",
    shape=scalar,
    dtypes={"type": DTYPES},
)
def cholesky(tensor: Array, permutation: Array, *, type: DType, context: Context) -> SparseMatrix:
    _check_square(matrices := matrix_in(tensor, type))
    sizes_of(permutation, "permutation", *matrices.shape[:-1])
    parts = [
        (index, row)
        for index, order in enumerate(np.atleast_2d(permutation) if permutation.size else ())
        for row in _factor_rows(_upper_triangle(matrices.member(index), order), context)
    ]
    return joined(matrices.shape, type.numpy, parts).conjugate().transposed()
