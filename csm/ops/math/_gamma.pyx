# cython: cdivision=True
"""The gamma function and its relatives, as float64 ufuncs."""

cimport cython
from libc cimport math
from libc.math cimport INFINITY, M_PI, NAN, exp, fabs, floor, fmod, isinf, log, log1p, pow, tan


cdef extern from * nogil:
    """
    double lgamma_r(double, int *);
    """
    double lgamma_r(double x, int* sign)

ctypedef fused number:
    double
    double complex

cdef double EPSILON = 1e-15
cdef int MOST_TERMS = 100_000
# f(a + ih) is f(a) + ih f'(a) to full precision, so one expansion gives its own derivative.
cdef double COMPLEX_STEP = 1e-30
# The Bernoulli numbers B2, B4, ... B16.
cdef double[8] BERNOULLI = [
    1 / 6.0, -1 / 30.0, 1 / 42.0, -1 / 30.0, 5 / 66.0, -691 / 2730.0, 7 / 6.0, -3617 / 510.0
]


cdef inline double _log_gamma(double x) noexcept nogil:
    cdef int sign  # plain `lgamma` writes it to a global, for which threads would contend
    return lgamma_r(x, &sign)


@cython.ufunc
cdef double lgamma(double x) noexcept nogil:
    return _log_gamma(x)


cdef double _digamma(double x) noexcept nogil:
    cdef double total = 0, power = 1
    cdef int k
    if x == 0:
        return -INFINITY
    if x < 0:
        return NAN if x == floor(x) else _digamma(1 - x) - M_PI / tan(M_PI * (x - floor(x)))
    while x < 10:
        total -= 1 / x
        x += 1
    for k in range(8):
        power /= x * x
        total -= BERNOULLI[k] * power / (2 * k + 2)
    return total + log(x) - 0.5 / x


@cython.ufunc
cdef double digamma(double x) noexcept nogil:
    return _digamma(x)


cdef double _zeta(double s, double q) noexcept nogil:
    """Hurwitz's zeta function, by Euler-Maclaurin summation."""
    cdef double total = 0, term, fraction = q - floor(q)
    cdef int k
    if not s > 1:
        return INFINITY if s == 1 else NAN
    if q <= 0:
        if q == floor(q):
            return INFINITY if fmod(s, 2) == 0 else NAN
        if s != floor(s):
            return NAN
        return _zeta(s, fraction) + pow(-1, s) * (_zeta(s, 1 - fraction) - _zeta(s, 1 - q))
    for k in range(12):
        total += pow(q + k, -s)
    q += 12
    total += pow(q, 1 - s) / (s - 1) + pow(q, -s) / 2
    term = pow(q, -s) * s / (2 * q)
    for k in range(8 if term > 0 else 0):
        total += BERNOULLI[k] * term
        term *= (s + 2 * k + 1) * (s + 2 * k + 2) / ((2 * k + 3) * (2 * k + 4) * q * q)
    return total


@cython.ufunc
cdef double zeta(double s, double q) noexcept nogil:
    return _zeta(s, q)


@cython.ufunc
cdef double polygamma(double n, double x) noexcept nogil:
    if n != floor(n) or n < 0 or n == x == 0:
        return NAN
    return _digamma(x) if n == 0 else pow(-1, n + 1) * math.tgamma(n + 1) * _zeta(n + 1, x)


cdef inline double _size(number z) noexcept nogil:
    if number is double:
        return fabs(z)
    else:
        return fabs(z.real) + fabs(z.imag) / COMPLEX_STEP


cdef number _lower_series(number a, double x) noexcept nogil:
    """The lower incomplete gamma function over x^a e^-x. Converges quickly for small x."""
    cdef number term = 1 / a, total = term
    cdef int n
    for n in range(1, MOST_TERMS):
        term = term * x / (a + n)
        total = total + term
        if not _size(term) > EPSILON * _size(total):
            return total
    return NAN


cdef number _upper_fraction(number a, double x) noexcept nogil:
    """The upper incomplete gamma function over x^a e^-x: Legendre's continued fraction."""
    cdef number gap = x + 1 - a, below = 1 / gap, step = below, total = step, ratio
    cdef int n
    for n in range(1, MOST_TERMS):
        gap = gap + 2
        ratio = n * (a - n) * below
        below = 1 / (gap + ratio)
        step = -step * ratio * below
        total = total + step
        if not _size(step) > EPSILON * _size(total):
            return total
    return NAN


cdef inline bint _in_upper_tail(double a, double x) noexcept nogil:
    return x > 1 and x > a


cdef inline double _gamma_weight(double a, double x) noexcept nogil:
    return exp(a * log(x) - x - _log_gamma(a))


cdef double _regularized_gamma(double a, double x, bint upper) noexcept nogil:
    cdef double tail
    if not (a > 0 and x >= 0):
        return NAN
    if _in_upper_tail(a, x):
        tail = 0 if isinf(x) else _gamma_weight(a, x) * _upper_fraction(a, x)
        return tail if upper else 1 - tail
    tail = 0 if isinf(a) else _gamma_weight(a, x) * _lower_series(a, x)
    return 1 - tail if upper else tail


@cython.ufunc
cdef double igamma(double a, double x) noexcept nogil:
    return 0 if x == 0 else _regularized_gamma(a, x, False)


@cython.ufunc
cdef double igammac(double a, double x) noexcept nogil:
    return _regularized_gamma(a, x, True)


cdef double _unweighted_slope(double a, double x) noexcept nogil:
    """The derivative of igamma(a, x) by a, over `_gamma_weight`."""
    cdef double complex stepped = a + COMPLEX_STEP * 1j, value
    if not (a > 0 and x > 0):
        return NAN
    value = -_upper_fraction(stepped, x) if _in_upper_tail(a, x) else _lower_series(stepped, x)
    return value.real * (log(x) - _digamma(a)) + value.imag / COMPLEX_STEP


@cython.ufunc
cdef double igamma_grad_a(double a, double x) noexcept nogil:
    if x == 0 or (x == INFINITY and a > 0):
        return 0
    return _gamma_weight(a, x) * _unweighted_slope(a, x)


@cython.ufunc
cdef double gamma_sample_grad(double a, double x) noexcept nogil:
    """How a sample x of Gamma(a) moves with a, at a fixed quantile."""
    return 0 if x == 0 or (x == INFINITY and a > 0) else -x * _unweighted_slope(a, x)


cdef double _lower_beta(double a, double b, double x) noexcept nogil:
    """The regularized incomplete beta function up to about its mean, by a continued fraction."""
    cdef double log_beta = _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)
    cdef double below = 1, step = 1, total = 1, ratio, m
    cdef int n
    for n in range(1, MOST_TERMS):
        m = n // 2
        ratio = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        ratio *= x * below / ((a + n - 1) * (a + n))
        below = 1 / (1 + ratio)
        step *= -ratio * below
        total += step
        if not fabs(step) > EPSILON * fabs(total):
            return total * exp(a * log(x) + b * log1p(-x) - log_beta) / a
    return NAN


@cython.ufunc
cdef double betainc(double a, double b, double x) noexcept nogil:
    if not (a >= 0 and b >= 0 and a + b > 0 and 0 <= x <= 1):
        return NAN
    if a == 0 or b == 0:
        return a == 0
    if x == 0 or x == 1:
        return x
    return _lower_beta(a, b, x) if x < (a + 1) / (a + b + 2) else 1 - _lower_beta(b, a, 1 - x)
