"""Numbers and text as the files spell them. Every reader is told where its bytes end."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef enum:
    MOST_DEPTH = 100  # as in protobuf's own parsers

cdef enum WireType:
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    GROUP_START = 3
    GROUP_END = 4
    FIXED32 = 5

cdef struct Cursor:
    const uint8_t *at
    const uint8_t *end


cdef inline bint take_varint(Cursor *cursor, uint64_t *value) noexcept nogil:
    """False if the bytes end first, or the number is too long."""
    cdef int shift = 0
    if cursor.at < cursor.end and cursor.at[0] < 0x80:
        value[0] = cursor.at[0]
        cursor.at += 1
        return True
    value[0] = 0
    while cursor.at < cursor.end and shift < 64:
        value[0] |= <uint64_t>(cursor.at[0] & 0x7F) << shift
        cursor.at += 1
        shift += 7
        if cursor.at[-1] < 0x80:
            return True
    return False


cdef inline uint64_t remaining(const Cursor *cursor) noexcept nogil:
    return cursor.end - cursor.at


cdef inline uint32_t fixed32(const uint8_t *at) noexcept nogil:
    return at[0] | <uint32_t>at[1] << 8 | <uint32_t>at[2] << 16 | <uint32_t>at[3] << 24


cdef inline bint is_utf8(const uint8_t* text, size_t length) except -1:
    cdef uint64_t bits = 0, word
    cdef size_t i
    for i in range(length // 8):
        memcpy(&word, text + 8 * i, 8)
        bits |= word
    for i in range(length - length % 8, length):
        bits |= text[i]
    if not bits & 0x8080808080808080ULL:
        return True
    try:
        text[:length].decode("utf-8")
    except UnicodeDecodeError:
        return False
    return True


cdef inline int put_varint(bytearray out, uint64_t value) except -1:
    while value >= 0x80:
        out.append(<uint8_t>(value | 0x80))
        value >>= 7
    out.append(<uint8_t>value)
    return 0


cdef inline int put_fixed32(bytearray out, uint32_t value) except -1:
    cdef int shift
    for shift in range(0, 32, 8):
        out.append(<uint8_t>(value >> shift))
    return 0
