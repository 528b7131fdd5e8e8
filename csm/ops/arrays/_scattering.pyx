# distutils: extra_compile_args = -ftree-vectorize -fwrapv
# cython: cdivision=True
"""Folding rows into the rows of a table that their ids name.

Each thread owns a part of the table and reads all the ids, so a row's updates stay in their order.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t

from csm.native.kernels.rows cimport copy_row, prefetch
from csm.ops.folds cimport ADD, OTHER, REPLACE, Fold, fold_of, fold_run, folded, is_number, number
from csm.ops.layouts cimport contiguous, contiguous_as
from csm.ops.sharing cimport share

cdef enum:
    BLOCK = 512  # ids that are sifted at a time
    ROWS_AHEAD = 8
    # A narrower row costs less to fold than its id costs each thread to read.
    NARROWEST_SHARED = 8

cnp.import_array()


cdef struct Job:
    int kind
    Fold fold
    char* table
    const char* rows
    const char* ids
    const int64_t* sources
    bint has_wide_ids
    Py_ssize_t count, limit, parts, width, row_bytes, step


def fold_rows(
    ufunc, context, cnp.ndarray table, cnp.ndarray ids, cnp.ndarray rows, cnp.ndarray sources=None
):
    """`ufunc.at(table, ids, rows[sources])`, or an assignment if `ufunc` is None.

    It skips an id that is out of range. False, with nothing done, for what it has no loop for.
    """
    cdef Job job
    job.kind, job.fold = cnp.PyArray_TYPE(table), fold_of(ufunc)
    if job.fold == OTHER:
        return False
    if cnp.PyArray_ISOBJECT(table) or not (job.fold == REPLACE or is_number(job.kind)):
        return False
    if not (cnp.PyArray_ISCARRAY(table) and cnp.PyArray_EquivArrTypes(table, rows)):
        return False
    job.count = cnp.PyArray_SIZE(ids)
    if not (table.ndim == rows.ndim == 2 and table.shape[1] == rows.shape[1]):
        raise ValueError("the rows do not fit the table")
    if job.count != (rows.shape[0] if sources is None else cnp.PyArray_SIZE(sources)):
        raise ValueError("each row needs one id")
    if not (job.count and cnp.PyArray_SIZE(table)):
        return True
    job.sources = NULL
    if sources is not None:
        sources = contiguous_as(sources, cnp.NPY_INT64)
        if sources.view("u8").max() >= rows.shape[0]:
            return False
        job.sources = <const int64_t*>sources.data
    job.has_wide_ids = cnp.PyArray_TYPE(ids) != cnp.NPY_INT32
    ids = contiguous_as(ids, cnp.NPY_INT64 if job.has_wide_ids else cnp.NPY_INT32)
    job.limit, job.width = table.shape[0], table.shape[1]
    job.row_bytes = job.width * cnp.PyArray_ITEMSIZE(table)
    job.step = job.row_bytes if rows.strides[0] else 0
    rows = contiguous(rows if job.step else rows[:1])
    job.table, job.rows, job.ids = table.data, rows.data, ids.data
    job.parts = 1 if context is None else min(context.pool.threads, job.limit)
    job.parts = max(min(job.parts, 2 * job.width // NARROWEST_SHARED), 1)
    share(context, _work, &job, job.parts, job.count * (4.0 + job.row_bytes / 4))
    return True


cdef bint _work(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef Job job = (<const Job*>opaque)[0]
    cdef int64_t targets[BLOCK]
    cdef int64_t sources[BLOCK]
    cdef int64_t lowest = job.limit * first // job.parts, target
    cdef uint64_t span = job.limit * end // job.parts - lowest
    cdef Py_ssize_t start = 0, kept, i
    if job.width == 1 and job.fold == ADD and not job.sources:
        if job.kind == cnp.NPY_FLOAT32:
            return _add_elements(&job, <float*>job.table)
        if job.kind == cnp.NPY_INT32:
            return _add_elements(&job, <int32_t*>job.table)
        if job.kind == cnp.NPY_INT64:
            return _add_elements(&job, <int64_t*>job.table)
    while start < job.count:
        kept = 0
        for i in range(start, min(start + BLOCK, job.count)):
            target = _id(&job, i)
            targets[kept], sources[kept] = target, job.sources[i] if job.sources else i
            kept += <uint64_t>(target - lowest) < span
        start += BLOCK
        if job.fold == REPLACE:
            for i in range(kept):
                copy_row(
                    job.table + targets[i] * job.row_bytes, job.rows + sources[i] * job.step,
                    job.row_bytes,
                )
        elif job.kind == cnp.NPY_FLOAT32:
            _fold(&job, <float*>job.table, targets, sources, kept)
        elif job.kind == cnp.NPY_FLOAT64:
            _fold(&job, <double*>job.table, targets, sources, kept)
        elif job.kind == cnp.NPY_INT32:
            _fold(&job, <int32_t*>job.table, targets, sources, kept)
        else:
            _fold(&job, <int64_t*>job.table, targets, sources, kept)
    return True


cdef inline int64_t _id(const Job* job, Py_ssize_t place) noexcept nogil:
    if job.has_wide_ids:
        return (<const int64_t*>job.ids)[place]
    return (<const int32_t*>job.ids)[place]


cdef bint _add_elements(const Job* given, number* table) noexcept nogil:
    """As in counting, where sifting would cost as much as the sums. The table is one part."""
    cdef Job job = given[0]
    cdef Py_ssize_t step = job.step // sizeof(number), i
    cdef uint64_t target
    for i in range(job.count):
        target = _id(&job, i)
        if target < <uint64_t>job.limit:
            table[target] += (<const number*>job.rows)[i * step]
    return True


cdef void _fold(
    const Job* job, number* table, const int64_t* targets, const int64_t* sources, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t width = job.width, step = job.step // sizeof(number), line, i
    cdef Py_ssize_t fetched = min(job.row_bytes, 256)
    cdef const number* rows = <const number*>job.rows
    cdef Fold fold = job.fold
    cdef number* total
    if width == 1:
        for i in range(count):
            total = table + targets[i]
            total[0] = folded(fold, total[0], rows[sources[i] * step])
        return
    for i in range(count):
        if i + ROWS_AHEAD < count:
            for line in range(0, fetched, 64):
                prefetch(<char*>(table + targets[i + ROWS_AHEAD] * width) + line)
                prefetch(<char*>(rows + sources[i + ROWS_AHEAD] * step) + line)
        total = table + targets[i] * width
        fold_run(fold, total, total, rows + sources[i] * step, width)


def flat_rows(cnp.ndarray coordinates, tuple shape):
    """`np.ravel_multi_index` for each row of a matrix, or None if any lies outside the shape."""
    cdef cnp.npy_intp limits[64]
    cdef Py_ssize_t row, axis, depth = len(shape)
    if not (coordinates.ndim == 2 and coordinates.shape[1] == depth <= 64):
        raise ValueError("the coordinates do not fit the shape")
    for axis in range(depth):
        limits[axis] = shape[axis]
    cdef cnp.ndarray wide = contiguous_as(coordinates, cnp.NPY_INT64)
    cdef cnp.ndarray rows = cnp.PyArray_EMPTY(1, coordinates.shape, cnp.NPY_INT64, False)
    cdef const int64_t* at = <const int64_t*>wide.data
    cdef int64_t* flat = <int64_t*>rows.data
    cdef int64_t place
    for row in range(coordinates.shape[0]):
        place = 0
        for axis in range(depth):
            if <uint64_t>at[axis] >= <uint64_t>limits[axis]:
                return None
            place = place * limits[axis] + at[axis]
        flat[row] = place
        at += depth
    return rows
