# distutils: extra_compile_args = -ftree-vectorize
# cython: boundscheck=False, wraparound=False, cdivision=True
"""Shortcuts for the sparse matrices of feature columns, whose entries are in order."""

cimport numpy as cnp
from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from csm.ops.integers cimport LARGEST_UNASKED, MAX_RANK, is_index_array, read_vector, reshaped

from csm.ops.arrays._shortcuts import fill

cnp.import_array()


def to_dense(cnp.ndarray indices, cnp.ndarray shape, cnp.ndarray values, default):
    cdef cnp.npy_intp sizes[MAX_RANK]
    if not _is_matrix(indices, shape, sizes) or not _has_a_value_each(indices, values):
        return None
    cdef cnp.npy_intp entry, count = indices.shape[0]
    cdef cnp.ndarray positions = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, False)
    cdef int64_t* out = <int64_t*>positions.data
    cdef const int64_t* at = <int64_t*>indices.data
    for entry in range(count):
        if not (0 <= at[0] < sizes[0] and 0 <= at[1] < sizes[1]):
            return None
        out[entry], at = at[0] * sizes[1] + at[1], at + 2
        if entry and out[entry] <= out[entry - 1]:
            return None
    if count == sizes[0] * sizes[1] and not default.ndim:
        return reshaped(values, sizes, 2)
    if (dense := fill(shape, default)) is not None:
        dense.put(positions, values)
    return dense


def reshape(cnp.ndarray indices, cnp.ndarray shape, cnp.ndarray new_shape):
    """Only to the shape that it has already."""
    cdef cnp.npy_intp old[MAX_RANK]
    cdef cnp.npy_intp new[MAX_RANK]
    if not _is_matrix(indices, shape, old) or read_vector(new_shape, new) != 2:
        return None
    cdef int kept = (new[0] == old[0]) + (new[1] == old[1])
    return [indices, shape] if kept == 2 or (kept == 1 and -1 in (new[0], new[1])) else None


def fill_empty_rows(
    cnp.ndarray indices, cnp.ndarray values, cnp.ndarray shape, cnp.ndarray default
):
    cdef cnp.npy_intp sizes[MAX_RANK]
    if not _is_matrix(indices, shape, sizes) or not _has_a_value_each(indices, values):
        return None
    if default.ndim or cnp.PyArray_ISOBJECT(values) or not cnp.PyArray_ISCARRAY_RO(values):
        return None
    cdef const int64_t* index = <int64_t*>indices.data
    cdef cnp.npy_intp entry, row = -1, count = indices.shape[0], total = count + sizes[0]
    for entry in range(count):
        if not max(row, 0) <= index[2 * entry] < sizes[0]:
            return None
        total, row = total - (index[2 * entry] > row), index[2 * entry]
    cdef cnp.npy_intp[2] filled_shape = [total, 2]
    cdef cnp.ndarray filled = cnp.PyArray_ZEROS(2, filled_shape, cnp.NPY_INT64, False)
    cdef cnp.ndarray filled_values = cnp.PyArray_EMPTY(1, &total, cnp.PyArray_TYPE(values), False)
    cdef cnp.ndarray was_empty = cnp.PyArray_EMPTY(1, sizes, cnp.NPY_BOOL, False)
    cdef cnp.ndarray moves = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, False)
    cdef int64_t* out = <int64_t*>filled.data
    cdef Py_ssize_t place = 0, size = cnp.PyArray_ITEMSIZE(values)
    entry = 0
    for row in range(sizes[0]):
        was_empty.data[row] = entry == count or index[2 * entry] > row
        if was_empty.data[row]:
            memcpy(filled_values.data + place * size, default.data, size)
            out[2 * place], place = row, place + 1
        while entry < count and index[2 * entry] == row:
            memcpy(filled_values.data + place * size, values.data + entry * size, size)
            out[2 * place], out[2 * place + 1] = row, index[2 * entry + 1]
            (<int64_t*>moves.data)[entry], entry, place = place, entry + 1, place + 1
    return [filled, filled_values, was_empty, moves]


def sum_segments(float power, cnp.ndarray data, cnp.ndarray indices, cnp.ndarray ids):
    """Of float32 rows. Each sum is divided by its segment's size to the `power`: 0, 1/2 or 1."""
    if data.ndim != 2 or not cnp.PyArray_ISCARRAY_RO(data):
        return None
    if not (_is_vector(indices) and _is_vector(ids) and 0 < ids.shape[0] == indices.shape[0]):
        return None
    cdef Py_ssize_t entry, column, size = 0, count = ids.shape[0], width = data.shape[1]
    cdef int64_t segment, source, last = _item(ids, count - 1)
    if not 0 <= last < LARGEST_UNASKED // max(width, 1):
        return None
    cdef cnp.npy_intp[2] shape = [last + 1, width]
    cdef cnp.ndarray totals = cnp.PyArray_ZEROS(2, shape, cnp.NPY_FLOAT32, False)
    cdef float* total
    for entry in range(count):
        segment, source, size = _item(ids, entry), _item(indices, entry), size + 1
        following = _item(ids, entry + 1) if entry + 1 < count else last + 1
        if not (0 <= segment <= min(following, last) and 0 <= source < data.shape[0]):
            return None
        total = <float*>totals.data + segment * width
        for column in range(width):
            total[column] += (<float*>data.data)[source * width + column]
        if following > segment:
            for column in range(width if power else 0):
                total[column] /= <float>size if power == 1 else sqrtf(size)
            size = 0
    return totals


cdef bint _is_matrix(cnp.ndarray indices, cnp.ndarray shape, cnp.npy_intp* sizes) noexcept:
    return (
        indices.ndim == 2 and indices.shape[1] == 2 and cnp.PyArray_ISCARRAY_RO(indices)
        and cnp.PyArray_TYPE(indices) == cnp.NPY_INT64 and read_vector(shape, sizes) == 2
        and 0 < sizes[0] <= LARGEST_UNASKED and 0 < sizes[1] <= LARGEST_UNASKED
    )


cdef bint _has_a_value_each(cnp.ndarray indices, cnp.ndarray values) noexcept:
    return values.ndim == 1 and values.shape[0] == indices.shape[0]


cdef bint _is_vector(cnp.ndarray array) noexcept:
    return array.ndim == 1 and is_index_array(array)


cdef inline int64_t _item(cnp.ndarray vector, Py_ssize_t index) noexcept:
    cdef char* at = vector.data + index * vector.strides[0]
    return (<int32_t*>at)[0] if cnp.PyArray_ITEMSIZE(vector) == 4 else (<int64_t*>at)[0]
