# distutils: extra_compile_args = -fno-math-errno
# cython: cdivision=True, show_performance_hints=False
"""Arrays drawn from a Philox stream, which is given as its key and its counter.

Any block of a stream can be made by itself, so threads share the work by blocks.
"""

import numpy as np

cimport numpy as cnp
from cython cimport floating
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from csm.native.core.kernel cimport divide_up
from csm.ops.sharing cimport Work, share

cdef enum:
    BLOCK_BYTES = 16
    TOGETHER = 64  # blocks that are made normal

cnp.import_array()


cdef struct Job:
    Stream stream
    char* out
    Py_ssize_t size  # in bytes
    bint is_double


cdef _fill(context, Work work, philox, cnp.ndarray out, double cycles_per_block):
    if not cnp.PyArray_ISCARRAY(out) or cnp.PyArray_ITEMSIZE(out) not in (4, 8):
        raise ValueError("the numbers must be contiguous, and of four or eight bytes")
    cdef Py_ssize_t size = cnp.PyArray_NBYTES(out), blocks = divide_up(size, BLOCK_BYTES)
    cdef Job job
    job.stream, job.out, job.size = open_stream(philox), out.data, size
    job.is_double = cnp.PyArray_ITEMSIZE(out) == 8
    share(context, work, &job, blocks, blocks * cycles_per_block)


def words(philox, Py_ssize_t count, context=None):
    """The stream's first `count` 32-bit words."""
    result = np.empty(count, np.uint32)
    _fill(context, _words, philox, result, 25)
    return result


def fill_uniform(philox, out, context=None):
    """Values in [0, 1)."""
    _fill(context, _uniforms, philox, out, 30)


def fill_normal(philox, out, context=None):
    _fill(context, _normals, philox, out, 100)


def fill_truncated_normal(philox, out, context=None):
    """Standard normal values of magnitude below 2."""
    _fill(context, _truncated_normals, philox, out, 200)


cdef inline void _put(const Job* job, Py_ssize_t block, const void* values) noexcept nogil:
    cdef Py_ssize_t start = block * BLOCK_BYTES
    if start + BLOCK_BYTES <= job.size:
        memcpy(job.out + start, values, BLOCK_BYTES)
    else:
        memcpy(job.out + start, values, job.size - start)


cdef bint _words(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef Job job = (<const Job*>opaque)[0]
    cdef Stream stream = skipped(job.stream, first)
    cdef uint32_t[4] values
    for block in range(first, end):
        next_block(&stream, values)
        _put(&job, block, values)
    return True


cdef bint _uniforms(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef Job job = (<const Job*>opaque)[0]
    cdef Stream stream = skipped(job.stream, first)
    cdef float[4] floats
    cdef double[4] doubles
    for block in range(first, end):
        if job.is_double:
            next_uniforms(&stream, doubles)
            _put(&job, block, doubles)
        else:
            next_uniforms(&stream, floats)
            _put(&job, block, floats)
    return True


cdef bint _normals(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef Job job = (<const Job*>opaque)[0]
    cdef Stream stream = skipped(job.stream, first)
    cdef float[4 * TOGETHER] floats
    cdef double[2 * TOGETHER] doubles
    cdef const void* values
    cdef Py_ssize_t count, start
    while first < end:
        count, start = min(<Py_ssize_t>TOGETHER, end - first), first * BLOCK_BYTES
        if job.is_double:
            values = _normal_blocks(&stream, doubles, 2 * count)
        else:
            values = _normal_blocks(&stream, floats, 4 * count)
        memcpy(job.out + start, values, min(count * BLOCK_BYTES, job.size - start))
        first += count
    return True


cdef inline const void* _normal_blocks(
    Stream* stream, floating* values, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t done = 0
    while done < count:
        done += next_uniforms(stream, values + done)
    make_normal(values, count)
    return values


cdef bint _truncated_normals(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _
) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    cdef float[8] floats
    cdef double[8] doubles
    for block in range(first, end):
        if job.is_double:
            _put(job, block, _truncated_block(job.stream, block, doubles))
        else:
            _put(job, block, _truncated_block(job.stream, block, floats))
    return True


cdef inline const void* _truncated_block(
    Stream stream, Py_ssize_t block, floating* kept
) noexcept nogil:
    """Each block's worth of outputs has a stretch of the stream to itself."""
    cdef Py_ssize_t wanted = BLOCK_BYTES // sizeof(floating), count = 0, i
    cdef floating[4] values
    stream = skipped(stream, 64 * wanted * block)
    while count < wanted:
        for i in range(next_normals(&stream, values)):
            kept[count] = values[i]
            count += fabs(values[i]) < 2
    return kept


def permutation(philox, Py_ssize_t size):
    """A Fisher-Yates shuffle of `range(size)`, which takes `size - 1` words."""
    result = np.arange(size, dtype=np.int64)
    cdef int64_t[::1] order = result
    cdef const uint32_t[::1] draws = words(philox, size)
    cdef Py_ssize_t i, other
    with nogil:
        for i in range(size - 1):
            other = i + draws[i] % (size - i)
            order[i], order[other] = order[other], order[i]
    return result


def alias_table(const double[::1] shares):
    """Walker's table for weights whose mean is 1: the chance to keep each, and its alias."""
    chances, aliases = np.array(shares), np.arange(shares.shape[0], dtype=np.int64)
    cdef double[::1] chance = chances
    cdef int64_t[::1] alias = aliases
    cdef list poor = aliases[chances < 1].tolist(), rich = aliases[chances >= 1].tolist()
    cdef Py_ssize_t taker, giver
    while poor and rich:
        taker, giver = poor.pop(), rich.pop()
        alias[taker] = giver
        chance[giver] -= 1 - chance[taker]
        (poor if chance[giver] < 1 else rich).append(giver)
    return chances.astype(np.float32), aliases
