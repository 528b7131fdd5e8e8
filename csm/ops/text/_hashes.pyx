"""TensorFlow's three string hashes over tensors."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t

from csm.native.hashes.farmhash cimport hash64
from csm.ops.text.spans cimport Span, as_int64, as_strings, int64s, new_like, span_at

from csm.errors import invalid

cnp.import_array()

# Hashes are returned as int64 arrays that hold the unsigned bits.


def farm_hashes(cnp.ndarray strings not None):
    cdef cnp.ndarray hashes = new_like(strings, cnp.NPY_INT64)
    cdef Py_ssize_t index
    cdef Span text
    strings = as_strings(strings)
    for index in range(cnp.PyArray_SIZE(strings)):
        text = span_at(strings, index)
        int64s(hashes)[index] = hash64(text.data, text.size)
    return hashes


def murmur_hashes(cnp.ndarray strings not None):
    cdef cnp.ndarray hashes = new_like(strings, cnp.NPY_INT64)
    cdef Py_ssize_t index
    strings = as_strings(strings)
    for index in range(cnp.PyArray_SIZE(strings)):
        int64s(hashes)[index] = murmur64(span_at(strings, index))
    return hashes


def sip_hashes(cnp.ndarray strings not None, int64_t key0, int64_t key1):
    cdef cnp.ndarray hashes = new_like(strings, cnp.NPY_INT64)
    cdef Py_ssize_t index
    strings = as_strings(strings)
    for index in range(cnp.PyArray_SIZE(strings)):
        int64s(hashes)[index] = siphash24(span_at(strings, index), key0, key1)
    return hashes


def to_buckets(cnp.ndarray hashes not None, int64_t count):
    """Take each of these new hashes modulo `count`, in place."""
    cdef Py_ssize_t index
    if count < 1:
        raise invalid(f"num_buckets must be positive, not {count}")
    hashes = as_int64(hashes)
    for index in range(cnp.PyArray_SIZE(hashes)):
        int64s(hashes)[index] = <uint64_t>int64s(hashes)[index] % <uint64_t>count
    return hashes


cdef inline uint64_t little_endian(const uint8_t* data, Py_ssize_t size) noexcept:
    cdef uint64_t word = 0
    cdef Py_ssize_t offset
    for offset in range(size):
        word |= <uint64_t>data[offset] << (8 * offset)
    return word


cdef uint64_t murmur64(Span text) noexcept:
    """MurmurHash64A with TensorFlow's seed."""
    cdef uint64_t word, factor = 0xC6A4A7935BD1E995ULL
    cdef uint64_t state = 0xDECAFCAFFEULL ^ (<uint64_t>text.size * factor)
    cdef Py_ssize_t offset, whole = text.size & ~7
    for offset in range(0, whole, 8):
        word = little_endian(text.data + offset, 8) * factor
        state = (state ^ ((word ^ (word >> 47)) * factor)) * factor
    if text.size > whole:
        state = (state ^ little_endian(text.data + whole, text.size - whole)) * factor
    state = (state ^ (state >> 47)) * factor
    return state ^ (state >> 47)


cdef inline uint64_t rotate(uint64_t word, int bits) noexcept:
    return (word << bits) | (word >> (64 - bits))


cdef inline void sip_rounds(uint64_t* v, int count) noexcept:
    for _ in range(count):
        v[0] += v[1]
        v[2] += v[3]
        v[1], v[3] = rotate(v[1], 13) ^ v[0], rotate(v[3], 16) ^ v[2]
        v[0] = rotate(v[0], 32) + v[3]
        v[2] += v[1]
        v[1], v[3] = rotate(v[1], 17) ^ v[2], rotate(v[3], 21) ^ v[0]
        v[2] = rotate(v[2], 32)


cdef uint64_t siphash24(Span text, uint64_t key0, uint64_t key1) noexcept:
    cdef uint64_t[4] v = [
        key0 ^ 0x736F6D6570736575ULL,
        key1 ^ 0x646F72616E646F6DULL,
        key0 ^ 0x6C7967656E657261ULL,
        key1 ^ 0x7465646279746573ULL,
    ]
    cdef uint64_t word
    cdef Py_ssize_t offset
    for offset in range(0, text.size + 1, 8):
        word = little_endian(text.data + offset, min(8, text.size - offset))
        if text.size - offset < 8:
            word |= <uint64_t>text.size << 56
        v[3] ^= word
        sip_rounds(v, 2)
        v[0] ^= word
    v[2] ^= 0xFF
    sip_rounds(v, 4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]
