# cython: always_allow_keywords=False
"""FarmHash's Fingerprint64, and TensorFlow's way of joining two fingerprints."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef extern from *:
    """
    #define FARM_K0 0xc3a5c85c97cb3127ULL
    #define FARM_K1 0xb492b66fbe98f273ULL
    #define FARM_K2 0x9ae16a3b2f90404fULL
    #define FARM_JOIN 0xc6a4a7935bd1e995ULL
    """
    const uint64_t K0 "FARM_K0"
    const uint64_t K1 "FARM_K1"
    const uint64_t K2 "FARM_K2"
    const uint64_t JOIN "FARM_JOIN"

cdef enum:
    BLOCK = 64
    WORTH_RELEASING_THE_GIL = 1 << 16

cdef struct Pair:
    uint64_t low
    uint64_t high

cdef struct State:
    uint64_t x
    uint64_t y
    uint64_t z
    Pair v
    Pair w


def fingerprint64(data, /):
    """FarmHash Fingerprint64 of a contiguous buffer, or of a str in UTF-8."""
    cdef Py_buffer view
    cdef Py_ssize_t length
    cdef const char* text
    if type(data) is bytes:
        return hash_from_python(PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))
    if isinstance(data, str):
        text = PyUnicode_AsUTF8AndSize(data, &length)
        return hash_from_python(text, length)
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    try:
        return hash_from_python(<const char*>view.buf, view.len)
    finally:
        PyBuffer_Release(&view)


def fingerprint_cat64(uint64_t a, uint64_t b):
    """Join two fingerprints into one that depends on their order."""
    return cat64(a, b)


cdef inline uint64_t hash_from_python(const char* data, size_t length) noexcept:
    if length < WORTH_RELEASING_THE_GIL:
        return hash64(<const uint8_t*>data, length)
    with nogil:
        return hash_blocks(<const uint8_t*>data, length)


cdef uint64_t cat64(uint64_t a, uint64_t b) noexcept nogil:
    return mix(mix((a ^ JOIN ^ (mix(b * JOIN) * JOIN)) * JOIN) * JOIN)


cdef uint64_t hash64(const uint8_t* data, size_t length) noexcept nogil:
    if length <= 16:
        return hash_up_to_16(data, length)
    if length <= BLOCK:
        return hash_up_to_64(data, length)
    return hash_blocks(data, length)


cdef inline uint64_t hash_up_to_16(const uint8_t* data, size_t length) noexcept nogil:
    cdef uint64_t a, b, m = K2 + 2 * length
    if length >= 8:
        a = word(data) + K2
        b = word(data + length - 8)
        return fold(rotate(b, 37) * m + a, (rotate(a, 25) + b) * m, m)
    if length >= 4:
        return fold(length + 8 * half_word(data), half_word(data + length - 4), m)
    if length == 0:
        return K2
    a = data[0] + 256 * data[length >> 1]
    b = length + 4 * data[length - 1]
    return mix((a * K2) ^ (b * K0)) * K2


cdef inline uint64_t hash_up_to_64(const uint8_t* data, size_t length) noexcept nogil:
    cdef const uint8_t* end = data + length
    cdef uint64_t m = K2 + 2 * length
    cdef uint64_t a = word(data) * (K1 if length <= 32 else K2)
    cdef Pair outer = stir(a, word(data + 8), word(end - 8) * m, word(end - 16) * K2, K2)
    cdef uint64_t folded = fold(outer.low, outer.high, m)
    if length <= 32:
        return folded
    cdef Pair inner = stir(
        word(data + 16) * m,
        word(data + 24),
        (outer.low + word(end - 32)) * m,
        (folded + word(end - 24)) * m,
        a,
    )
    return fold(inner.low, inner.high, m)


cdef uint64_t hash_blocks(const uint8_t* data, size_t length) noexcept nogil:
    cdef const uint8_t* last = data + length - BLOCK
    cdef State s
    s.x = 81 * K2 + word(data)
    s.y = 81 * K1 + 113
    s.z = mix(s.y * K2 + 113) * K2
    s.v.low = s.v.high = s.w.low = s.w.high = 0
    while data < last:
        absorb(&s, data, K1, 1)
        data += BLOCK

    # The last block is the input's final 64 bytes, so it may overlap the one before.
    cdef uint64_t m = K1 + 2 * (s.z & 0xff)
    s.w.low += (length - 1) & (BLOCK - 1)
    s.v.low += s.w.low
    s.w.low += s.v.low
    absorb(&s, last, m, 9)
    return fold(
        fold(s.v.low, s.w.low, m) + mix(s.y) * K0 + s.z, fold(s.v.high, s.w.high, m) + s.x, m
    )


cdef inline void absorb(State* s, const uint8_t* block, uint64_t m, uint64_t weight) noexcept nogil:
    cdef uint64_t x = (rotate(s.x + s.y + s.v.low + word(block + 8), 37) * m) ^ (s.w.high * weight)
    cdef uint64_t z = rotate(s.z + s.w.low, 33) * m
    s.y = rotate(s.y + s.v.high + word(block + 48), 42) * m + s.v.low * weight + word(block + 40)
    s.v = absorb_half(block, s.v.high * m, x + s.w.low)
    s.w = absorb_half(block + 32, z + s.w.high, s.y + word(block + 16))
    s.x, s.z = z, x


cdef inline Pair absorb_half(const uint8_t* half, uint64_t a, uint64_t b) noexcept nogil:
    cdef uint64_t first = a + word(half)
    cdef uint64_t three = first + word(half + 8) + word(half + 16)
    cdef uint64_t last = word(half + 24)
    return Pair(three + last, rotate(b + first + last, 21) + rotate(three, 44) + first)


cdef inline Pair stir(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e) noexcept nogil:
    return Pair(rotate(a + b, 43) + rotate(c, 30) + d, a + rotate(b + e, 18) + c)


cdef inline uint64_t fold(uint64_t u, uint64_t v, uint64_t m) noexcept nogil:
    return mix((v ^ mix((u ^ v) * m)) * m) * m


cdef inline uint64_t mix(uint64_t value) noexcept nogil:
    return value ^ (value >> 47)


cdef inline uint64_t rotate(uint64_t value, int bits) noexcept nogil:
    return (value >> bits) | (value << (64 - bits))


cdef inline uint64_t word(const uint8_t* data) noexcept nogil:
    cdef uint64_t value
    memcpy(&value, data, 8)
    return value


cdef inline uint64_t half_word(const uint8_t* data) noexcept nogil:
    cdef uint32_t value
    memcpy(&value, data, 4)
    return value
