# cython: cdivision=True
"""Binary searches, several at a time and with no branch, since none could be predicted."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

from csm.ops.layouts cimport contiguous_as, exact, real
from csm.ops.sharing cimport share

cdef enum:
    TOGETHER = 8

cnp.import_array()


cdef struct Job:
    int kind
    const void* rows
    const void* values
    void* positions
    Py_ssize_t length, values_per_row
    int steps
    bint after_equals, is_wide


def search_rows(bint after_equals, dtype, context, cnp.ndarray rows, cnp.ndarray values):
    """Where each value would be inserted in its sorted row."""
    if not (rows.ndim == values.ndim == 2 and rows.shape[0] == values.shape[0]):
        raise ValueError("each row of values needs a sorted row")
    cdef int kind = (<cnp.dtype>dtype.numpy).type_num
    positions = _search(context, exact(rows), exact(values), after_equals, kind != cnp.NPY_INT32)
    return contiguous_as(positions, kind)


def bucketize(tuple boundaries, context, cnp.ndarray x):
    cdef cnp.npy_intp index, count = len(boundaries)
    cdef cnp.ndarray edges = cnp.PyArray_EMPTY(1, &count, cnp.NPY_FLOAT32, False)
    cdef double edge, before = 0
    for index in range(count):
        edge = boundaries[index]
        if not edge >= (before if index else edge):
            return None
        (<float*>edges.data)[index] = before = edge
    cdef int kind = cnp.NPY_FLOAT64 if cnp.PyArray_TYPE(x) == cnp.NPY_FLOAT64 else cnp.NPY_FLOAT32
    return _search(context, contiguous_as(edges, kind), contiguous_as(x, kind), True, False)


cdef cnp.ndarray _search(
    context, cnp.ndarray rows, cnp.ndarray values, bint after_equals, bint is_wide
):
    """A single row serves values of any shape."""
    cdef Py_ssize_t count = cnp.PyArray_SIZE(values), length = rows.shape[rows.ndim - 1]
    cdef int kind = cnp.PyArray_TYPE(rows), steps = 0
    if kind != cnp.PyArray_TYPE(values):
        raise TypeError("the rows and the values differ in dtype")
    is_wide |= length > INT32_MAX
    cdef cnp.ndarray positions = cnp.PyArray_EMPTY(
        values.ndim, values.shape, cnp.NPY_INT64 if is_wide else cnp.NPY_INT32, False
    )
    while length >> steps:
        steps += 1
    cdef Py_ssize_t per_row = values.shape[1] if rows.ndim == 2 else count
    cdef Job job = Job(
        kind, rows.data, values.data, positions.data, length, per_row, steps, after_equals, is_wide
    )
    share(context, _work, &job, count, 2.0 * count * (steps + 1))
    return positions


cdef bint _work(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    if job.kind == cnp.NPY_FLOAT32:
        _search_runs(job, <const float*>job.values, first, end)
    elif job.kind == cnp.NPY_FLOAT64:
        _search_runs(job, <const double*>job.values, first, end)
    elif job.kind == cnp.NPY_INT32:
        _search_runs(job, <const int32_t*>job.values, first, end)
    elif job.kind == cnp.NPY_INT64:
        _search_runs(job, <const int64_t*>job.values, first, end)
    else:
        _search_runs(job, <const uint64_t*>job.values, first, end)
    return True


cdef void _search_runs(
    const Job* job, const real* values, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t low[TOGETHER]
    cdef Py_ssize_t row_end = first, count, i
    cdef const real* row = NULL
    cdef bint is_sorted = False
    while first < end:
        if first == row_end:
            row = <const real*>job.rows + first // job.values_per_row * job.length
            row_end = min((first // job.values_per_row + 1) * job.values_per_row, end)
            is_sorted = 0 < job.length <= 4 * (row_end - first) and _is_sorted(row, job.length)
        count = min(<Py_ssize_t>TOGETHER, row_end - first)
        if not is_sorted or count < TOGETHER:
            _bisect(job, row, values + first, count, low)
        elif job.after_equals:
            _halve(True, row, job.length, values + first, low)
        else:
            _halve(False, row, job.length, values + first, low)
        for i in range(count):
            if job.is_wide:
                (<int64_t*>job.positions)[first + i] = low[i]
            else:
                (<int32_t*>job.positions)[first + i] = low[i]
        first += count


cdef bint _is_sorted(const real* row, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, length):
        if not row[i - 1] <= row[i]:
            return False
    return True


cdef inline Py_ssize_t _passes(bint after_equals, real value, real probe) noexcept nogil:
    """All ones if the value goes after the probe, and else zero."""
    return -<Py_ssize_t>((not value < probe) if after_equals else probe < value)


cdef inline void _bisect(
    const Job* job, const real* row, const real* values, Py_ssize_t count, Py_ssize_t* low
) noexcept nogil:
    """It probes where TensorFlow does, and so agrees with it even on a row that is out of order."""
    cdef Py_ssize_t high[TOGETHER]
    cdef Py_ssize_t last = job.length - 1, middle, passes, i
    cdef bint after_equals = job.after_equals
    cdef int _
    for i in range(count):
        low[i], high[i] = 0, job.length
    for _ in range(job.steps):
        for i in range(count):
            # A search that has ended probes once more, and stays where it is.
            middle = min((low[i] + high[i]) >> 1, last)
            passes = _passes(after_equals, values[i], row[middle])
            low[i] += (middle + 1 - low[i]) & passes
            high[i] = middle + ((high[i] - middle) & passes)


cdef inline void _halve(
    bint after_equals, const real* row, Py_ssize_t length, const real* values, Py_ssize_t* low
) noexcept nogil:
    """All the searches have one length left, so each keeps only its start, in a register."""
    cdef Py_ssize_t starts[TOGETHER]
    cdef Py_ssize_t places = length + 1, half, i
    cdef const real* probes
    for i in range(TOGETHER):
        starts[i] = 0
    while places > 1:
        half = places >> 1
        places, probes = places - half, row + half - 1
        for i in range(TOGETHER):
            starts[i] += half & _passes(after_equals, values[i], probes[starts[i]])
    for i in range(TOGETHER):
        low[i] = starts[i]
