# cython: boundscheck=False, wraparound=False, cdivision=True
"""Selecting from, searching in and ordering the rows of a matrix."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t

ctypedef fused real:
    float
    double
    int64_t
    uint64_t


cdef inline bint _outranks(const real* row, int64_t a, int64_t b) noexcept nogil:
    """The larger value wins, NaN above all, and then the earlier position."""
    if row[a] < row[b]:
        return False
    if row[a] > row[b]:
        return True
    if (row[a] != row[a]) != (row[b] != row[b]):
        return row[a] != row[a]
    return a < b


cdef void _sift_down(
    const real* row, int64_t* heap, Py_ssize_t size, Py_ssize_t parent
) noexcept nogil:
    """Restore a heap of positions that has the weakest on top."""
    cdef Py_ssize_t child = 2 * parent + 1
    while child < size:
        if child + 1 < size and _outranks(row, heap[child], heap[child + 1]):
            child += 1
        if _outranks(row, heap[child], heap[parent]):
            return
        heap[parent], heap[child] = heap[child], heap[parent]
        parent, child = child, 2 * child + 1


def top_positions(const real[:, ::1] rows, Py_ssize_t k):
    """Where the `k` largest items of each row are, the largest first."""
    if not 0 <= k <= rows.shape[1]:
        raise ValueError(f"cannot take the top {k} of {rows.shape[1]} items")
    result = np.empty((rows.shape[0], k), np.int64)
    cdef int64_t[:, ::1] positions = result
    cdef const real* row
    cdef int64_t* heap
    cdef Py_ssize_t r, i
    with nogil:
        for r in range(rows.shape[0] if k else 0):
            row, heap = &rows[r, 0], &positions[r, 0]
            for i in range(k - 1, -1, -1):
                heap[i] = i
                _sift_down(row, heap, k, i)
            for i in range(k, rows.shape[1]):
                if _outranks(row, i, heap[0]):
                    heap[0] = i
                    _sift_down(row, heap, k, 0)
            for i in range(k - 1, 0, -1):
                heap[0], heap[i] = heap[i], heap[0]
                _sift_down(row, heap, i, 0)
    return result


def search_rows(const real[:, ::1] rows, const real[:, ::1] values, bint after_equals):
    """Where each value would be inserted in its sorted row."""
    if rows.shape[0] != values.shape[0]:
        raise ValueError(f"{rows.shape[0]} sorted rows cannot serve {values.shape[0]} of values")
    result = np.empty((values.shape[0], values.shape[1]), np.int64)
    cdef int64_t[:, ::1] positions = result
    cdef Py_ssize_t r, i, low, high, middle
    cdef real value
    with nogil:
        for r in range(values.shape[0] if values.shape[1] else 0):
            for i in range(values.shape[1]):
                low, high, value = 0, rows.shape[1], values[r, i]
                while low < high:
                    middle = (low + high) // 2
                    if (not value < rows[r, middle]) if after_equals else rows[r, middle] < value:
                        low = middle + 1
                    else:
                        high = middle
                positions[r, i] = low
    return result


def fit_decreasing(const double[:, ::1] rows):
    """The nearest non-increasing rows, and the number of the level run that each item is in."""
    cdef Py_ssize_t length = rows.shape[1], r, i, run, runs
    result = np.empty((rows.shape[0], length)), np.empty((rows.shape[0], length), np.int32)
    cdef double[:, ::1] fitted = result[0]
    cdef int[:, ::1] run_numbers = result[1]
    cdef double[::1] sums = np.empty(length)
    cdef Py_ssize_t[::1] counts = np.empty(length, np.intp)
    with nogil:
        for r in range(rows.shape[0] if length else 0):
            runs = 0
            for i in range(length):
                run = runs
                sums[run], counts[run] = rows[r, i], 1
                while run and sums[run] / counts[run] > sums[run - 1] / counts[run - 1]:
                    sums[run - 1] += sums[run]
                    counts[run - 1] += counts[run]
                    run -= 1
                runs = run + 1
            i = 0
            for run in range(runs):
                for _ in range(counts[run]):
                    fitted[r, i], run_numbers[r, i] = sums[run] / counts[run], run
                    i += 1
    return result
