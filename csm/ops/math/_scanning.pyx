# distutils: extra_compile_args = -ftree-vectorize -fwrapv
# cython: cdivision=True
"""Running totals along any axis. Terms are taken in order, so each total is exactly NumPy's."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from csm.native.core.kernel cimport divide_up
from csm.ops.folds cimport ADD, MULTIPLY, OTHER, Fold, fold_of, fold_run, folded, number
from csm.ops.layouts cimport Axis, axis_of, contiguous_as, exact, scalar_integer
from csm.ops.sharing cimport share

cnp.import_array()

cdef enum:
    BAND = 256  # columns that go down the axis together


cdef struct Job:
    int kind
    const void* terms
    void* totals
    Axis axis
    Fold fold
    bint exclusive, reverse


def scan(ufunc, bint exclusive, bint reverse, context, cnp.ndarray x, cnp.ndarray axis):
    """`ufunc.accumulate`. Only a sum or a product can be `exclusive`."""
    cdef Axis along = axis_of(x, scalar_integer(axis))
    cdef cnp.ndarray terms = exact(x)
    cdef int kind = cnp.PyArray_TYPE(terms)
    cdef Fold fold = fold_of(ufunc)
    if fold == OTHER or kind == cnp.NPY_UINT64 or not cnp.PyArray_SIZE(x):
        return None
    cdef cnp.ndarray totals = cnp.PyArray_EMPTY(x.ndim, x.shape, kind, False)
    cdef Job job
    job.kind, job.terms, job.totals, job.axis = kind, terms.data, totals.data, along
    job.fold, job.exclusive, job.reverse = fold, exclusive, reverse
    share(context, _work, &job, along.outer * divide_up(along.inner, BAND), 2.0 * x.size)
    return contiguous_as(totals, cnp.PyArray_TYPE(x))


cdef bint _work(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    if job.kind == cnp.NPY_FLOAT32:
        _scan_bands(job, <float*>job.totals, first, end)
    elif job.kind == cnp.NPY_FLOAT64:
        _scan_bands(job, <double*>job.totals, first, end)
    elif job.kind == cnp.NPY_INT32:
        _scan_bands(job, <int32_t*>job.totals, first, end)
    else:
        _scan_bands(job, <int64_t*>job.totals, first, end)
    return True


cdef void _scan_bands(
    const Job* job, number* totals, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t inner = job.axis.inner, bands = divide_up(inner, BAND), piece, column, start, i
    cdef Py_ssize_t step = -inner if job.reverse else inner, count = job.axis.length - job.exclusive
    cdef Py_ssize_t width, taken
    cdef const number* terms
    cdef number* out
    piece = first
    while piece < end:
        # Neighbouring bands are joined, since memory is read fastest in long runs.
        column, taken = piece % bands * BAND, min(end - piece, bands - piece % bands)
        width = min(taken * BAND, inner - column)
        start = (piece // bands * job.axis.length + job.reverse * (job.axis.length - 1)) * inner
        terms, out = <const number*>job.terms + start + column, totals + start + column
        piece += taken
        if job.exclusive:
            for i in range(width):
                out[i] = job.fold == MULTIPLY
            out += step
        if count and width < 4:
            for i in range(width):
                if job.fold == ADD:
                    _scan_line(ADD, out + i, terms + i, step, count)
                else:
                    _scan_line(job.fold, out + i, terms + i, step, count)
        elif count:
            for i in range(width):
                out[i] = terms[i]
            for i in range(1, count):
                fold_run(job.fold, out + i * step, out + (i - 1) * step, terms + i * step, width)


cdef inline void _scan_line(
    Fold fold, number* out, const number* terms, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    cdef number total = terms[0]
    cdef Py_ssize_t i
    out[0] = total
    for i in range(1, count):
        total = folded(fold, total, terms[i * step])
        out[i * step] = total
