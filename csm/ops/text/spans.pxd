"""How compiled loops read and make tensors. Each module that cimports this calls import_array."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memcpy


cdef enum:
    MOST_AXES = 64


cdef struct Span:  # bytes that something else keeps alive
    const uint8_t* data
    Py_ssize_t size


cdef inline Span span_of(object string) except *:
    if not isinstance(string, bytes):
        raise ValueError("an element of a string tensor is not bytes")
    return Span(<const uint8_t*>PyBytes_AS_STRING(string), PyBytes_GET_SIZE(string))


cdef inline bytes to_bytes(const uint8_t* data, Py_ssize_t size):
    return PyBytes_FromStringAndSize(<const char*>data, size)


cdef inline char* append(char* out, Span piece) noexcept:
    memcpy(out, piece.data, piece.size)
    return out + piece.size


cdef inline bytes joined_spans(const Span* pieces, Py_ssize_t count, Span separator):
    cdef Py_ssize_t index, size = max(count - 1, 0) * separator.size
    for index in range(count):
        size += pieces[index].size
    cdef bytes joined = PyBytes_FromStringAndSize(NULL, size)
    cdef char* out = PyBytes_AS_STRING(joined)
    for index in range(count):
        if index and separator.size:
            out = append(out, separator)
        out = append(out, pieces[index])
    return joined


cdef inline bint same(Span a, Span b) noexcept:
    return a.size == b.size and memcmp(a.data, b.data, a.size) == 0


cdef inline bint is_space(uint8_t byte) noexcept:
    return byte == c' ' or 9 <= byte <= 13


cdef inline Span trimmed(Span text) noexcept:
    while text.size and is_space(text.data[text.size - 1]):
        text.size -= 1
    while text.size and is_space(text.data[0]):
        text = Span(text.data + 1, text.size - 1)
    return text


cdef inline list items_of(cnp.ndarray tensor):
    return cnp.PyArray_ToList(cnp.PyArray_Ravel(tensor, cnp.NPY_CORDER))


cdef inline cnp.ndarray as_strings(cnp.ndarray tensor):
    """A contiguous array, for `string_at`. Cheaper than `items_of` where there are many."""
    if cnp.PyArray_ISOBJECT(tensor) and cnp.PyArray_ISCARRAY_RO(tensor):
        return tensor
    return cnp.PyArray_FROM_OTF(tensor, cnp.NPY_OBJECT, cnp.NPY_ARRAY_IN_ARRAY)


cdef inline object string_at(cnp.ndarray contiguous, Py_ssize_t index):
    return <object>(<PyObject**>cnp.PyArray_DATA(contiguous))[index]


cdef inline Span span_at(cnp.ndarray contiguous, Py_ssize_t index) except *:
    return span_of(string_at(contiguous, index))


cdef inline cnp.ndarray as_int64(object integers):
    """A contiguous array, for `int64s`."""
    if cnp.PyArray_CheckExact(integers) and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>integers):
        if cnp.PyArray_TYPE(<cnp.ndarray>integers) == cnp.NPY_INT64:
            return <cnp.ndarray>integers
    return cnp.PyArray_FROM_OTF(integers, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY)


cdef inline int64_t* int64s(cnp.ndarray contiguous) noexcept:
    return <int64_t*>cnp.PyArray_DATA(contiguous)


cdef inline cnp.ndarray new_vector(cnp.npy_intp size, int type_number):
    return cnp.PyArray_SimpleNew(1, &size, type_number)


cdef inline cnp.ndarray new_matrix(cnp.npy_intp rows, cnp.npy_intp columns, int type_number):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_SimpleNew(2, shape, type_number)


cdef inline cnp.ndarray new_like(cnp.ndarray tensor, int type_number):
    return cnp.PyArray_SimpleNew(cnp.PyArray_NDIM(tensor), cnp.PyArray_DIMS(tensor), type_number)


cdef inline cnp.ndarray new_shaped(tuple shape, int type_number):
    cdef cnp.npy_intp[MOST_AXES] sizes
    cdef Py_ssize_t axis
    if len(shape) > MOST_AXES:
        raise ValueError(f"a tensor has {len(shape)} dimensions")
    for axis in range(len(shape)):
        sizes[axis] = shape[axis]
    return cnp.PyArray_SimpleNew(len(shape), sizes, type_number)


cdef inline void put(cnp.ndarray strings, Py_ssize_t index, object string) noexcept:
    """Set an element of a contiguous object array."""
    cdef PyObject** slot = <PyObject**>cnp.PyArray_DATA(strings) + index
    Py_INCREF(string)
    Py_XDECREF(slot[0])
    slot[0] = <PyObject*>string


cdef inline cnp.ndarray vector_of(list strings):
    cdef cnp.ndarray vector = new_vector(len(strings), cnp.NPY_OBJECT)
    cdef Py_ssize_t index
    for index in range(len(strings)):
        put(vector, index, strings[index])
    return vector
