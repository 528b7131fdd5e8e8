"""TensorFlow's three string hashes over tensors, and the loops of feature crosses."""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t

from csm.native.hashes.farmhash cimport cat64, hash64
from csm.ops.text.spans cimport (
    Span,
    as_int64,
    as_strings,
    int64s,
    items_of,
    new_like,
    new_vector,
    span_at,
    span_of,
)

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
    for index, string in enumerate(items_of(strings)):
        int64s(hashes)[index] = murmur64(span_of(string))
    return hashes


def sip_hashes(cnp.ndarray strings not None, int64_t key0, int64_t key1):
    cdef cnp.ndarray hashes = new_like(strings, cnp.NPY_INT64)
    cdef Py_ssize_t index
    for index, string in enumerate(items_of(strings)):
        int64s(hashes)[index] = siphash24(span_of(string), key0, key1)
    return hashes


def to_buckets(hashes, int64_t count):
    """Each hash modulo `count`, or modulo the largest int64 if that is not positive."""
    cdef cnp.ndarray source = as_int64(hashes), buckets = new_like(source, cnp.NPY_INT64)
    cdef uint64_t modulus = count if count > 0 else INT64_MAX
    cdef Py_ssize_t index
    for index in range(cnp.PyArray_SIZE(source)):
        int64s(buckets)[index] = <uint64_t>int64s(source)[index] % modulus
    return buckets


def chain(first, second):
    """FingerprintCat64 of each pair."""
    cdef cnp.ndarray left = as_int64(first), right = as_int64(second)
    cdef cnp.ndarray hashes = new_like(left, cnp.NPY_INT64)
    cdef Py_ssize_t index
    if left.size != right.size:
        raise invalid("hashes must be chained in pairs")
    for index in range(cnp.PyArray_SIZE(left)):
        int64s(hashes)[index] = cat64(int64s(left)[index], int64s(right)[index])
    return hashes


def combinations(list column_splits not None, row_splits):
    """For each column, the index of the value that it gives to each cross.

    A row's crosses are the product of its columns, with the last varying fastest.
    """
    cdef cnp.ndarray rows = as_int64(row_splits), splits, picks
    cdef Py_ssize_t row, row_count = rows.size - 1
    cdef cnp.ndarray strides = new_vector(row_count, cnp.NPY_INT64)
    cdef int64_t start, end, cross, count, stride, total = row_splits[row_count]
    cdef list result = []
    strides.fill(1)
    for column in reversed(column_splits):
        splits, picks = as_int64(column), new_vector(total, cnp.NPY_INT64)
        if splits.size != rows.size:
            raise invalid("the crossed inputs differ in batch size")
        for row in range(row_count):
            start, end, stride = int64s(rows)[row], int64s(rows)[row + 1], int64s(strides)[row]
            count = int64s(splits)[row + 1] - int64s(splits)[row]
            if not 0 <= start <= end <= total:
                raise invalid("the row splits of the crosses are out of order")
            for cross in range(end - start):
                int64s(picks)[start + cross] = int64s(splits)[row] + cross // stride % count
            int64s(strides)[row] *= count
        result.append(picks)
    return result[::-1]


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
