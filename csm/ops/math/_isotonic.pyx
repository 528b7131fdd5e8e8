# cython: boundscheck=False, wraparound=False, cdivision=True
"""Isotonic regression, by pooling adjacent violators."""

import numpy as np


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
