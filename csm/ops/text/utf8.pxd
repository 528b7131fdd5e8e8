"""What counts as well-formed UTF-8."""

from libc.stdint cimport int64_t, uint8_t

cdef enum:
    ILL_FORMED = -1


cdef struct Character:
    int64_t code
    Py_ssize_t size


cdef inline int announced_size(uint8_t lead) noexcept nogil:
    """How many bytes a character that starts with `lead` has. 0 if none starts so."""
    if lead < 0x80:
        return 1
    if not 0xC2 <= lead <= 0xF4:
        return 0
    return 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4


cdef inline int valid_prefix(const uint8_t* data, Py_ssize_t available) noexcept nogil:
    """How many of the first bytes could belong to one character. `available` is positive."""
    cdef uint8_t lead = data[0]
    # These bounds on the second byte rule out overlong forms, surrogates and excess values.
    cdef uint8_t low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    cdef uint8_t high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    cdef int taken = 1, size = announced_size(lead)
    while taken < size and taken < available and low <= data[taken] <= high:
        taken, low, high = taken + 1, 0x80, 0xBF
    return taken


cdef inline int character_size(const uint8_t* data, Py_ssize_t available) noexcept nogil:
    """The size of the first character, or 0 if it is missing or ill-formed."""
    if available <= 0 or valid_prefix(data, available) != announced_size(data[0]):
        return 0
    return announced_size(data[0])


cdef inline Character from_utf8(const uint8_t* data, Py_ssize_t available) noexcept nogil:
    if data[0] < 0x80:
        return Character(data[0], 1)
    cdef int index, size = valid_prefix(data, available)
    cdef int64_t code = data[0] & (0x7F >> size)
    if size != announced_size(data[0]):
        return Character(ILL_FORMED, size)
    for index in range(1, size):
        code = code << 6 | data[index] & 0x3F
    return Character(code, size)


cdef inline int to_utf8(int code, uint8_t* out) noexcept nogil:
    """Write up to four bytes, and say how many."""
    cdef int index, size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    for index in range(size - 1, 0, -1):
        out[index], code = 0x80 | code & 0x3F, code >> 6
    out[0] = code if size == 1 else (0xF00 >> size) & 0xF0 | code
    return size
