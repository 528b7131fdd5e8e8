# Philox-4x32-10 (Salmon et al., 2011), and the ways in which TensorFlow makes numbers of its words.

cimport cython
from cython cimport floating
from libc.math cimport M_PI, cos, cosf, log, logf, sin, sinf, sqrt, sqrtf
from libc.stdint cimport uint32_t, uint64_t


cdef struct Stream:
    uint64_t key
    uint64_t low  # the halves of a 128-bit count of blocks
    uint64_t high


cdef inline Stream open_stream(object philox):
    key, counter = philox
    return Stream(key, counter & 0xFFFFFFFFFFFFFFFF, counter >> 64)


cdef inline Stream skipped(Stream stream, uint64_t blocks) noexcept nogil:
    stream.low += blocks
    stream.high += stream.low < blocks
    return stream


cdef inline void next_block(Stream* stream, uint32_t* words) noexcept nogil:
    """The next four words."""
    cdef uint32_t a = <uint32_t>stream.low, b = stream.low >> 32
    cdef uint32_t c = <uint32_t>stream.high, d = stream.high >> 32
    cdef uint32_t low_key = <uint32_t>stream.key, high_key = stream.key >> 32
    cdef uint64_t left, right
    cdef int _
    for _ in range(10):
        left, right = <uint64_t>a * 0xD2511F53U, <uint64_t>c * 0xCD9E8D57U
        a, b = <uint32_t>(right >> 32) ^ b ^ low_key, <uint32_t>right
        c, d = <uint32_t>(left >> 32) ^ d ^ high_key, <uint32_t>left
        low_key += 0x9E3779B9U
        high_key += 0xBB67AE85U
    words[0], words[1], words[2], words[3] = a, b, c, d
    stream[0] = skipped(stream[0], 1)


@cython.cdivision(True)
cdef inline int next_uniforms(Stream* stream, floating* values) noexcept nogil:
    """One block as four floats or two doubles in [0, 1). Returns how many."""
    cdef uint32_t[4] words
    cdef uint64_t mantissa
    cdef int i
    next_block(stream, words)
    if floating is float:
        for i in range(4):
            values[i] = <float>(words[i] & 0x7FFFFF) / <float>(1 << 23)
        return 4
    else:
        for i in range(2):
            mantissa = <uint64_t>(words[2 * i] & 0xFFFFF) << 32 | words[2 * i + 1]
            values[i] = <double>mantissa / <double>(1ULL << 52)
        return 2


cdef inline void make_normal(floating* values, Py_ssize_t count) noexcept nogil:
    """By the Box-Muller transform. Only the C library's functions give TensorFlow's last bits.

    Each has a loop of its own, in which the CPU overlaps its calls.
    """
    cdef floating radius, angle
    cdef Py_ssize_t i
    for i in range(0, count, 2):
        radius = max(values[i], <floating>1e-7)
        if floating is float:
            values[i] = sqrtf(-2 * logf(radius))
        else:
            values[i] = sqrt(-2 * log(radius))
    for i in range(0, count, 2):
        radius, angle = values[i], 2 * M_PI * values[i + 1]
        if floating is float:
            values[i], values[i + 1] = radius * sinf(angle), radius * cosf(angle)
        else:
            values[i], values[i + 1] = radius * sin(angle), radius * cos(angle)


cdef inline int next_normals(Stream* stream, floating* values) noexcept nogil:
    cdef int count = next_uniforms(stream, values)
    make_normal(values, count)
    return count
