"""Pick fields out of a small message by their numbers, where a schema would cost too much."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from csm.proto.wire cimport DELIMITED, Cursor, Item, take_item, take_number


cdef struct Numbers:  # goes through a repeated field, packed or not
    Cursor message, packed
    uint64_t number
    int wire_type
    uint64_t bits  # of the element that `advance` found last


cdef inline int refuse_damage() except -1:
    from csm.errors import data_loss

    raise data_loss("a message is malformed")


cdef inline bint next_field(Cursor* message, Item* item) except -1:
    if message.at == message.end:
        return False
    return take_item(message, item) or refuse_damage()


cdef inline Item field_in(Cursor message, uint64_t number, int wire_type) except *:
    """Its last occurrence. If there is none, the number and value are 0, and the payload empty."""
    cdef Item item, found = Item(0, 0, wire_type, Cursor(message.at, message.at))
    while next_field(&message, &item):
        if item.number == number and item.wire_type == wire_type:
            found = item
    return found


cdef inline Item last_field_in(Cursor message) except *:
    """For a message that is a oneof of messages."""
    cdef Item item, found = Item(0, 0, DELIMITED, Cursor(message.at, message.at))
    while next_field(&message, &item):
        if item.wire_type == DELIMITED:
            found = item
    return found


cdef inline Numbers numbers_in(Cursor message, uint64_t number, int wire_type) noexcept:
    return Numbers(message, Cursor(message.at, message.at), number, wire_type, 0)


cdef inline bint advance(Numbers* numbers) except -1:
    cdef Item item
    while numbers.packed.at == numbers.packed.end:
        if not next_field(&numbers.message, &item):
            return False
        if item.number == numbers.number and item.wire_type == DELIMITED:
            numbers.packed = item.payload
        elif item.number == numbers.number and item.wire_type == numbers.wire_type:
            numbers.bits = item.integer
            return True
    return take_number(&numbers.packed, numbers.wire_type, &numbers.bits) or refuse_damage()


cdef inline Py_ssize_t count_of(Numbers numbers) except -1:
    cdef Py_ssize_t count = 0
    while advance(&numbers):
        count += 1
    return count


cdef inline float as_float(uint64_t bits) noexcept:
    cdef uint32_t low = bits
    cdef float value
    memcpy(&value, &low, sizeof(value))
    return value


cdef inline double as_double(uint64_t bits) noexcept:
    cdef double value
    memcpy(&value, &bits, sizeof(value))
    return value
