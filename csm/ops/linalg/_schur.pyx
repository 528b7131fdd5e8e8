# cython: boundscheck=False, wraparound=False, cdivision=True
"""The complex Schur form, through which functions of matrices are computed."""

import numpy as np

from libc.math cimport NAN, hypot


cdef extern from "<complex.h>" nogil:
    double complex csqrt(double complex)

cdef double EPSILON = 2.3e-16
cdef int MOST_SWEEPS = 100  # for one eigenvalue


cdef void _rotate(
    double complex[:, ::1] t,
    double complex[:, ::1] q,
    Py_ssize_t row,
    double complex a,
    double complex b,
) noexcept nogil:
    """Change basis in `row` and the next, by the rotation that takes (a, b) to (length, 0)."""
    cdef double length = hypot(abs(a), abs(b))
    cdef double complex x, y
    cdef Py_ssize_t i
    if b == 0:
        return
    a, b = a / length, b / length
    for i in range(t.shape[0]):
        x, y = t[row, i], t[row + 1, i]
        t[row, i], t[row + 1, i] = a.conjugate() * x + b.conjugate() * y, a * y - b * x
    for i in range(t.shape[0]):
        x, y = t[i, row], t[i, row + 1]
        t[i, row], t[i, row + 1] = a * x + b * y, a.conjugate() * y - b.conjugate() * x
        x, y = q[i, row], q[i, row + 1]
        q[i, row], q[i, row + 1] = a * x + b * y, a.conjugate() * y - b.conjugate() * x


cdef void _clear_below(
    double complex[:, ::1] t, double complex[:, ::1] q, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    _rotate(t, q, row, t[row, column], t[row + 1, column])
    t[row + 1, column] = 0


cdef double complex _shift(double complex[:, ::1] t, Py_ssize_t last) noexcept nogil:
    """Wilkinson's: the eigenvalue of the trailing 2x2 block that is nearer to its corner."""
    cdef double complex half = (t[last - 1, last - 1] - t[last, last]) / 2
    cdef double complex root = csqrt(half * half + t[last, last - 1] * t[last - 1, last])
    return t[last, last] + (half - root if abs(half - root) < abs(half + root) else half + root)


cdef bint _triangularize(double complex[:, ::1] t, double complex[:, ::1] q) noexcept nogil:
    """Reduce to Hessenberg form, then run shifted QR sweeps. False if they do not converge."""
    cdef Py_ssize_t last = t.shape[0] - 1, first, i, column
    cdef double complex shift
    cdef int sweeps = 0
    for column in range(last - 1):
        for i in range(last - 1, column, -1):
            _clear_below(t, q, i, column)
    while last > 0 and sweeps < MOST_SWEEPS:
        first = 0
        for i in range(last, 0, -1):
            if abs(t[i, i - 1]) <= EPSILON * (abs(t[i, i]) + abs(t[i - 1, i - 1])):
                t[i, i - 1], first = 0, i
                break
        if first == last:
            last, sweeps = last - 1, 0
            continue
        sweeps += 1
        shift = _shift(t, last)
        if sweeps % 10 == 0:  # permutation matrices stall the usual shift
            shift += abs(t[last, last - 1])
        _rotate(t, q, first, t[first, first] - shift, t[first + 1, first])
        for i in range(first + 1, last):
            _clear_below(t, q, i, i - 1)
    return last <= 0


cdef _require_square(double complex[:, :, ::1] matrices):
    if matrices.shape[1] != matrices.shape[2]:
        raise ValueError("the matrices must be square")


def triangularize(double complex[:, :, ::1] t):
    """Turn each matrix A into an upper triangle T, and return the Q for which A = Q T Q*."""
    _require_square(t)
    result = np.tile(np.eye(t.shape[1], dtype=np.complex128), (t.shape[0], 1, 1))
    cdef double complex[:, :, ::1] q = result
    cdef Py_ssize_t m
    with nogil:
        for m in range(t.shape[0]):
            if not _triangularize(t[m], q[m]):
                q[m, :, :] = NAN
    return result


def take_square_roots(double complex[:, :, ::1] t):
    """Turn each upper triangle into its principal square root."""
    _require_square(t)
    cdef Py_ssize_t m, i, j, k
    with nogil:
        for m in range(t.shape[0]):
            for j in range(t.shape[1]):
                t[m, j, j] = csqrt(t[m, j, j])
                for i in range(j - 1, -1, -1):
                    for k in range(i + 1, j):
                        t[m, i, j] = t[m, i, j] - t[m, i, k] * t[m, k, j]
                    t[m, i, j] = t[m, i, j] / (t[m, i, i] + t[m, j, j])
