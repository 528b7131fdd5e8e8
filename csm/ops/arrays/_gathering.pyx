# distutils: extra_compile_args = -ftree-vectorize
# cython: cdivision=True
"""Shortcuts for ops that look rows up by index. A bad index is left for the kernel to report."""

cimport numpy as cnp
from cpython.ref cimport PyObject, Py_XINCREF
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from csm.native.kernels.rows cimport copy_row, prefetch
from csm.ops.integers cimport MAX_RANK, is_index_array
from csm.ops.layouts cimport contiguous, new_result, scalar_integer
from csm.ops.sharing cimport share

cdef enum:
    BLOCK = 128  # rows that are located, and start to load, before any is copied
    FILLED_AT_ONCE = 16384  # bytes, which are still in the cache when their hot elements are set

cnp.import_array()


cdef struct Indices:
    const char* data
    bint are_wide


cdef inline Indices _indices(cnp.ndarray array) noexcept:
    return Indices(array.data, cnp.PyArray_ITEMSIZE(array) == 8)


cdef inline uint64_t _index(Indices indices, Py_ssize_t place) noexcept nogil:
    """A negative one is then beyond any limit."""
    if indices.are_wide:
        return (<const int64_t*>indices.data)[place]
    return <int64_t>(<const int32_t*>indices.data)[place]


cdef struct Gathering:
    # From a table of [batches, outer, *limits, row], by indices of [batches, count, depth].
    const char* table
    Indices indices
    char* out
    const cnp.npy_intp* limits
    Py_ssize_t outer, count, depth, table_bytes, row_bytes


def gather(int batch_dims, context, cnp.ndarray table, cnp.ndarray indices, cnp.ndarray axis):
    cdef Py_ssize_t along = scalar_integer(axis)
    along += table.ndim if along < 0 else 0
    batch_dims += indices.ndim if batch_dims < 0 else 0
    if not (0 <= batch_dims <= along < table.ndim and batch_dims <= indices.ndim):
        return None
    if not cnp.PyArray_CompareLists(table.shape, indices.shape, batch_dims):
        return None
    return _gather(context, table, indices, indices.ndim, batch_dims, along, 1)


def take(context, cnp.ndarray table, cnp.ndarray indices):
    return _gather(context, table, indices, indices.ndim, 0, 0, 1) if table.ndim else None


def gather_nd(context, cnp.ndarray table, cnp.ndarray indices):
    if not (indices.ndim and 0 < indices.shape[indices.ndim - 1] <= table.ndim):
        return None
    return _gather(context, table, indices, indices.ndim - 1, 0, 0, indices.shape[indices.ndim - 1])


cdef _gather(
    context, cnp.ndarray table, cnp.ndarray indices, int rank, int batch_dims, int axis, int depth
):
    """The first `rank` axes of the indices, but for the batch's, replace `depth` of the table's."""
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int own = rank - batch_dims, rest = table.ndim - axis - depth
    cdef int kind = cnp.PyArray_TYPE(table)
    if not (cnp.PyArray_SIZE(table) and is_index_array(indices)) or axis + own + rest > MAX_RANK:
        return None
    if not cnp.PyArray_ISCARRAY_RO(table) and cnp.PyArray_SIZE(table) > cnp.PyArray_SIZE(indices):
        return None  # to copy it might cost far more than the gather
    memcpy(sizes, table.shape, axis * sizeof(cnp.npy_intp))
    memcpy(sizes + axis, indices.shape + batch_dims, own * sizeof(cnp.npy_intp))
    memcpy(sizes + axis + own, table.shape + axis + depth, rest * sizeof(cnp.npy_intp))
    cdef cnp.ndarray out = new_result(context, axis + own + rest, sizes, kind)
    table, indices = contiguous(table), contiguous(indices)
    cdef Gathering job
    job.table, job.indices, job.out = table.data, _indices(indices), out.data
    job.limits, job.depth = table.shape + axis, depth
    job.outer = cnp.PyArray_MultiplyList(sizes + batch_dims, axis - batch_dims)
    job.count = cnp.PyArray_MultiplyList(sizes + axis, own)
    job.row_bytes = cnp.PyArray_MultiplyList(sizes + axis + own, rest) * cnp.PyArray_ITEMSIZE(table)
    job.table_bytes = cnp.PyArray_MultiplyList(table.shape + axis, depth) * job.row_bytes
    cdef Py_ssize_t place, rows = cnp.PyArray_MultiplyList(sizes, axis + own)
    if kind != cnp.NPY_OBJECT:
        cycles = rows * (8 + job.row_bytes / 8.0)
        return out if share(context, _copy_rows, &job, rows, cycles) else None
    cdef bint succeeded = _copy_rows(&job, 0, rows, NULL)  # with the GIL, for these are references
    for place in range(cnp.PyArray_SIZE(out)):
        Py_XINCREF((<PyObject**>out.data)[place])
    return out if succeeded else None


cdef bint _copy_rows(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef Gathering job = (<const Gathering*>opaque)[0]
    cdef const char* sources[BLOCK]
    cdef Py_ssize_t size = job.row_bytes, table, position, place, count, axis, i
    cdef uint64_t index, row
    while first < end:
        table, position = first // job.count, first % job.count
        count = min(<Py_ssize_t>BLOCK, end - first, job.count - position)
        place = (table // job.outer * job.count + position) * job.depth
        for i in range(count):
            row = 0
            for axis in range(job.depth):
                index = _index(job.indices, place + axis)
                if index >= <uint64_t>job.limits[axis]:
                    return False
                row = row * job.limits[axis] + index
            place += job.depth
            sources[i] = job.table + table * job.table_bytes + row * size
            prefetch(sources[i])
        for i in range(count):
            copy_row(job.out + (first + i) * size, sources[i], size)
        first += count
    return True


cdef struct Marking:
    # A result of [outer, depth, inner], by indices of [outer, inner].
    Indices indices
    char* out
    const char* on
    const char* off
    Py_ssize_t depth, inner, size
    bint is_off_zero


def one_hot(
    int axis, context, cnp.ndarray indices, cnp.ndarray depth, cnp.ndarray on, cnp.ndarray off
):
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef Py_ssize_t classes = scalar_integer(depth), size = cnp.PyArray_ITEMSIZE(on), place
    cdef int rank = indices.ndim, kind = cnp.PyArray_TYPE(on)
    if on.ndim or off.ndim or kind != cnp.PyArray_TYPE(off) or kind == cnp.NPY_OBJECT:
        return None
    if not (classes > 0 and -1 <= axis <= rank < MAX_RANK and cnp.PyArray_SIZE(indices)):
        return None
    axis = rank if axis < 0 else axis
    for place in range(rank + 1):
        sizes[place] = classes if place == axis else indices.shape[place - (place > axis)]
    cdef cnp.ndarray out = new_result(context, rank + 1, sizes, kind)
    indices = contiguous(indices if is_index_array(indices) else indices.astype("i8"))
    cdef Py_ssize_t inner = cnp.PyArray_MultiplyList(indices.shape + axis, rank - axis)
    cdef Marking job
    job.indices, job.out, job.on, job.off = _indices(indices), out.data, on.data, off.data
    job.depth, job.inner, job.size, job.is_off_zero = classes, inner, size, True
    for place in range(size):
        job.is_off_zero &= off.data[place] == 0
    share(context, _mark, &job, cnp.PyArray_SIZE(indices) // inner, cnp.PyArray_NBYTES(out) / 8)
    return out


cdef bint _mark(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef Marking job = (<const Marking*>opaque)[0]
    cdef Py_ssize_t row_bytes = job.depth * job.inner * job.size, count, total, done, row, i
    cdef uint64_t index
    cdef char* block
    while first < end:
        count = min(max(FILLED_AT_ONCE // row_bytes, 1), end - first)
        block, total, done = job.out + first * row_bytes, count * row_bytes, job.size
        if job.is_off_zero:
            memset(block, 0, total)
        else:
            memcpy(block, job.off, done)
            while done < total:
                memcpy(block + done, block, min(done, total - done))
                done *= 2
        for row in range(count):
            for i in range(job.inner):
                index = _index(job.indices, (first + row) * job.inner + i)
                if index < <uint64_t>job.depth:
                    index = (row * job.depth + index) * job.inner + i
                    copy_row(block + index * job.size, job.on, job.size)
        first += count
    return True
