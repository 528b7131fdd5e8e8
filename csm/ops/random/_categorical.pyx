# distutils: extra_compile_args = -ftree-vectorize
# cython: cdivision=True
"""Drawing classes by their logits, from running totals of their weights in double precision."""

cimport numpy as cnp
from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from csm.native.core.isa cimport Map, find_map
from csm.ops.layouts cimport contiguous_as, exact
from csm.ops.sharing cimport share

cdef enum:
    BLOCK = 512  # weights that stay in the cache from one step to the next

cnp.import_array()
cdef Map _exponentials = find_map("exp_float64"), _largest = find_map("maximum_rows_float64")


cdef struct Job:
    const void* logits
    bint are_doubles
    const double* fractions
    int64_t* picks
    Py_ssize_t classes, samples


def pick_classes(context, cnp.ndarray logits, cnp.ndarray fractions):
    """For each fraction, the first class whose running total exceeds that much of its row's total.

    A logit that is not finite has no weight.
    """
    if not (logits.ndim == fractions.ndim == 2 and logits.shape[0] == fractions.shape[0]):
        raise ValueError("each row of logits needs a row of fractions")
    logits, fractions = exact(logits), contiguous_as(fractions, cnp.NPY_FLOAT64)
    cdef bint are_doubles = cnp.PyArray_TYPE(logits) != cnp.NPY_FLOAT32
    logits = contiguous_as(logits, cnp.NPY_FLOAT64) if are_doubles else logits
    cdef cnp.ndarray picks = cnp.PyArray_ZEROS(2, fractions.shape, cnp.NPY_INT64, False)
    cdef Job job = Job(
        logits.data, are_doubles, <double*>fractions.data, <int64_t*>picks.data, logits.shape[1],
        fractions.shape[1],
    )
    cdef double cycles = logits.shape[0] * (8.0 * job.classes + 100.0 * job.samples)
    if job.classes and job.samples:
        share(context, _pick, &job, logits.shape[0], cycles, job.classes * sizeof(double))
    return picks


cdef bint _pick(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    cdef double* totals = <double*>scratch
    cdef Py_ssize_t classes = job.classes, row, place, low, high, middle
    cdef double target
    for row in range(first, end):
        if job.are_doubles:
            _total_up(<const double*>job.logits + row * classes, totals, classes)
        else:
            _total_up(<const float*>job.logits + row * classes, totals, classes)
        for place in range(row * job.samples, (row + 1) * job.samples):
            low, high, target = 0, classes, job.fractions[place] * totals[classes - 1]
            while low < high:
                middle = (low + high) // 2
                if target < totals[middle]:
                    high = middle
                else:
                    low = middle + 1
            job.picks[place] = low
    return True


cdef void _total_up(const floating* logits, double* totals, Py_ssize_t classes) noexcept nogil:
    cdef double peak, logit, total = 0
    cdef const void* block = totals
    cdef Py_ssize_t start, end = 0, i
    for i in range(classes):
        logit = logits[i]
        totals[i] = logit if logit < INFINITY else -INFINITY
    _largest(&peak, &block, 1, classes)
    peak = max(peak, -DBL_MAX)
    while end < classes:
        start = end
        block, end = totals + start, min(start + BLOCK, classes)
        for i in range(start, end):
            totals[i] -= peak
        _exponentials(totals + start, &block, end - start, 1)
        for i in range(start, end):
            total += totals[i]
            totals[i] = total
