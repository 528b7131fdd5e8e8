# cython: boundscheck=False, wraparound=False, cdivision=True
"""The Gaussian eliminations that NumPy's LAPACK does not offer, in place on stacks of matrices."""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t

ctypedef fused number:
    double
    double complex


cdef inline void _subtract(
    number* row, number factor, const number* other, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        row[i] = row[i] - factor * other[i]


cdef inline void _divide(number* row, number divisor, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        row[i] = row[i] / divisor


cdef inline void _swap(number* row, number* other, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        row[i], other[i] = other[i], row[i]


cdef _require(bint sizes_fit):
    if not sizes_fit:
        raise ValueError("the sizes of the matrices do not fit together")


def factor_lu(number[:, :, ::1] a):
    """Turn each square matrix into its L and U, and return the orders of their rows."""
    cdef Py_ssize_t size = a.shape[1], m, i, k, best
    _require(a.shape[2] == size)
    result = np.tile(np.arange(size, dtype=np.int64), (a.shape[0], 1))
    cdef int64_t[:, :] order = result
    with nogil:
        for m in range(a.shape[0]):
            for k in range(size):
                best = k
                for i in range(k + 1, size):
                    if abs(a[m, i, k]) > abs(a[m, best, k]):
                        best = i
                _swap(&a[m, k, 0], &a[m, best, 0], size)
                order[m, k], order[m, best] = order[m, best], order[m, k]
                for i in range(k + 1, size if a[m, k, k] != 0 else 0):
                    a[m, i, k] = a[m, i, k] / a[m, k, k]
                    _subtract(&a[m, i, k + 1], a[m, i, k], &a[m, k, k + 1], size - k - 1)
    return result


def solve_lower(const number[:, :, :] a, number[:, :, ::1] x):
    """Turn right-hand sides `x` into the solutions for the lower triangles of `a`."""
    cdef Py_ssize_t size = x.shape[1], width = x.shape[2], m, i, k
    _require(a.shape[0] == x.shape[0] and a.shape[1] == a.shape[2] == size)
    with nogil:
        for m in range(x.shape[0]):
            for i in range(size):
                for k in range(i):
                    _subtract(&x[m, i, 0], <number>a[m, i, k], &x[m, k, 0], width)
                _divide(&x[m, i, 0], <number>a[m, i, i], width)


def solve_lower_bands(const number[:, :, :] bands, number[:, :, ::1] x):
    """Like `solve_lower`, where `bands[m, k, i]` is in row i and column i - k."""
    cdef Py_ssize_t size = x.shape[1], width = x.shape[2], m, i, k
    _require(bands.shape[0] == x.shape[0] and bands.shape[1] > 0 and bands.shape[2] == size)
    with nogil:
        for m in range(x.shape[0]):
            for i in range(size):
                for k in range(1, min(i + 1, bands.shape[1])):
                    _subtract(&x[m, i, 0], <number>bands[m, k, i], &x[m, i - k, 0], width)
                _divide(&x[m, i, 0], <number>bands[m, 0, i], width)


def solve_tridiagonal(
    number[:, :, ::1] diagonals, number[:, :, ::1] x, bint pivoting, const double[:] zero_pivots
):
    """Like `solve_lower`, for the upper, main and lower `diagonals`, which it overwrites.

    A zero pivot is replaced by the matrix's item of `zero_pivots`. If that is zero too, the whole
    solution is NaN.
    """
    cdef Py_ssize_t size = x.shape[1], width = x.shape[2], m
    _require(diagonals.shape[0] == x.shape[0] == zero_pivots.shape[0])
    _require(diagonals.shape[1] == 3 and diagonals.shape[2] == size)
    with nogil:
        for m in range(x.shape[0] if size else 0):
            _eliminate_lower(&diagonals[m, 0, 0], &x[m, 0, 0], size, width, pivoting)
            _substitute_back(&diagonals[m, 0, 0], &x[m, 0, 0], size, width, zero_pivots[m])


cdef void _eliminate_lower(
    number* upper, number* x, Py_ssize_t size, Py_ssize_t width, bint pivoting
) noexcept nogil:
    """Leaves the second superdiagonal, which swapping rows fills, where the lower one was."""
    cdef number* main = upper + size
    cdef number* lower = main + size
    cdef number factor
    cdef Py_ssize_t i
    for i in range(size - 1):
        lower[i] = 0
        if pivoting and abs(lower[i + 1]) > abs(main[i]):
            main[i], lower[i + 1] = lower[i + 1], main[i]
            upper[i], main[i + 1] = main[i + 1], upper[i]
            lower[i], upper[i + 1] = upper[i + 1], 0
            _swap(x + i * width, x + (i + 1) * width, width)
        if main[i] != 0:
            factor = lower[i + 1] / main[i]
            main[i + 1] = main[i + 1] - factor * upper[i]
            upper[i + 1] = upper[i + 1] - factor * lower[i]
            _subtract(x + (i + 1) * width, factor, x + i * width, width)


cdef void _substitute_back(
    number* upper, number* x, Py_ssize_t size, Py_ssize_t width, double zero_pivot
) noexcept nogil:
    cdef number* main = upper + size
    cdef number* second_upper = main + size
    cdef Py_ssize_t i, k
    for i in range(size - 1, -1, -1):
        if main[i] == 0:
            main[i] = zero_pivot
        if main[i] == 0:
            for k in range(size * width):
                x[k] = NAN
            return
        if i + 1 < size:
            _subtract(x + i * width, upper[i], x + (i + 1) * width, width)
        if i + 2 < size:
            _subtract(x + i * width, second_upper[i], x + (i + 2) * width, width)
        _divide(x + i * width, main[i], width)
