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

cdef struct Item:  # one occurrence of a field
    uint64_t number, integer
    int wire_type
    Cursor payload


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


cdef inline bint take_item(Cursor* rest, Item* item) noexcept:
    """False at the end, and for what is no field. No schema of TensorFlow's has a group."""
    cdef uint64_t tag
    if not take_varint(rest, &tag) or not 8 <= tag < <uint64_t>1 << 32:
        return False
    item.number, item.wire_type = tag >> 3, tag & 7
    if item.wire_type != DELIMITED:
        return take_number(rest, item.wire_type, &item.integer)
    if not take_varint(rest, &item.integer) or item.integer > remaining(rest):
        return False
    item.payload = Cursor(rest.at, rest.at + item.integer)
    rest.at = item.payload.end
    return True


cdef inline bint take_number(Cursor* rest, int wire_type, uint64_t* bits) noexcept:
    if wire_type == VARINT:
        return take_varint(rest, bits)
    cdef size_t size = 8 if wire_type == FIXED64 else 4
    if wire_type not in (FIXED64, FIXED32) or size > remaining(rest):
        return False
    bits[0] = 0
    memcpy(bits, rest.at, size)
    rest.at += size
    return True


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
