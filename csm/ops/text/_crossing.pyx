# cython: boundscheck=False, wraparound=False
"""The loops of feature crosses: in each row, the product of the columns, the last fastest."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from csm.native.hashes.farmhash cimport cat64
from csm.ops.text.spans cimport (
    Span, as_int64, as_strings, int64s, joined_spans, new_vector, put, span_at, span_of,
)

from csm.errors import invalid
from csm.ops.operands import require_rank
from csm.ops.text._hashes import farm_hashes
from csm.ops.text._numbers import format_integers
from csm.ops.text._tokens import sparse_layout
from csm.ops.text.rows import row_splits_for

cnp.import_array()


@cython.final
cdef class Column:
    """One input of a cross: strings or integers, in rows."""

    cdef readonly cnp.ndarray values
    cdef cnp.ndarray splits

    def with_values(self, cnp.ndarray values not None):
        if cnp.PyArray_SIZE(values) != cnp.PyArray_SIZE(self.values):
            raise ValueError("each value needs one in its place")
        return _new_column(values, self.splits)


cdef Column _new_column(cnp.ndarray values, cnp.ndarray splits):
    cdef Column column = Column.__new__(Column)
    column.values = as_strings(values) if cnp.PyArray_ISOBJECT(values) else as_int64(values)
    column.splits = splits
    return column


def ragged_column(cnp.ndarray values not None, row_splits):
    require_rank(values, "ragged values", 1)
    return _new_column(values, row_splits_for(values, row_splits))


cpdef Column dense_column(cnp.ndarray matrix):
    if matrix.ndim != 2:
        require_rank(matrix, "a dense input", 2)
    cdef cnp.ndarray splits = new_vector(matrix.shape[0] + 1, cnp.NPY_INT64)
    cdef Py_ssize_t row
    for row in range(matrix.shape[0] + 1):
        int64s(splits)[row] = row * matrix.shape[1]
    return _new_column(matrix, splits)


cpdef Column sparse_column(indices, cnp.ndarray values, shape, context):
    cdef cnp.ndarray pairs = as_int64(indices), sizes = as_int64(shape)
    if not (
        values.ndim == sizes.ndim == 1 and pairs.ndim == 2
        and pairs.shape[0] == values.shape[0] and pairs.shape[1] == sizes.shape[0] == 2
    ):
        raise invalid("a sparse input must be a matrix, with a pair of indices for each value")
    cdef int64_t row, entry = 0, rows = int64s(sizes)[0]
    if rows < 0:
        raise invalid(f"a sparse input has {rows} rows")
    if rows > values.shape[0]:
        context.reserve((rows,), pairs.dtype)
    cdef cnp.ndarray splits = new_vector(rows + 1, cnp.NPY_INT64)
    for row in range(rows):
        int64s(splits)[row] = entry
        while entry < values.shape[0] and int64s(pairs)[2 * entry] == row:
            entry += 1
    if entry < values.shape[0]:
        raise invalid(f"the rows of a sparse input must be in order, and lie in [0, {rows})")
    int64s(splits)[rows] = entry
    return _new_column(values, splits)


cpdef tuple hashed(list columns, seed, int64_t buckets, context):
    """The crosses' hashes and row splits.

    A string stands for its fingerprint, and an integer for itself. Hashes are taken modulo
    `buckets`, or modulo the largest int64 if that is not positive.
    """
    cdef Column column
    cdef _Walk walk = _Walk([
        _new_column(farm_hashes(column.values), column.splits)
        if cnp.PyArray_ISOBJECT(column.values) else column
        for column in columns
    ], context)
    cdef cnp.ndarray hashes = new_vector(walk.total, cnp.NPY_INT64)
    cdef uint64_t state, code, modulus = buckets if buckets > 0 else INT64_MAX
    cdef uint64_t start = 0 if seed is None else <int64_t>seed
    cdef Py_ssize_t cross, place
    for cross in range(walk.total):
        walk.move_to(cross)
        state = start
        for place in range(len(columns)):
            code = int64s(walk.values_of(place))[walk.picks[place]]
            state = cat64(state, code) if place or seed is not None else code
        int64s(hashes)[cross] = state % modulus
    return hashes, walk.splits


def hash_sparsely(Py_ssize_t count, seed, int64_t buckets, context, *inputs):
    """The shortcut for SparseCross, of `count` sparse inputs and then dense ones."""
    cdef Py_ssize_t n
    cdef list columns = [
        sparse_column(inputs[n], inputs[count + n], inputs[2 * count + n], context)
        for n in range(count if 3 * count <= len(inputs) else 0)
    ]
    columns += [dense_column(inputs[n]) for n in range(3 * count, len(inputs))]
    hashes, splits = hashed(columns, seed, buckets, context)
    indices, shape = sparse_layout(splits)
    return [indices, hashes, shape]


def joined(list columns not None, bytes separator not None, context):
    """The crosses, spelled out, and their row splits."""
    cdef Column column
    cdef _Walk walk = _Walk([
        column if cnp.PyArray_ISOBJECT(column.values)
        else _new_column(format_integers(column.values), column.splits)
        for column in columns
    ], context)
    cdef cnp.ndarray strings = new_vector(walk.total, cnp.NPY_OBJECT)
    cdef cnp.ndarray storage = new_vector(len(columns) * sizeof(Span), cnp.NPY_UINT8)
    cdef Span* pieces = <Span*>storage.data
    cdef Py_ssize_t cross, place
    for cross in range(walk.total):
        walk.move_to(cross)
        for place in range(len(columns)):
            pieces[place] = span_at(walk.values_of(place), walk.picks[place])
        put(strings, cross, joined_spans(pieces, len(columns), span_of(separator)))
    return strings, walk.splits


@cython.final
cdef class _Walk:
    """Goes through the crosses in order. `picks` has the index of each column's value."""

    cdef list columns
    cdef cnp.ndarray splits, storage
    cdef int64_t* picks
    cdef Py_ssize_t row, total

    def __cinit__(self, list columns, context):
        cdef Column column
        cdef double count, total = 0  # so that an absurd product is refused, not wrapped around
        if not columns:
            raise invalid("there is nothing to cross")
        cdef Py_ssize_t row, rows = (<Column>columns[0]).splits.shape[0] - 1
        for column in columns:
            if column.splits.shape[0] != rows + 1:
                sizes = {(<Column>each).splits.shape[0] - 1 for each in columns}
                raise invalid(f"the inputs differ in batch size: {sorted(sizes)}")
        self.columns, self.row, self.splits = columns, -1, new_vector(rows + 1, cnp.NPY_INT64)
        int64s(self.splits)[0] = 0
        for row in range(rows):
            count = 1
            for column in columns:
                count *= int64s(column.splits)[row + 1] - int64s(column.splits)[row]
                count = min(count, 2.0 ** 62)
            total = min(total + count, 2.0 ** 62)
            int64s(self.splits)[row + 1] = <int64_t>total
        self.total = <Py_ssize_t>total
        if self.total > rows:
            context.reserve((self.total, len(columns)), self.splits.dtype)
        self.storage = new_vector(len(columns), cnp.NPY_INT64)
        self.picks = int64s(self.storage)

    cdef inline cnp.ndarray values_of(self, Py_ssize_t place):
        return (<Column>self.columns[place]).values

    cdef inline int64_t* bounds_of(self, Py_ssize_t place) noexcept:
        return int64s((<Column>self.columns[place]).splits) + self.row

    cdef inline void move_to(self, Py_ssize_t cross) noexcept:
        """`cross` is the one after the last."""
        cdef Py_ssize_t place
        if cross < int64s(self.splits)[self.row + 1]:
            for place in reversed(range(len(self.columns))):
                self.picks[place] += 1
                if self.picks[place] < self.bounds_of(place)[1]:
                    return
                self.picks[place] = self.bounds_of(place)[0]
        while int64s(self.splits)[self.row + 1] <= cross:
            self.row += 1
        for place in range(len(self.columns)):
            self.picks[place] = self.bounds_of(place)[0]
