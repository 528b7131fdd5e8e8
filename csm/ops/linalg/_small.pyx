# distutils: extra_compile_args = -ftree-vectorize
# cython: cdivision=True
"""Shortcuts for stacks of real matrices so small that a call of LAPACK costs more than its work.

Like the kernels, they work in double precision. A matrix with no clear answer is left to those.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from csm.native.core.kernel cimport divide_up
from csm.ops.layouts cimport contiguous
from csm.ops.sharing cimport Work, share

cdef enum:
    LARGEST_ELIMINATION = 64
    LARGEST_TRIANGLE = 256
    BAND = 64  # right-hand sides that are solved together

cnp.import_array()

# Beside its matrix's largest element. Whether a smaller pivot comes out as zero is up to rounding.
cdef double LEAST_PIVOT = 1e-12


cdef struct Stack:
    # Steps are in elements.
    char* data
    bint is_double
    Py_ssize_t step, row_step, column_step


cdef struct Job:
    Stack matrices, sides, results
    Py_ssize_t size, width
    bint is_unit  # of a triangle's diagonal, or else of the right-hand sides as a matrix


def cholesky(context, cnp.ndarray x):
    if not _is_stack(x, LARGEST_TRIANGLE):
        return None
    x = contiguous(x)
    cdef Py_ssize_t size = x.shape[x.ndim - 1]
    cdef cnp.ndarray factors = cnp.PyArray_ZEROS(x.ndim, x.shape, cnp.PyArray_TYPE(x), False)
    cdef Job job = _job(_stack(x), _stack(x), _stack(factors), size, size, False)
    return factors if _share(context, _factor, &job, x, 1) else None


def triangular_solve(bint lower, bint adjoint, bint is_unit, context, cnp.ndarray a, cnp.ndarray b):
    """The diagonal counts as ones if it `is_unit`."""
    if not (_is_stack(a, LARGEST_TRIANGLE) and _are_sides(b, a)):
        return None
    a, b = contiguous(a), contiguous(b)
    cdef Py_ssize_t size = a.shape[a.ndim - 1], width = b.shape[b.ndim - 1]
    cdef cnp.ndarray x = cnp.PyArray_EMPTY(b.ndim, b.shape, cnp.PyArray_TYPE(b), False)
    cdef Job job = _job(_stack(a, adjoint), _stack(b), _stack(x), size, width, is_unit)
    if lower == adjoint:  # read backwards, an upper triangle is a lower one
        job.matrices = _reversed(_transposed(_reversed(_transposed(job.matrices), size)), size)
        job.sides, job.results = _reversed(job.sides, size), _reversed(job.results, size)
    _share(context, _substitute, &job, a, divide_up(width, BAND))
    return x


def solve(bint adjoint, context, cnp.ndarray a, cnp.ndarray b=None):
    """With no right-hand sides, the inverse."""
    if not _is_stack(a, LARGEST_ELIMINATION):
        return None
    if b is not None and not (_are_sides(b, a) and b.shape[b.ndim - 1] <= LARGEST_TRIANGLE):
        return None
    a = contiguous(a)
    cdef cnp.ndarray sides = a if b is None else contiguous(b)
    cdef cnp.ndarray x = cnp.PyArray_EMPTY(sides.ndim, sides.shape, cnp.PyArray_TYPE(a), False)
    cdef Py_ssize_t size = a.shape[a.ndim - 1], width = sides.shape[sides.ndim - 1]
    cdef Job job = _job(_stack(a, adjoint), _stack(sides), _stack(x), size, width, b is None)
    return x if _share(context, _solve, &job, a, 1) else None


def determinant(context, cnp.ndarray a):
    if not _is_stack(a, LARGEST_ELIMINATION):
        return None
    a = contiguous(a)
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(a.ndim - 2, a.shape, cnp.PyArray_TYPE(a), False)
    cdef Stack results = Stack(result.data, cnp.PyArray_ITEMSIZE(a) == 8, 1, 0, 0)
    cdef Job job = _job(_stack(a), _stack(a), results, a.shape[a.ndim - 1], 0, False)
    return result if _share(context, _solve, &job, a, 1) else None


cdef Job _job(
    Stack matrices, Stack sides, Stack results, Py_ssize_t size, Py_ssize_t width, bint is_unit
) noexcept:
    cdef Job job
    job.matrices, job.sides, job.results = matrices, sides, results
    job.size, job.width, job.is_unit = size, width, is_unit
    return job


cdef bint _is_stack(cnp.ndarray a, Py_ssize_t largest) noexcept:
    if a.ndim < 2 or cnp.PyArray_TYPE(a) not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64):
        return False
    return cnp.PyArray_SIZE(a) > 0 and a.shape[a.ndim - 1] == a.shape[a.ndim - 2] <= largest


cdef bint _are_sides(cnp.ndarray b, cnp.ndarray a) noexcept:
    if b.ndim != a.ndim or cnp.PyArray_TYPE(b) != cnp.PyArray_TYPE(a) or not cnp.PyArray_SIZE(b):
        return False
    return cnp.PyArray_CompareLists(a.shape, b.shape, a.ndim - 1)


cdef bint _share(context, Work work, const Job* job, cnp.ndarray a, Py_ssize_t bands) except -1:
    cdef Py_ssize_t size = job.size, count = cnp.PyArray_SIZE(a) // (size * size)
    cdef double cycles = count * size * (40 + (size + job.width) * (4 + size / 4.0))
    cdef Py_ssize_t doubles = size * (size + min(job.width, <Py_ssize_t>LARGEST_TRIANGLE) + 1)
    return share(context, work, job, count * bands, cycles, doubles * sizeof(double))


cdef Stack _stack(cnp.ndarray x, bint is_transposed=False) noexcept:
    cdef Py_ssize_t rows = x.shape[x.ndim - 2], columns = x.shape[x.ndim - 1]
    cdef Stack stack = Stack(x.data, cnp.PyArray_ITEMSIZE(x) == 8, rows * columns, columns, 1)
    return _transposed(stack) if is_transposed else stack


cdef inline Stack _transposed(Stack x) noexcept nogil:
    return Stack(x.data, x.is_double, x.step, x.column_step, x.row_step)


cdef inline Stack _reversed(Stack x, Py_ssize_t rows) noexcept nogil:
    cdef char* last = x.data + (rows - 1) * x.row_step * (8 if x.is_double else 4)
    return Stack(last, x.is_double, x.step, -x.row_step, x.column_step)


cdef inline void _load(
    double* out, Stack x, Py_ssize_t matrix, Py_ssize_t row, Py_ssize_t column, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t start = matrix * x.step + row * x.row_step + column * x.column_step, i
    if x.is_double:
        for i in range(count):
            out[i] = (<double*>x.data)[start + i * x.column_step]
    else:
        for i in range(count):
            out[i] = (<float*>x.data)[start + i * x.column_step]


cdef inline void _store(
    const double* values, Stack x, Py_ssize_t matrix, Py_ssize_t row, Py_ssize_t column,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t start = matrix * x.step + row * x.row_step + column * x.column_step, i
    if x.is_double:
        for i in range(count):
            (<double*>x.data)[start + i * x.column_step] = values[i]
    else:
        for i in range(count):
            (<float*>x.data)[start + i * x.column_step] = <float>values[i]


cdef inline void _reduce_row(
    double* row, Py_ssize_t width, const double* factors, Py_ssize_t factor_step,
    const double* others, Py_ssize_t other_step, Py_ssize_t count,
) noexcept nogil:
    """Subtract a multiple of each of `count` other rows: four at a time, to save on stores."""
    cdef Py_ssize_t step = other_step, k = 0, i
    cdef double a, b, c, d
    if width == 1:
        a = row[0]
        for k in range(count):
            a -= factors[k * factor_step] * others[k * step]
        row[0] = a
        return
    while k + 4 <= count:
        a, b = factors[k * factor_step], factors[(k + 1) * factor_step]
        c, d = factors[(k + 2) * factor_step], factors[(k + 3) * factor_step]
        for i in range(width):
            row[i] -= (a * others[i] + b * others[step + i]) + (
                c * others[2 * step + i] + d * others[3 * step + i]
            )
        others, k = others + 4 * step, k + 4
    while k < count:
        a = factors[k * factor_step]
        for i in range(width):
            row[i] -= a * others[i]
        others, k = others + step, k + 1


cdef inline void _divide(double* row, Py_ssize_t width, double divisor) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        row[i] /= divisor


cdef bint _factor(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    """It makes the transposed factor, whose rows are contiguous."""
    cdef Job job = (<const Job*>opaque)[0]
    cdef Stack matrices = _transposed(job.matrices), results = _transposed(job.results)
    cdef Py_ssize_t size = job.size, matrix, i
    cdef double* upper = <double*>scratch
    cdef double* row
    cdef double given
    for matrix in range(first, end):
        for i in range(size):
            row = upper + i * size + i
            _load(row, matrices, matrix, i, i, size - i)
            given = row[0]
            _reduce_row(row, size - i, upper + i, size, upper + i, size, i)
            if not LEAST_PIVOT * fabs(given) < row[0] < INFINITY:
                return False
            row[0] = sqrt(row[0])
            _divide(row + 1, size - i - 1, row[0])
            _store(row, results, matrix, i, i, size - i)
    return True


cdef bint _substitute(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    cdef Job job = (<const Job*>opaque)[0]
    cdef Py_ssize_t bands = divide_up(job.width, BAND), piece, matrix, column, width, i
    cdef double* factors = <double*>scratch
    cdef double* x = factors + job.size
    for piece in range(first, end):
        matrix, column = piece // bands, piece % bands * BAND
        width = min(<Py_ssize_t>BAND, job.width - column)
        for i in range(job.size):
            _load(factors, job.matrices, matrix, i, 0, i + 1)
            _load(x + i * width, job.sides, matrix, i, column, width)
            _reduce_row(x + i * width, width, factors, 1, x, width, i)
            if not job.is_unit:
                _divide(x + i * width, width, factors[i])
            _store(x + i * width, job.results, matrix, i, column, width)
    return True


cdef bint _solve(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    """Each row has its right-hand sides after it. If there are none, it gives the determinant."""
    cdef Job job = (<const Job*>opaque)[0]
    cdef Py_ssize_t size = job.size, width = job.width, length = size + width, matrix, i
    cdef double* rows = <double*>scratch
    cdef double* row
    cdef double* x
    cdef double product
    for matrix in range(first, end):
        for i in range(size):
            row = rows + i * length
            _load(row, job.matrices, matrix, i, 0, size)
            if job.is_unit:
                memset(row + size, 0, width * sizeof(double))
                row[size + i] = 1
            else:
                _load(row + size, job.sides, matrix, i, 0, width)
        if not _eliminate(rows, size, length, &product):
            return False
        if not width:
            if not 0 < fabs(product) < INFINITY:  # a part of the product may have been out of range
                return False
            _store(&product, job.results, matrix, 0, 0, 1)
        for i in range(size - 1 if width else -1, -1, -1):
            row = rows + i * length
            x = row + size
            _reduce_row(x, width, row + i + 1, 1, x + length, length, size - 1 - i)
            _divide(x, width, row[i])
            _store(x, job.results, matrix, i, 0, width)
    return True


cdef bint _eliminate(
    double* rows, Py_ssize_t size, Py_ssize_t length, double* determinant
) noexcept nogil:
    """Below the diagonal, exchanging rows for the largest pivot."""
    cdef double largest = 0, factor
    cdef double* pivot
    cdef double* best
    cdef Py_ssize_t i, k
    for i in range(size):
        for k in range(size):
            largest = max(largest, fabs(rows[i * length + k]))
    determinant[0] = 1
    for k in range(size):
        pivot = best = rows + k * length + k
        for i in range(1, size - k):
            best = pivot + i * length if fabs(pivot[i * length]) > fabs(best[0]) else best
        if not fabs(best[0]) > LEAST_PIVOT * largest:
            return False
        determinant[0] *= best[0] if best == pivot else -best[0]
        for i in range(length - k if best != pivot else 0):
            pivot[i], best[i] = best[i], pivot[i]
        for i in range(1, size - k):
            factor = pivot[i * length] / pivot[0]
            _reduce_row(pivot + i * length + 1, length - k - 1, &factor, 0, pivot + 1, 0, 1)
    return True
