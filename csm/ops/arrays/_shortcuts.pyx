# cython: boundscheck=False, wraparound=False, cdivision=True
"""Shortcuts for ops that reshape, join and slice tensors."""

cimport numpy as cnp
from cpython.slice cimport PySlice_AdjustIndices
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy

from csm.ops.integers cimport (
    LARGEST_UNASKED, MAX_RANK, integer_array, is_flat_numbers, new_of, read_integers, read_vector,
    reshaped,
)

import numpy as np

from csm.dtypes import DType

cnp.import_array()

cdef object empty = np.empty, INT64 = DType.int64


def shape_of(dtype, cnp.ndarray x):
    cdef cnp.npy_intp axis, rank = x.ndim
    for axis in range(rank):
        if x.shape[axis] > INT32_MAX:
            return None
    return integer_array(x.shape, 1, &rank, dtype is INT64)


def size_of(dtype, cnp.ndarray x):
    cdef cnp.npy_intp size = cnp.PyArray_SIZE(x)
    return integer_array(&size, 0, NULL, dtype is INT64) if size <= INT32_MAX else None


def reshape(cnp.ndarray x, cnp.ndarray shape):
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int axis, rank = read_vector(shape, sizes)
    cdef int kept = 0, unknown = 0
    for axis in range(rank):
        if sizes[axis] < -1:
            return None
        unknown += sizes[axis] < 0
        kept += rank == x.ndim and sizes[axis] == x.shape[axis] != 0
    if rank == x.ndim == kept + unknown and unknown < 2:
        return x
    return reshaped(x, sizes, rank) if rank >= 0 else None


def expand_dims(cnp.ndarray x, cnp.ndarray axis):
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int index, rank = x.ndim + 1
    if read_integers(axis, sizes) != 1 or rank > MAX_RANK or not -rank <= sizes[0] < rank:
        return None
    cdef int place = sizes[0] + rank if sizes[0] < 0 else sizes[0]
    for index in range(rank):
        sizes[index] = 1 if index == place else x.shape[index - (index > place)]
    return reshaped(x, sizes, rank)


def squeeze(tuple axes, x):
    return x.squeeze(axes or None) if x.ndim else None


def stack(*tensors):
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef cnp.ndarray first = tensors[0], tensor
    for tensor in tensors:
        if not cnp.PyArray_SAMESHAPE(tensor, first) or first.ndim >= MAX_RANK:
            return None
    sizes[0] = len(tensors)
    memcpy(sizes + 1, first.shape, first.ndim * sizeof(cnp.npy_intp))
    if _are_small_and_flat(tensors):
        return _interleave(tensors, new_of(first, first.ndim + 1, sizes), 1)
    stacked = empty((len(tensors), *tensors[0].shape), first.dtype)
    for index, tensor in enumerate(tensors):
        stacked[index, ...] = tensor
    return stacked


def concatenate(*inputs):
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef tuple tensors = inputs[: len(inputs) - 1]
    cdef cnp.ndarray last = inputs[len(tensors)], first = inputs[0], tensor
    if last.ndim or read_integers(last, sizes) != 1 or not -first.ndim <= sizes[0] < first.ndim:
        return None
    cdef int axis, joined = sizes[0] + first.ndim if sizes[0] < 0 else sizes[0]
    if first.ndim > MAX_RANK or not _are_small_and_flat(tensors):
        return cnp.PyArray_Concatenate(tensors, joined)
    memcpy(sizes, first.shape, first.ndim * sizeof(cnp.npy_intp))
    sizes[joined] = 0
    for tensor in tensors:
        if tensor.ndim != first.ndim:
            return None
        for axis in range(first.ndim):
            if axis != joined and tensor.shape[axis] != sizes[axis]:
                return None
        sizes[joined] += tensor.shape[joined]
    rows = cnp.PyArray_MultiplyList(sizes, joined)
    return _interleave(tensors, new_of(first, first.ndim, sizes), rows)


cdef bint _are_small_and_flat(tuple tensors) except -1:
    cdef cnp.ndarray tensor, first = tensors[0]
    for tensor in tensors:
        if not is_flat_numbers(tensor) or cnp.PyArray_TYPE(tensor) != cnp.PyArray_TYPE(first):
            return False
        if not 0 < cnp.PyArray_SIZE(tensor) <= LARGEST_UNASKED:
            return False
    return True


cdef cnp.ndarray _interleave(tuple tensors, cnp.ndarray joined, Py_ssize_t rows):
    """Each row of `joined` becomes that row of each of the tensors in turn."""
    cdef Py_ssize_t row, size, offset = 0, length = cnp.PyArray_NBYTES(joined) // rows
    cdef cnp.ndarray tensor
    for tensor in tensors:
        size = cnp.PyArray_NBYTES(tensor) // rows
        for row in range(rows):
            memcpy(joined.data + row * length + offset, tensor.data + row * size, size)
        offset += size
    return joined


def fill(cnp.ndarray shape, cnp.ndarray value):
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int axis, rank = read_vector(shape, sizes)
    if rank < 0 or value.ndim or not _is_small(sizes, rank):
        return None
    cdef cnp.ndarray filled
    if is_flat_numbers(value):
        filled = new_of(value, rank, sizes)
        _repeat(filled.data, value.data, cnp.PyArray_ITEMSIZE(value), cnp.PyArray_SIZE(filled))
    else:
        filled = empty([sizes[axis] for axis in range(rank)], value.dtype)
        cnp.PyArray_CopyInto(filled, value)
    return filled


cdef inline void _repeat(char* out, const char* run, Py_ssize_t size, Py_ssize_t count) noexcept:
    cdef Py_ssize_t done = size, total = size * count
    if total and out != run:
        memcpy(out, run, size)
    while done < total:
        memcpy(out + done, out, min(done, total - done))
        done *= 2


def zeros_like(cnp.ndarray x):
    if cnp.PyArray_SIZE(x) > LARGEST_UNASKED:
        return None
    return cnp.PyArray_ZEROS(x.ndim, x.shape, cnp.PyArray_TYPE(x), False)


def tile(cnp.ndarray x, cnp.ndarray multiples):
    cdef cnp.npy_intp counts[MAX_RANK]
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int axis, rank = x.ndim
    if read_vector(multiples, counts) != rank or 2 * rank > MAX_RANK:
        return None
    for axis in range(rank):
        sizes[2 * axis], sizes[2 * axis + 1] = counts[axis], x.shape[axis]
    if not _is_small(sizes, 2 * rank):
        return None
    cdef cnp.ndarray tiled
    if is_flat_numbers(x):
        for axis in range(rank):
            sizes[axis] = counts[axis] * x.shape[axis]
        tiled = new_of(x, rank, sizes)
        if cnp.PyArray_SIZE(tiled):
            _tile(tiled.data, x.data, rank, x.shape, counts, cnp.PyArray_NBYTES(x))
        return tiled
    tiled = empty([counts[axis] * x.shape[axis] for axis in range(rank)], x.dtype)
    copies = reshaped(tiled, sizes, 2 * rank)
    for axis in range(rank):
        sizes[2 * axis] = 1
    cnp.PyArray_CopyInto(copies, reshaped(x, sizes, 2 * rank))
    return tiled


cdef Py_ssize_t _tile(
    char* out, const char* x, int rank, cnp.npy_intp* sizes, cnp.npy_intp* counts, Py_ssize_t size
) noexcept:
    """How many bytes it writes, from the `size` bytes at `x`."""
    cdef Py_ssize_t row, written = 0
    if rank <= 1:
        _repeat(out, x, size, counts[0] if rank else 1)
        return size * (counts[0] if rank else 1)
    size //= sizes[0]
    for row in range(sizes[0]):
        written += _tile(out + written, x + row * size, rank - 1, sizes + 1, counts + 1, size)
    _repeat(out, out, written, counts[0])
    return written * counts[0]


cdef cnp.ndarray _part_of(cnp.ndarray vector, cnp.npy_intp start, cnp.npy_intp count, int rank):
    """A copy, which for a shape is made sooner than a view."""
    cdef cnp.ndarray part = new_of(vector, rank, &count)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(vector)
    memcpy(part.data, vector.data + start * size, count * size)
    return part


cdef inline bint _is_short_vector(cnp.ndarray x) noexcept:
    return x.ndim == 1 and x.shape[0] <= MAX_RANK and is_flat_numbers(x)


def strided_slice(
    long open_begins, long open_ends, long ellipses, long new_axes, long shrunk,
    cnp.ndarray x, cnp.ndarray begin, cnp.ndarray end, cnp.ndarray strides,
):
    cdef cnp.npy_intp starts[MAX_RANK]
    cdef cnp.npy_intp stops[MAX_RANK]
    cdef cnp.npy_intp steps[MAX_RANK]
    cdef int place, count = read_vector(begin, starts)
    if not 0 < count == read_vector(end, stops) == read_vector(strides, steps):
        return None
    if ellipses >> count or ellipses & (new_axes | shrunk) or new_axes & shrunk:
        return None
    if count == 1 == steps[0] and not ellipses | new_axes and _is_short_vector(x):
        if shrunk & 1:
            starts[0] += x.shape[0] if starts[0] < 0 else 0
            return _part_of(x, starts[0], 1, 0) if 0 <= starts[0] < x.shape[0] else None
        starts[0] = 0 if open_begins & 1 else starts[0]
        stops[0] = x.shape[0] if open_ends & 1 else stops[0]
        length = PySlice_AdjustIndices(x.shape[0], <Py_ssize_t*>starts, <Py_ssize_t*>stops, 1)
        return _part_of(x, starts[0], length, 1)
    cdef list index = []
    for place in range(count):
        if steps[place] == 0 or (shrunk >> place & 1 and steps[place] < 0):
            return None
        if ellipses >> place & 1:
            index.append(...)
        elif new_axes >> place & 1:
            index.append(None)
        elif shrunk >> place & 1:
            index.append(starts[place])
        else:
            start = None if open_begins >> place & 1 else starts[place]
            stop = None if open_ends >> place & 1 else stops[place]
            index.append(slice(start, stop, steps[place]))
    if not ellipses:
        index.append(...)  # so that the result is an array even if it has no axes
    return x[tuple(index)]


def slice_box(cnp.ndarray x, cnp.ndarray begin, cnp.ndarray size):
    cdef cnp.npy_intp starts[MAX_RANK]
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int axis
    if not 0 < x.ndim == read_vector(begin, starts) == read_vector(size, sizes):
        return None
    for axis in range(x.ndim):
        if not 0 <= starts[axis] <= x.shape[axis]:
            return None
        if not -1 <= sizes[axis] <= x.shape[axis] - starts[axis]:
            return None
        if sizes[axis] < 0:
            sizes[axis] = x.shape[axis] - starts[axis]
    if _is_short_vector(x):
        return _part_of(x, starts[0], sizes[0], 1)
    return x[tuple([slice(starts[axis], starts[axis] + sizes[axis]) for axis in range(x.ndim)])]


cdef bint _is_small(const cnp.npy_intp* sizes, int rank) noexcept:
    cdef double total = 1
    for axis in range(rank):
        total *= max(sizes[axis], 1)
        if sizes[axis] < 0:
            return False
    return total <= LARGEST_UNASKED
