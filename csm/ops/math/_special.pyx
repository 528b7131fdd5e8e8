# cython: cdivision=True
"""Bessel functions and the classical integrals, as float64 ufuncs."""

cimport cython
from libc.math cimport (
    INFINITY,
    M_PI,
    M_SQRT1_2,
    NAN,
    copysign,
    cos,
    cosh,
    erfc,
    exp,
    fabs,
    fmin,
    isinf,
    log,
    sin,
    sinh,
    sqrt,
)


cdef extern from "<math.h>" nogil:
    double j0(double)
    double j1(double)
    double y0(double)
    double y1(double)

cdef double EPSILON = 1e-16
cdef double EULER_GAMMA = 0.5772156649015329


@cython.ufunc
cdef double bessel_j(double order, double x) noexcept nogil:
    """Like all the Bessel functions here, of order 0 or 1."""
    return j1(x) if order else j0(x)


@cython.ufunc
cdef double bessel_y(double order, double x) noexcept nogil:
    return -INFINITY if x < 0 else y1(x) if order else y0(x)


@cython.ufunc
cdef double scaled_bessel_i(double order, double x) noexcept nogil:
    """I(x) e^-|x|, by the power series or, far from zero, the asymptotic one."""
    cdef double size = fabs(x), term, total = 0, k = 0
    if size < 25:
        term = exp(-size) * (size / 2 if order else 1)
    else:
        term = 1 / sqrt(2 * M_PI * size)
    while True:
        total += term
        k += 1
        if size < 25:
            term *= size * size / (4 * k * (k + order))
        else:
            term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size)
        if not fabs(term) > EPSILON * total:
            return copysign(total, x) if order else total


@cython.ufunc
cdef double scaled_bessel_k(double order, double x) noexcept nogil:
    """K(x) e^x, by the trapezoid rule on an integrand that decays doubly exponentially."""
    cdef double width = fmin(0.2, 0.5 / sqrt(x)), t = 0, term = 1, total = 0.5
    if x <= 0:
        return INFINITY
    if isinf(x):
        return 0
    if x < 1e-9:
        return exp(x) * (1 / x if order else -log(x / 2) - EULER_GAMMA)
    while term > EPSILON * total:
        t += width
        term = exp(-2 * sinh(t / 2) * sinh(t / 2) * x) * cosh(order * t)
        total += term
    return total * width


@cython.ufunc
cdef double ndtri(double p) noexcept nogil:
    """The normal quantile: Hastings's approximation, then Halley's method."""
    cdef double tail = p if p < 0.5 else 1 - p, t, z, step
    if tail <= 0:
        return copysign(INFINITY, p - 0.5) if tail == 0 else NAN
    if p == 0.5:
        return 0
    t = sqrt(-2 * log(tail))
    z = t - (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t))
    for _ in range(3):
        step = (erfc(z * M_SQRT1_2) / 2 - tail) * sqrt(2 * M_PI) / exp(-z * z / 2)
        z += step / (1 - z * step / 2)
    return copysign(z, p - 0.5)


@cython.ufunc
cdef double dawsn(double x) noexcept nogil:
    cdef double term, total = 0, k = 0
    if fabs(x) < 6.5:
        term = x
        while fabs(term) > EPSILON * fabs(total):
            total += term / (2 * k + 1)
            k += 1
            term *= x * x / k
        return total * exp(-x * x)
    term = total = 0.5 / x
    while fabs(term) > EPSILON * fabs(total):
        term *= (k + 0.5) / (x * x)
        total += term
        k += 1
    return total


@cython.ufunc
cdef double expint(double x) noexcept nogil:
    """Ei(x), for positive x only."""
    cdef double term = 1, total = 0, k = 0
    if not x > 0:
        return -INFINITY if x == 0 else NAN
    while term > EPSILON * total:
        k += 1
        if x < 45:
            term *= x / k
            total += term / k
        else:
            total += term
            term *= k / x
    return EULER_GAMMA + log(x) + total if x < 45 else exp(x) / x * total


@cython.ufunc
cdef double complex fresnel(double x) noexcept nogil:
    """C(x) + i S(x), by the power series or by the continued fraction of erfc."""
    cdef double phase = M_PI / 2 * x * x
    cdef double complex term = x, total = 0, limit = copysign(0.5, x) * (1 + 1j)
    cdef int k
    if fabs(x) < 2:
        for k in range(40):
            total += term / (2 * k + 1)
            term *= 1j * (phase / (k + 1))
        return total
    if fabs(x) > 1e16:
        return limit
    for k in range(40, 0, -1):
        total = k * (0.5 - k) / (2 * k + 0.5 - 1j * phase + total)
    return limit - x / 2 * (cos(phase) + 1j * sin(phase)) / (0.5 - 1j * phase + total)


cdef double _dilogarithm(double z) noexcept nogil:
    """For z in [-0.5, 0.5]."""
    cdef double total = 0
    cdef int k
    for k in range(48, 0, -1):
        total = z * (total + 1.0 / (k * k))
    return total


cdef double _spence(double x) noexcept nogil:
    if x > 1.5:
        return -_spence(1 / x) - log(x) * log(x) / 2
    if x < 0.5:
        return M_PI * M_PI / 6 - (log(x) * log(1 - x) if x else 0) - _dilogarithm(x)
    return _dilogarithm(1 - x)


@cython.ufunc
cdef double spence(double x) noexcept nogil:
    """The dilogarithm of 1 - x."""
    return _spence(x)
