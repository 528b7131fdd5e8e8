# cython: cdivision=True, show_performance_hints=False
"""Distributions sampled by rejection. Each function fills `out[parameter, sample]`.

The methods, and the order in which they use the stream, are those of TensorFlow's CPU kernels.
"""

from cython cimport floating
from libc.float cimport DBL_EPSILON
from libc.math cimport (
    INFINITY, NAN, ceil, exp, fabs, floor, isfinite, isnan, lgamma, log, log1p, pow, sqrt
)

from csm.ops.random.philox cimport Stream, next_normals, next_uniforms, open_stream, skipped
from csm.ops.sharing cimport share

cdef enum:
    BLOCKS_PER_OUTPUT = 256
    BLOCKS_PER_INVERSION = 42
    MOST_REJECTIONS = 1000


ctypedef double (*Draw)(Stream, double parameter) noexcept nogil


cdef struct Job:
    Draw draw
    Stream stream
    const double* parameters
    double* out
    Py_ssize_t count, row_step, column_step


cdef _fill(context, Draw draw, philox, const double[::1] parameters, double[:, :] out):
    cdef Job job
    job.draw, job.stream, job.parameters = draw, open_stream(philox), &parameters[0]
    job.out, job.count = &out[0, 0], out.shape[1]
    job.row_step, job.column_step = out.strides[0] // 8, out.strides[1] // 8
    cdef Py_ssize_t size = min(out.shape[0], parameters.shape[0]) * job.count
    share(context, _draw, &job, size, 250.0 * size)


cdef bint _draw(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    cdef Py_ssize_t place, row
    for place in range(first, end):
        row = place // job.count
        job.out[row * job.row_step + place % job.count * job.column_step] = job.draw(
            skipped(job.stream, BLOCKS_PER_OUTPUT * place), job.parameters[row]
        )
    return True


cdef inline double take(Stream* stream, double* spare, int* left) noexcept nogil:
    """One uniform value. A block's values are used from the last to the first."""
    if left[0] == 0:
        left[0] = next_uniforms(stream, spare)
    left[0] -= 1
    return spare[left[0]]


cdef double gamma(Stream stream, double alpha) noexcept nogil:
    """Marsaglia and Tsang (2000)."""
    cdef double[4] uniforms, normals
    cdef int uniforms_left = 0, normals_left = 0
    cdef double d = alpha + (2.0 / 3 if alpha < 1 else -1.0 / 3), c = 1.0 / 3 / sqrt(d), x, v, u
    if fabs(alpha - 1) < DBL_EPSILON:
        return -log1p(-take(&stream, uniforms, &uniforms_left))
    if not 0 < d < INFINITY:
        return d if d > 0 else NAN
    while True:
        if normals_left == 0:
            normals_left = next_normals(&stream, normals)
        normals_left -= 1
        x = normals[normals_left]
        v = 1 + c * x
        if v <= 0:
            continue
        v, x = v * v * v, x * x
        u = take(&stream, uniforms, &uniforms_left)
        if u < 1 - 0.0331 * x * x or log(u) < 0.5 * x + d * (1 - v + log(v)):
            if alpha < 1:
                return d * v * pow(take(&stream, uniforms, &uniforms_left), 1 / alpha)
            return d * v


def fill_gamma(context, philox, alphas, out):
    _fill(context, gamma, philox, alphas, out)


cdef double poisson(Stream stream, double rate) noexcept nogil:
    """Knuth's product of uniforms for small rates, else Hörmann's transformed rejection (1993)."""
    cdef double[4] spare
    cdef int left = 0
    cdef double k = 0, product = 1, limit = exp(-rate), u, v, edge
    if rate < 10:
        while True:
            product *= take(&stream, spare, &left)
            if product <= limit:
                return k
            k += 1
    if not isfinite(rate):
        return rate
    cdef double b = 0.931 + 2.53 * sqrt(rate)
    cdef double a = -0.059 + 0.02483 * b, log_rate = log(rate)
    cdef double scale = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2)
    while True:
        u = take(&stream, spare, &left) - 0.5
        v = take(&stream, spare, &left)
        edge = 0.5 - fabs(u)
        k = floor(((a + a) / edge + b) * u + rate + 0.43)
        if edge >= 0.07 and v <= squeeze:
            return k
        if k < 0 or (edge < 0.013 and v > edge):
            continue
        if log(v * scale / (a / (edge * edge) + b)) <= k * log_rate - rate - lgamma(k + 1):
            return k


def fill_poisson(context, philox, rates, out):
    _fill(context, poisson, philox, rates, out)


cdef double rare_successes(Stream stream, double trials, double p) noexcept nogil:
    """Count the geometric waiting times that fit in the trials."""
    cdef double[4] spare
    cdef int left = 0
    cdef double waited = 0, successes = 0
    while True:
        waited += ceil(log(take(&stream, spare, &left)) / log1p(-p))
        if waited > trials:
            return successes
        successes += 1


cdef double many_successes(Stream stream, double trials, double p) noexcept nogil:
    """Hörmann's transformed rejection with squeeze (1993)."""
    cdef double[4] spare
    cdef int left = 0
    cdef double deviation = sqrt(trials * p * (1 - p)), b = 1.15 + 2.53 * deviation
    cdef double a = -0.0873 + 0.0248 * b + 0.01 * p, scale = (2.83 + 5.1 / b) * deviation
    cdef double mode = floor((trials + 1) * p), u, v, edge, k
    while True:
        u = take(&stream, spare, &left) - 0.5
        v = take(&stream, spare, &left)
        edge = 0.5 - fabs(u)
        k = floor((2 * a / edge + b) * u + trials * p + 0.5)
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return k
        if 0 <= k <= trials and log(v * scale / (a / (edge * edge) + b)) <= (
            lgamma(mode + 1) - lgamma(k + 1) + lgamma(trials - mode + 1) - lgamma(trials - k + 1)
            + (k - mode) * log(p / (1 - p))
        ):
            return k


cdef double binomial(Stream base, Py_ssize_t index, double trials, double p) noexcept nogil:
    if trials <= 0 or p <= 0:
        return 0
    if p >= 1 or not isfinite(trials):
        return trials
    if isnan(p):
        return p
    if p > 0.5:
        return trials - binomial(base, index, trials, 1 - p)
    if trials * p < 10:
        return rare_successes(skipped(base, BLOCKS_PER_INVERSION * index), trials, p)
    return many_successes(skipped(base, BLOCKS_PER_OUTPUT * index), trials, p)


def fill_binomial(philox, const double[::1] trials, const double[::1] chances, double[:, :] out):
    cdef Stream base = open_stream(philox)
    cdef Py_ssize_t row, column, count = out.shape[1]
    with nogil:
        for row in range(out.shape[0]):
            for column in range(count):
                out[row, column] = binomial(base, row * count + column, trials[row], chances[row])


cdef int propose(Stream* stream, floating low, floating high, floating* found) noexcept nogil:
    """Try a block of standard normal values between the bounds (Robert, 1995). Count the good."""
    cdef floating[4] first, second
    cdef floating root = sqrt(low * low + 4), rate = (low + root) / 2, z, gap
    cdef int i, count = 0
    if (low < -1.3 and high >= 0) or (high > 1.3 and low <= 0):
        for i in range(next_normals(stream, first)):
            found[count] = first[i]
            count += low <= first[i] <= high
    elif high - low < exp(0.5 + low * (low - root) / 4) / rate:
        next_uniforms(stream, first)
        for i in range(next_uniforms(stream, second)):
            found[count] = z = first[i] * (high - low) + low
            count += second[i] <= exp(((0 if low < 0 else low * low) - z * z) / 2)
    else:
        for i in range(0, next_uniforms(stream, first), 2):
            found[count] = z = low - log(first[i]) / rate
            gap = rate - z if low < rate else low - rate
            count += first[i + 1] <= exp(-gap * gap / 2) and z < high
    return count


def fill_bounded_normal(
    philox, const floating[::1] lows, const floating[::1] highs, floating[:, :] out
):
    """Standard normal values between bounds, of which the upper one is not negative."""
    cdef Stream stream = open_stream(philox)
    cdef floating[4] found
    cdef Py_ssize_t row, done, count, failures, i
    for row in range(out.shape[0]):
        done = failures = 0
        while done < out.shape[1]:
            count = min(propose(&stream, lows[row], highs[row], found), out.shape[1] - done)
            for i in range(count):
                out[row, done + i] = found[i]
            done += count
            failures = 0 if count else failures + 1
            if failures == MOST_REJECTIONS:
                raise ValueError("the bounds leave no room for a sample")
