"""Loops that measure, cut and join strings."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

from csm.ops.text.spans cimport (
    Span,
    as_int64,
    int64s,
    items_of,
    new_like,
    new_vector,
    put,
    span_of,
    to_bytes,
)

from csm.process import limits
from csm.errors import invalid

cnp.import_array()

cdef enum:
    BYTES_BETWEEN_POLLS = 1 << 20


def map_strings(function, cnp.ndarray strings not None):
    """`function`, which should itself be compiled, applied to each string."""
    cdef cnp.ndarray results = new_like(strings, cnp.NPY_OBJECT)
    cdef Py_ssize_t index, made = 0, polled = 0
    for index, string in enumerate(items_of(strings)):
        put(results, index, result := function(string))
        made += len(result) if type(result) is bytes else 0
        if made - polled > BYTES_BETWEEN_POLLS:  # results may be far longer than their strings
            limits.poll(polled := made)
    return results


def lower_utf8(bytes string not None):
    return before_nul(string).lower().encode("utf-8")


def upper_utf8(bytes string not None):
    return before_nul(string).upper().encode("utf-8")


def lengths(cnp.ndarray strings not None, bint in_characters):
    cdef cnp.ndarray result = new_like(strings, cnp.NPY_INT32)
    cdef int32_t* out = <int32_t*>cnp.PyArray_DATA(result)
    cdef Py_ssize_t index
    cdef Span text
    for index, string in enumerate(items_of(strings)):
        text = span_of(string)
        out[index] = count_characters(text) if in_characters else text.size
    return result


def substrings(cnp.ndarray strings not None, positions, sizes, bint in_characters):
    """Cut each string at its own position and size. A negative size in bytes takes the rest."""
    cdef cnp.ndarray result = new_like(strings, cnp.NPY_OBJECT)
    cdef cnp.ndarray starts = as_int64(positions), counts = as_int64(sizes)
    cdef Py_ssize_t index, start, end
    cdef int64_t position, count
    cdef Span text
    if not starts.size == counts.size == strings.size:
        raise invalid("each string needs one position and one length")
    for index, string in enumerate(items_of(strings)):
        text, position, count = span_of(string), int64s(starts)[index], int64s(counts)[index]
        if in_characters and position < 0 and count < 0:
            raise invalid("in characters, pos and len cannot both be negative")
        if in_characters:
            start = character_offset(text, position)
        else:
            start = position + text.size if position < 0 else position
        if not 0 <= start <= text.size:
            raise invalid(f"position {position} is out of range for {string!r}, at index {index}")
        if in_characters:
            end = skip_characters(text, start, &count)
        else:
            end = start + count if 0 <= count <= text.size - start else text.size
        put(result, index, to_bytes(text.data + start, end - start))
    return result


def join_runs(cnp.ndarray strings not None, boundaries, bytes separator not None):
    """One string for each run of `strings` between two successive boundaries."""
    cdef list items = items_of(strings)
    cdef cnp.ndarray bounds = as_int64(boundaries)
    cdef Py_ssize_t index, count = bounds.size - 1
    cdef cnp.ndarray result = new_vector(count, cnp.NPY_OBJECT)
    for index in range(count):
        put(result, index, separator.join(items[int64s(bounds)[index]:int64s(bounds)[index + 1]]))
    return result


cdef str before_nul(bytes string):
    """TensorFlow hands ICU a C string, which ends at the first NUL."""
    return string.partition(b"\0")[0].decode("utf-8", "replace")


cdef inline bint continues_character(uint8_t byte) noexcept:
    return byte & 0xC0 == 0x80


cdef Py_ssize_t count_characters(Span text) noexcept:
    cdef Py_ssize_t offset, count = 0
    for offset in range(text.size):
        count += not continues_character(text.data[offset])
    return count


cdef Py_ssize_t skip_characters(Span text, Py_ssize_t offset, int64_t* count) noexcept:
    """The offset `count` characters on. Leaves in `count` how many were lacking."""
    while count[0] > 0 and offset < text.size:
        offset += 1
        while offset < text.size and continues_character(text.data[offset]):
            offset += 1
        count[0] -= 1
    return offset


cdef Py_ssize_t character_offset(Span text, int64_t position) noexcept:
    """Where a character starts, counting from the end if `position` is negative, or else -1."""
    cdef Py_ssize_t offset = skip_characters(text, 0, &position) if position >= 0 else text.size
    while position < 0 and offset > 0:
        offset -= 1
        while offset > 0 and continues_character(text.data[offset]):
            offset -= 1
        position += 1
    return offset if position == 0 else -1
