"""Loops that measure, cut and join strings."""

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t

from csm.ops.text.spans cimport (
    Span,
    as_int64,
    as_strings,
    int64s,
    items_of,
    joined_spans,
    new_like,
    new_shaped,
    new_vector,
    put,
    span_at,
    span_of,
    to_bytes,
)

from csm.dtypes import format_shape
from csm.errors import invalid
from csm.process import limits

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
    cdef cnp.ndarray bounds = as_int64(boundaries)
    cdef Py_ssize_t run, index, start, length, count = cnp.PyArray_SIZE(bounds) - 1
    cdef cnp.ndarray result = new_vector(count, cnp.NPY_OBJECT), pieces = _new_spans(0)
    strings = as_strings(strings)
    for run in range(count):
        start, length = int64s(bounds)[run], int64s(bounds)[run + 1] - int64s(bounds)[run]
        if not 0 <= start <= start + length <= cnp.PyArray_SIZE(strings):
            raise ValueError("the runs must lie among the strings, in order")
        if length * <Py_ssize_t>sizeof(Span) > pieces.shape[0]:
            pieces = _new_spans(2 * length)
        for index in range(length):
            (<Span*>pieces.data)[index] = span_at(strings, start + index)
        put(result, run, joined_spans(<Span*>pieces.data, length, span_of(separator)))
    return result


def join_each(list tensors not None, bytes separator not None):
    """Join the tensors' elements place by place. A scalar stands in every place."""
    cdef cnp.ndarray tensor, result, model = None, pieces = _new_spans(len(tensors))
    cdef Py_ssize_t index, place
    tensors = [as_strings(tensor) for tensor in tensors]
    for tensor in tensors:
        if tensor.ndim and model is not None and not cnp.PyArray_SAMESHAPE(tensor, model):
            shapes = sorted({each.shape for each in tensors if each.ndim})
            raise invalid(f"cannot join shapes {' and '.join(map(format_shape, shapes))}")
        model = tensor if tensor.ndim else model
    result = new_shaped((), cnp.NPY_OBJECT) if model is None else new_like(model, cnp.NPY_OBJECT)
    for index in range(cnp.PyArray_SIZE(result)):
        for place in range(len(tensors)):
            tensor = <cnp.ndarray>tensors[place]
            (<Span*>pieces.data)[place] = span_at(tensor, index if tensor.ndim else 0)
        put(result, index, joined_spans(<Span*>pieces.data, len(tensors), span_of(separator)))
    return result


def are_all_bytes(cnp.ndarray objects not None):
    cdef Py_ssize_t index
    cdef PyObject* item
    objects = as_strings(objects)
    for index in range(cnp.PyArray_SIZE(objects)):
        item = (<PyObject**>objects.data)[index]
        if item == NULL or type(<object>item) is not bytes:
            return False
    return True


cdef cnp.ndarray _new_spans(Py_ssize_t count):
    return new_vector(count * sizeof(Span), cnp.NPY_UINT8)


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
