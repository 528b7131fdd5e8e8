cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from csm.ops.text.spans cimport Span

cdef enum:
    NONE = -1
    # No key is longer in a tokenizer's trie. One that goes on has a cycle.
    LONGEST_KEY = 8192


cdef class FlatTable:
    cdef cnp.ndarray owner
    cdef Span whole
    cdef int64_t start, directory
    cdef str name

    cdef int64_t read(self, int64_t place, int size) except? -1
    cdef int64_t place_of(self, int field) except -1
    cdef Span vector_at(self, int64_t place, int item_size) except *
    cpdef int integer(self, int field, int absent=*) except? -1
    cpdef bint flag(self, int field) except -1
    cpdef bytes string(self, int field)
    cdef float real(self, int field) except? -1
    cdef Span vector(self, int field, int item_size) except *
    cdef Span trie(self, int field) except *
    cdef int refuse(self) except -1 with gil


cdef inline uint32_t word_at(Span words, uint64_t index, uint32_t outside) noexcept nogil:
    """An element of a vector of four-byte items, which need not be aligned."""
    if index < <uint64_t>words.size:
        memcpy(&outside, words.data + 4 * index, 4)
    return outside


# A trie is a double array in the layout of Darts-clone, whose root is node 0. A unit with its top
# bit set holds a value. Any other has a byte, a flag for a value, and an offset to its children.

cdef inline uint32_t unit_at(Span trie, uint32_t node) noexcept nogil:
    return word_at(trie, node, 1U << 31)


cdef inline uint32_t children_of(Span trie, uint32_t node) noexcept nogil:
    cdef uint32_t unit = unit_at(trie, node)
    return node ^ (unit >> 10 << (8 if unit & 0x200 else 0))


cdef inline bint follow(Span trie, uint32_t* node, Span path) noexcept nogil:
    """Move `node` along the whole of `path`, or else not at all."""
    cdef uint32_t reached = node[0]
    cdef Py_ssize_t index
    for index in range(path.size):
        reached = children_of(trie, reached) ^ path.data[index]
        if unit_at(trie, reached) & 0x800000FFU != path.data[index]:
            return False
    node[0] = reached
    return True


cdef inline int value_of(Span trie, uint32_t node) noexcept nogil:
    if not unit_at(trie, node) & 0x100:
        return NONE
    return unit_at(trie, children_of(trie, node)) & 0x7FFFFFFF


cdef struct Prefix:  # a key that a text starts with
    uint32_t node
    Py_ssize_t size
    int value


cdef inline bint next_prefix(FlatTable table, Span trie, Span text, Prefix* key) except -1 nogil:
    """Find the next longer key. Start from a `Prefix` of zeros."""
    cdef Span byte
    while key.size < text.size:
        byte.data, byte.size = text.data + key.size, 1
        if not follow(trie, &key.node, byte):
            break
        key.size, key.value = key.size + 1, value_of(trie, key.node)
        if key.size > LONGEST_KEY:
            table.refuse()
        if key.value != NONE:
            return True
    return False
