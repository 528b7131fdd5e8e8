# cython: boundscheck=False, wraparound=False, cdivision=True
"""Shortcuts for ops that convert, compare and reduce elements."""

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.float cimport FLT_MAX
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from csm.ops.integers cimport LARGEST_UNASKED, MAX_RANK, integer_array, read_integers, reshaped

from numpy import equal, not_equal

from csm.dtypes import DType

cnp.import_array()
cdef object INT32 = DType.int32, INT64 = DType.int64


def cast(target, cnp.ndarray x):
    cdef cnp.npy_intp values[MAX_RANK]
    if (target is INT32 or target is INT64) and read_integers(x, values) >= 0:
        return integer_array(values, x.ndim, x.shape, target is INT64)
    return x.astype(target.numpy, copy=False) if cnp.PyArray_SIZE(x) <= LARGEST_UNASKED else None


def add_all(cnp.ndarray first, *others):
    cdef cnp.ndarray tensor
    total = first
    for tensor in others:
        if not cnp.PyArray_SAMESHAPE(tensor, first):
            return None
        total = total + tensor
    return total


def select(condition, then, otherwise):
    return cnp.PyArray_Where(condition, then, otherwise)


def select_rows(cnp.ndarray condition, cnp.ndarray then, cnp.ndarray otherwise):
    fits = cnp.PyArray_SAMESHAPE(then, otherwise) and cnp.PyArray_SAMESHAPE(condition, then)
    return cnp.PyArray_Where(condition, then, otherwise) if fits else None


def equals(bint wanted, cnp.ndarray x, cnp.ndarray y):
    if not cnp.PyArray_ISOBJECT(x):
        return (equal if wanted else not_equal)(x, y)
    if y.ndim or not cnp.PyArray_ISCARRAY_RO(x):
        return None
    cdef bytes text = y.item()
    cdef cnp.ndarray answers = cnp.PyArray_EMPTY(x.ndim, x.shape, cnp.NPY_BOOL, False)
    cdef PyObject** items = <PyObject**>x.data
    cdef Py_ssize_t index, size = len(text)
    cdef bint is_same
    for index in range(cnp.PyArray_SIZE(x)):
        if type(<object>items[index]) is not bytes:
            return None
        item = <bytes>items[index]
        is_same = len(item) == size and (size == 0 or memcmp(<char*>item, <char*>text, size) == 0)
        answers.data[index] = is_same == wanted
    return answers


def reduce(reduction, keeps_axes, cnp.ndarray x, cnp.ndarray axes):
    cdef cnp.npy_intp axis[MAX_RANK]
    if read_integers(axes, axis) != 1 or x.ndim == 0 or cnp.PyArray_SIZE(x) == 0:
        return None
    if x.ndim == 1 == x.shape[0] and axis[0] in (0, -1):  # as with the size of a batch
        return x if keeps_axes else reshaped(x, axis, 0)
    return reduction(x, axis[0], x.dtype, None, keeps_axes)


def position_of_largest(dtype, cnp.ndarray x, cnp.ndarray axes):
    cdef cnp.npy_intp axis[MAX_RANK]
    cdef Py_ssize_t index
    cdef bint is_unusual = False
    if axes.ndim or read_integers(axes, axis) != 1:
        return None
    if not (x.ndim and cnp.PyArray_SIZE(x) and cnp.PyArray_ISCARRAY_RO(x)):
        return None
    for index in range(cnp.PyArray_SIZE(x)):  # NumPy would choose a NaN, unlike TensorFlow
        is_unusual |= not (<float*>x.data)[index] > -FLT_MAX
    return None if is_unusual else x.argmax(axis[0]).astype(dtype.numpy)


def upper_bound(dtype, cnp.ndarray rows, cnp.ndarray values):
    """In one row of float32, which is how features are put in buckets."""
    if not (rows.ndim == values.ndim == 2 and rows.shape[0] == values.shape[0] == 1):
        return None
    if not (cnp.PyArray_ISCARRAY_RO(rows) and cnp.PyArray_ISCARRAY_RO(values)):
        return None
    cdef cnp.ndarray positions = cnp.PyArray_EMPTY(2, values.shape, cnp.NPY_INT64, False)
    cdef Py_ssize_t index, low, high, middle
    for index in range(values.shape[1]):
        low, high = 0, rows.shape[1]
        while low < high:
            middle = (low + high) // 2
            if (<float*>values.data)[index] < (<float*>rows.data)[middle]:
                high = middle
            else:
                low = middle + 1
        (<int64_t*>positions.data)[index] = low
    return positions.astype(dtype.numpy, copy=False)
