# cython: cdivision=True
# The elements of a strided tensor, in row-major order.

cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef enum:
    MAX_RANK = 8


cdef struct Walk:
    Py_ssize_t rank, itemsize
    Py_ssize_t shape[MAX_RANK]
    Py_ssize_t strides[MAX_RANK]  # in bytes


cdef struct Cursor:
    Py_ssize_t at[MAX_RANK]
    Py_ssize_t offset


cdef inline Walk walk_of(tuple shape, tuple strides, Py_ssize_t itemsize) except *:
    """`strides` count elements."""
    cdef Walk walk
    walk.rank, walk.itemsize = len(shape), itemsize
    if not 0 < walk.rank <= MAX_RANK:
        raise ValueError(f"a walk cannot have rank {walk.rank}")
    for axis in range(walk.rank):
        walk.shape[axis], walk.strides[axis] = shape[axis], strides[axis] * itemsize
    return walk


@cython.cdivision(True)
cdef inline void seek(const Walk* walk, Cursor* cursor, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t axis
    cursor.offset = 0
    for axis in range(walk.rank - 1, 0, -1):
        index, cursor.at[axis] = index // walk.shape[axis], index % walk.shape[axis]
        cursor.offset += cursor.at[axis] * walk.strides[axis]
    cursor.at[0] = index
    cursor.offset += index * walk.strides[0]


cdef inline Py_ssize_t left_in_row(const Walk* walk, const Cursor* cursor) noexcept nogil:
    return walk.shape[walk.rank - 1] - cursor.at[walk.rank - 1]


cdef inline void next_row(const Walk* walk, Cursor* cursor) noexcept nogil:
    cdef Py_ssize_t axis = walk.rank - 1
    while axis > 0:
        cursor.offset += walk.strides[axis - 1] - cursor.at[axis] * walk.strides[axis]
        cursor.at[axis] = 0
        axis -= 1
        cursor.at[axis] += 1
        if cursor.at[axis] < walk.shape[axis]:
            break


cdef inline void copy_run(
    char* to, Py_ssize_t to_step, const char* source, Py_ssize_t step, Py_ssize_t count,
    Py_ssize_t itemsize,
) noexcept nogil:
    cdef Py_ssize_t i
    if step == itemsize == to_step and count > 4:
        memcpy(to, source, count * itemsize)
    elif itemsize == 4:
        for i in range(count):
            (<uint32_t*>(to + i * to_step))[0] = (<uint32_t*>(source + i * step))[0]
    elif itemsize == 8:
        for i in range(count):
            (<uint64_t*>(to + i * to_step))[0] = (<uint64_t*>(source + i * step))[0]
    elif itemsize == 2:
        for i in range(count):
            (<uint16_t*>(to + i * to_step))[0] = (<uint16_t*>(source + i * step))[0]
    elif itemsize == 1:
        for i in range(count):
            to[i * to_step] = source[i * step]
    else:
        for i in range(count):
            memcpy(to + i * to_step, source + i * step, itemsize)
