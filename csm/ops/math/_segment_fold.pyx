# cython: boundscheck=False, wraparound=False
"""Folding the rows of a matrix into the segments that they belong to."""

from libc.stdint cimport int64_t

ctypedef fused floating:
    float
    double

cdef enum Fold:
    ADD
    MULTIPLY
    MAXIMUM
    MINIMUM

cdef dict FOLDS = {"add": ADD, "multiply": MULTIPLY, "maximum": MAXIMUM, "minimum": MINIMUM}


cdef inline void _fold(
    Fold fold, floating* total, const floating* row, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i
    if fold == ADD:
        for i in range(width):
            total[i] += row[i]
    elif fold == MULTIPLY:
        for i in range(width):
            total[i] *= row[i]
    elif fold == MAXIMUM:
        for i in range(width):
            total[i] = row[i] if row[i] > total[i] or row[i] != row[i] else total[i]
    else:
        for i in range(width):
            total[i] = row[i] if row[i] < total[i] or row[i] != row[i] else total[i]


def fold_rows(
    str ufunc_name, floating[:, ::1] totals, const int64_t[::1] ids, const floating[:, ::1] rows
):
    """NumPy's `ufunc.at(totals, ids, rows)`, a whole row at a time."""
    cdef Fold fold = FOLDS[ufunc_name]
    cdef Py_ssize_t r
    cdef int64_t segment
    if rows.shape[0] != ids.shape[0] or rows.shape[1] != totals.shape[1]:
        raise ValueError("the rows, their segment ids and the totals do not fit together")
    with nogil:
        for r in range(rows.shape[0]):
            segment = ids[r]
            if not 0 <= segment < totals.shape[0]:
                raise IndexError("a segment id is out of range")
            _fold(fold, &totals[segment, 0], &rows[r, 0], rows.shape[1])
