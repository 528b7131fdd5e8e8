cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp

from csm.ops.text._batches cimport Texts
from csm.ops.text.spans cimport Span


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil

cdef enum:
    UNKNOWN = -1
    GROUP = 32


cdef struct Slot:
    uint32_t tag
    int row  # UNKNOWN while the slot is free


cdef class Vocabulary:
    cdef Texts pieces
    cdef cnp.ndarray storage
    cdef Slot* slots
    cdef uint64_t mask, seed
    cdef Py_ssize_t longest


cdef inline uint64_t hashed(uint64_t code, Span more) noexcept nogil:
    """The code of a longer string. That of the empty one is the vocabulary's `seed`."""
    cdef Py_ssize_t index
    for index in range(more.size):
        code = (code ^ more.data[index]) * 0x9E3779B97F4A7C15ULL
        code ^= code >> 32
    return code


cdef inline int find(Vocabulary vocabulary, uint64_t code, Span prefix, Span rest) noexcept nogil:
    """The row of the piece that the two make together."""
    cdef uint64_t place = code
    cdef Slot slot = vocabulary.slots[place & vocabulary.mask]
    cdef Span piece
    while slot.row != UNKNOWN:
        if slot.tag == code >> 32:
            piece = vocabulary.pieces.spans[slot.row]
            if piece.size == prefix.size + rest.size and not (
                (prefix.size and memcmp(piece.data, prefix.data, prefix.size))
                or memcmp(piece.data + prefix.size, rest.data, rest.size)
            ):
                return slot.row
        place += 1
        slot = vocabulary.slots[place & vocabulary.mask]
    return UNKNOWN


cdef inline void find_group(
    Vocabulary vocabulary, const Span* texts, Py_ssize_t count, int* rows
) noexcept nogil:
    """Up to GROUP whole texts. Each stage waits for memory once, and not once for each of them."""
    cdef uint64_t[GROUP] codes
    cdef Py_ssize_t index
    cdef Span text, nothing
    for index in range(count):
        text.data, text.size = texts[index].data, min(texts[index].size, vocabulary.longest)
        codes[index] = hashed(vocabulary.seed, text)
        prefetch(vocabulary.slots + (codes[index] & vocabulary.mask))
    for index in range(count):
        rows[index] = likely_row(vocabulary, codes[index])
        prefetch(vocabulary.pieces.spans + max(rows[index], 0))
    for index in range(count):
        if rows[index] != UNKNOWN:
            prefetch(vocabulary.pieces.spans[rows[index]].data)
    for index in range(count):
        nothing.data, nothing.size = texts[index].data, 0
        if rows[index] != UNKNOWN:
            rows[index] = find(vocabulary, codes[index], nothing, texts[index])


cdef inline int likely_row(Vocabulary vocabulary, uint64_t code) noexcept nogil:
    cdef uint64_t place = code
    cdef Slot slot = vocabulary.slots[place & vocabulary.mask]
    while slot.row != UNKNOWN and slot.tag != code >> 32:
        place += 1
        slot = vocabulary.slots[place & vocabulary.mask]
    return slot.row
