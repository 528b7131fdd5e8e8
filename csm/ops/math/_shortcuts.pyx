# cython: boundscheck=False, wraparound=False, cdivision=True
"""Shortcuts for ops that convert, compare and reduce elements."""

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from csm.ops._calling cimport apply_pairwise
from csm.ops.integers cimport (
    LARGEST_UNASKED, MAX_RANK, integer_array, is_flat_numbers, new_of, read_integers, reshaped,
)

import numpy as np

from csm.dtypes import DType

cdef enum:
    FEW = 128  # elements, which are copied one by one sooner than NumPy could start

cnp.import_array()
cdef cnp.ufunc add = np.add, equal = np.equal, not_equal = np.not_equal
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
        total = apply_pairwise(add, total, tensor)
    return total


cpdef select(cnp.ndarray condition, cnp.ndarray then, cnp.ndarray otherwise):
    cdef Py_ssize_t index, count = cnp.PyArray_SIZE(condition), size = cnp.PyArray_ITEMSIZE(then)
    cdef Py_ssize_t[2] steps = [_step_beside(otherwise, condition), _step_beside(then, condition)]
    if (
        min(steps[0], steps[1]) < 0 or count > FEW or not is_flat_numbers(condition)
        or cnp.PyArray_TYPE(then) != cnp.PyArray_TYPE(otherwise)
    ):
        return cnp.PyArray_Where(condition, then, otherwise)
    cdef cnp.ndarray chosen = new_of(then, condition.ndim, condition.shape)
    for index in range(count):
        if condition.data[index]:
            memcpy(chosen.data + index * size, then.data + index * steps[1], size)
        else:
            memcpy(chosen.data + index * size, otherwise.data + index * steps[0], size)
    return chosen


cdef inline Py_ssize_t _step_beside(cnp.ndarray x, cnp.ndarray model) noexcept:
    """In bytes, from one element to the next, or -1 unless `x` is a scalar or has that shape."""
    if not is_flat_numbers(x):
        return -1
    return 0 if not x.ndim else cnp.PyArray_ITEMSIZE(x) if cnp.PyArray_SAMESHAPE(x, model) else -1


def select_rows(cnp.ndarray condition, cnp.ndarray then, cnp.ndarray otherwise):
    fits = cnp.PyArray_SAMESHAPE(then, otherwise) and cnp.PyArray_SAMESHAPE(condition, then)
    return select(condition, then, otherwise) if fits else None


def equals(bint wanted, cnp.ndarray x, cnp.ndarray y):
    if not cnp.PyArray_ISOBJECT(x):
        return apply_pairwise(equal if wanted else not_equal, x, y)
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


def reduce(reduction, bint keeps_axes, cnp.ndarray x, cnp.ndarray axes):
    cdef cnp.npy_intp named[MAX_RANK]
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int index, axis, rank = 0, count = read_integers(axes, named)
    cdef uint64_t reduced = 0
    cdef cnp.npy_intp terms = 1
    if count < 1 or x.ndim > MAX_RANK or cnp.PyArray_SIZE(x) == 0:
        return None
    for index in range(count):
        if not -x.ndim <= named[index] < x.ndim:
            return None
        axis = named[index] + x.ndim if named[index] < 0 else named[index]
        if reduced >> axis & 1:
            return None
        reduced, terms = reduced | <uint64_t>1 << axis, terms * x.shape[axis]
    if terms > 1:
        if cnp.PyArray_ISFLOAT(x) and terms > FEW:  # the kernel sees to it that no sum drifts
            return None
        return reduction(x, tuple([named[i] for i in range(count)]), x.dtype, None, keeps_axes)
    for axis in range(x.ndim):  # as with a batch of one row
        if keeps_axes or not reduced >> axis & 1:
            sizes[rank], rank = x.shape[axis], rank + 1
    return reshaped(x, sizes, rank)


def count_in_rows(bint binary, cnp.ndarray values, cnp.ndarray size, cnp.ndarray weights):
    """Without weights, in float32, which is how features are encoded."""
    cdef cnp.npy_intp sizes[MAX_RANK]
    if size.ndim or read_integers(size, &sizes[1]) != 1 or cnp.PyArray_SIZE(weights):
        return None
    if not (0 < values.ndim <= 2 and cnp.PyArray_SIZE(values) and 0 < sizes[1] <= LARGEST_UNASKED):
        return None
    sizes[0] = values.shape[0] if values.ndim == 2 else 1
    if sizes[0] * sizes[1] > LARGEST_UNASKED:
        return None
    cdef cnp.ndarray wide = cnp.PyArray_FROM_OTF(values, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.npy_intp* shape = &sizes[2 - values.ndim]
    cdef cnp.ndarray counts = cnp.PyArray_ZEROS(values.ndim, shape, cnp.NPY_FLOAT32, False)
    cdef Py_ssize_t _, index, length = values.shape[values.ndim - 1]
    cdef const int64_t* value = <int64_t*>wide.data
    cdef float* bins = <float*>counts.data
    for _ in range(sizes[0]):
        for index in range(length):
            if value[index] < 0:
                return None
            if value[index] < sizes[1]:
                bins[value[index]] = 1 if binary else bins[value[index]] + 1
        value, bins = value + length, bins + sizes[1]
    return counts
