"""Decodes strings to code points, marking ill-formed bytes where ICU does."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

from csm.ops.text.spans cimport Span, as_int64, int64s, items_of, new_vector, span_of, vector_of
from csm.ops.text.utf8 cimport ILL_FORMED, Character, from_utf8

from csm.errors import invalid

cnp.import_array()


def decode(cnp.ndarray strings not None, int unit_size, str byte_order not None, byte_table):
    """The code points (-1 where ill-formed), the offset of each, and the row splits.

    The encoding is the UTF with units of `unit_size` bytes, unless `byte_table` gives the code of
    each byte. `byte_order` is "be", "le", or empty to follow each string's byte order mark.
    """
    cdef list items = items_of(strings)
    cdef cnp.ndarray table = None if byte_table is None else as_int64(byte_table.reshape(256))
    cdef Py_ssize_t row, offset, mark, count = 0, capacity = sum(map(len, items))
    cdef cnp.ndarray codes = new_vector(capacity, cnp.NPY_INT32)
    cdef cnp.ndarray offsets = new_vector(capacity, cnp.NPY_INT64)
    cdef cnp.ndarray splits = new_vector(len(items) + 1, cnp.NPY_INT64)
    cdef bint is_marked = unit_size > 1 and not byte_order, is_little = byte_order == "le"
    cdef Character character
    cdef Span text
    if unit_size not in (1, 2, 4):
        raise invalid(f"no encoding has units of {unit_size} bytes")
    int64s(splits)[0] = 0
    for row, string in enumerate(items):
        text, mark = span_of(string), 0
        if is_marked and text.size >= unit_size:
            is_little = unit(text.data, unit_size, True) == 0xFEFF
            mark = unit_size if unit(text.data, unit_size, is_little) == 0xFEFF else 0
        offset = mark
        while offset < text.size:
            if table is not None:
                character = Character(int64s(table)[text.data[offset]], 1)
            elif unit_size == 1:
                character = from_utf8(text.data + offset, text.size - offset)
            else:
                character = from_wide(text.data + offset, text.size - offset, unit_size, is_little)
            (<int32_t*>cnp.PyArray_DATA(codes))[count] = character.code
            int64s(offsets)[count] = 0 if offset == mark else offset
            count, offset = count + 1, offset + character.size
        int64s(splits)[row + 1] = count
    return codes[:count], offsets[:count], splits


def cut(bytes data not None, boundaries):
    """The pieces of `data` between successive boundaries."""
    cdef cnp.ndarray bounds = as_int64(boundaries)
    cdef Py_ssize_t index
    return vector_of(
        [data[int64s(bounds)[index]:int64s(bounds)[index + 1]] for index in range(bounds.size - 1)]
    )


cdef inline int64_t unit(const uint8_t* data, int size, bint is_little) noexcept:
    cdef int64_t value = 0
    cdef int index
    for index in range(size):
        value = value << 8 | data[size - 1 - index if is_little else index]
    return value


cdef Character from_wide(
    const uint8_t* data, Py_ssize_t available, int size, bint is_little
) noexcept:
    if available < size:
        return Character(ILL_FORMED, available)
    cdef int64_t low, code = unit(data, size, is_little)
    if size == 2 and 0xD800 <= code < 0xDC00:
        if available < 4:
            return Character(ILL_FORMED, available)
        low = unit(data + 2, 2, is_little)
        if 0xDC00 <= low < 0xE000:
            return Character(0x10000 + ((code - 0xD800) << 10) + low - 0xDC00, 4)
    return Character(ILL_FORMED if 0xD800 <= code < 0xE000 or code > 0x10FFFF else code, size)
