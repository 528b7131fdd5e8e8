# cython: cdivision=True
"""Shortcuts for ops whose results' sizes depend on the values of their elements."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from csm.native.core.kernel cimport divide_up
from csm.native.kernels.rows cimport prefetch
from csm.ops.integers cimport MAX_RANK
from csm.ops.layouts cimport contiguous_as, exact_kind, new_result
from csm.ops.sharing cimport share

import os

from csm.ops.arrays._gathering import take

cdef enum:
    BLOCK = 2048  # conditions that are counted, and then listed, together
    KEYS_AHEAD = 8

cnp.import_array()

# Unknown to a model, so that it cannot choose keys that all collide.
cdef uint64_t SCRAMBLER = int.from_bytes(os.urandom(8), "little") | 1


cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t) noexcept nogil


cdef struct Listing:
    const char* truths
    const cnp.npy_intp* shape
    Py_ssize_t rank, size
    int64_t* starts  # of each block's coordinates, or at first its count
    int64_t* out


def where(context, cnp.ndarray condition):
    cdef cnp.npy_intp size = cnp.PyArray_SIZE(condition), blocks = divide_up(size, BLOCK), block
    if not 0 < condition.ndim <= MAX_RANK or cnp.PyArray_ISOBJECT(condition):
        return None
    cdef cnp.ndarray truths = contiguous_as(condition, cnp.NPY_BOOL)
    cdef int64_t[2] few
    cdef cnp.ndarray starts
    cdef Listing job = Listing(truths.data, truths.shape, truths.ndim, size, &few[0], NULL)
    if blocks > 1:
        block = blocks + 1
        starts = cnp.PyArray_EMPTY(1, &block, cnp.NPY_INT64, False)
        job.starts = <int64_t*>starts.data
    share(context, _count, &job, blocks, size / 8)
    job.starts[0] = 0
    for block in range(blocks):
        job.starts[block + 1] += job.starts[block]
    cdef cnp.npy_intp[2] shape = [job.starts[blocks], job.rank]
    cdef cnp.ndarray found = new_result(context, 2, shape, cnp.NPY_INT64)
    job.out = <int64_t*>found.data
    return found if share(context, _list, &job, blocks, size / 4 + 4.0 * shape[0]) else None


cdef inline uint64_t _truths_at(const Listing* job, Py_ssize_t start) noexcept nogil:
    """The next eight, as the low bit of each byte. The CPU is little-endian."""
    cdef uint64_t word = 0, low = 0x7F7F7F7F7F7F7F7FULL
    if start + 8 <= job.size:
        memcpy(&word, job.truths + start, 8)
    else:
        memcpy(&word, job.truths + start, job.size - start)
    return (((word & low) + low | word) & ~low) >> 7


cdef bint _count(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    cdef const Listing* job = <const Listing*>opaque
    cdef Py_ssize_t block, start, count
    for block in range(first, end):
        count = 0
        for start in range(block * BLOCK, min((block + 1) * BLOCK, job.size), 8):
            count += _truths_at(job, start) * 0x0101010101010101ULL >> 56
        job.starts[block + 1] = count
    return True


cdef bint _list(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* _) noexcept nogil:
    """False if another thread has changed the conditions since they were counted."""
    cdef Listing job = (<const Listing*>opaque)[0]
    cdef int64_t at[MAX_RANK]
    cdef int64_t* out = job.out + job.starts[first] * job.rank
    cdef const int64_t* stop = job.out + job.starts[end] * job.rank
    cdef Py_ssize_t last = job.rank - 1, length = job.shape[last], row_start = -length
    cdef Py_ssize_t limit = min(end * BLOCK, job.size), start, place, row, axis, part
    cdef uint64_t bits
    for start in range(first * BLOCK, limit, 64):
        bits = 0
        for part in range(0, min(64, limit - start), 8):  # a product gathers a bit from each byte
            bits |= (_truths_at(&job, start + part) * 0x0102040810204080ULL >> 56) << part
        while bits:
            if out == stop:
                return False
            place, bits = start + lowest_bit(bits), bits & (bits - 1)
            if place >= row_start + length:
                row = place // length
                row_start = row * length
                for axis in range(last - 1, -1, -1):
                    row, at[axis] = row // job.shape[axis], row % job.shape[axis]
            for axis in range(last):
                out[axis] = at[axis]
            out[last] = place - row_start
            out += job.rank
    return out == stop


def unique(bint counts, dtype, cnp.ndarray x):
    """The distinct numbers in order of first appearance, and where each element is among them."""
    if x.ndim != 1 or not 0 < x.shape[0] <= INT32_MAX // 4:
        return None
    cdef bint is_float = exact_kind(x) in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64)
    cdef cnp.ndarray wide = contiguous_as(x, cnp.NPY_FLOAT64 if is_float else cnp.NPY_INT64)
    cdef cnp.npy_intp index, count = x.shape[0], distinct = 0, buckets = 16, bucket
    cdef int shift = 60, kind = (<cnp.dtype>dtype.numpy).type_num
    while buckets < 2 * count:
        buckets, shift = 2 * buckets, shift - 1
    cdef cnp.ndarray table = cnp.PyArray_ZEROS(1, &buckets, cnp.NPY_INT32, False)
    cdef cnp.ndarray keys = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, False)
    cdef cnp.ndarray firsts = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT32, False)
    cdef cnp.ndarray places = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT32, False)
    cdef int32_t* numbers = <int32_t*>table.data  # counted from 1
    cdef uint64_t* seen = <uint64_t*>keys.data
    cdef uint64_t key
    for index in range(count):
        if index + KEYS_AHEAD < count:
            prefetch(numbers + _bucket((<uint64_t*>wide.data)[index + KEYS_AHEAD], shift))
        key = (<uint64_t*>wide.data)[index]
        if is_float and (<double*>wide.data)[index] != (<double*>wide.data)[index]:
            key = 0x7FF8000000000000ULL | index  # each NaN is its own
        elif is_float and key << 1 == 0:
            key = 0
        bucket = _bucket(key, shift)
        while numbers[bucket] and seen[numbers[bucket] - 1] != key:
            bucket = (bucket + 1) & (buckets - 1)
        if not numbers[bucket]:
            seen[distinct], (<int32_t*>firsts.data)[distinct] = key, index
            distinct += 1
            numbers[bucket] = distinct
        (<int32_t*>places.data)[index] = numbers[bucket] - 1
    values = take(None, x if cnp.PyArray_ISCARRAY_RO(x) else x.copy(), firsts[:distinct])
    if not counts:
        return [values, contiguous_as(places, kind)]
    cdef cnp.ndarray tally = cnp.PyArray_ZEROS(1, &distinct, cnp.NPY_INT32, False)
    for index in range(count):
        (<int32_t*>tally.data)[(<int32_t*>places.data)[index]] += 1
    return [values, contiguous_as(places, kind), contiguous_as(tally, kind)]


cdef inline Py_ssize_t _bucket(uint64_t key, int shift) noexcept:
    return (key ^ key >> 32) * SCRAMBLER >> shift  # a round float has only high bits
