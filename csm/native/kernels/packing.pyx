# cython: cdivision=True
"""The right-hand matrix of a product, as panels: bands of columns, each stored row by row.

Every panel is as wide as the microkernel's tile, except the last, which is padded with zeros to a
whole number of vectors. The elements are of any width, and keep it.
"""

from libc.string cimport memcpy, memset

from csm.native.core.float_mode cimport FLUSH_DENORMALS, restore_floats, standard_floats
from csm.native.core.isa cimport Microkernels, microkernels
from csm.native.core.kernel cimport count_tasks, round_up
from csm.native.kernels.walk cimport copy_run

import math

import numpy as np

from csm.native.core.alignment import aligned_empty

cnp.import_array()

cdef const Microkernels* micro = microkernels()

cdef enum:
    # Reading this many rows for all the panels at once keeps the source in the cache.
    ROWS_AT_ONCE = 32
    # A band and its copy stay in the second-level cache.
    BAND_FLOATS = 48 * 1024
    TALLEST_BAND = 128
    SHORTEST_SLICE = 256  # bytes


cdef inline Py_ssize_t _elements(Py_ssize_t lanes, Py_ssize_t itemsize) noexcept nogil:
    """A double takes two lanes, and anything narrower takes one."""
    return lanes // 2 if itemsize == 8 else lanes


cdef inline Py_ssize_t _padded(Py_ssize_t columns, Py_ssize_t itemsize) noexcept nogil:
    return round_up(columns, _elements(micro.lanes, itemsize))


cdef void pack_panel(
    char* panel, const char* matrix, Py_ssize_t row_stride, Py_ssize_t column_stride,
    Py_ssize_t depth, Py_ssize_t width, Py_ssize_t itemsize,
) noexcept nogil:
    cdef Py_ssize_t row, padded = _padded(width, itemsize), span = itemsize // 4
    if column_stride == 1 and span:
        micro.copy_padded(<float*>panel, <float*>matrix, row_stride * span, depth, width * span)
        return
    if padded > width:
        memset(panel, 0, depth * padded * itemsize)
    if row_stride == 1 and span == 1:
        micro.transpose(<float*>panel, padded, <float*>matrix, column_stride, width, depth)
        return
    for row in range(depth):
        copy_run(
            panel + row * padded * itemsize, itemsize,
            matrix + row * row_stride * itemsize, column_stride * itemsize, width, itemsize,
        )


cdef class _Packing(Kernel):
    cdef Py_ssize_t count, depth, columns, matrix_stride, row_stride, column_stride, itemsize

    def __init__(self, cnp.ndarray matrices, int threads):
        self.count, self.depth, self.columns = (<object>matrices).shape
        self.itemsize = cnp.PyArray_ITEMSIZE(matrices)
        strides = [stride // self.itemsize for stride in (<object>matrices).strides]
        self.matrix_stride, self.row_stride, self.column_stride = strides
        self.tasks = count_tasks(cnp.PyArray_SIZE(matrices) / 8, self.depth, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t index, row, rows, end = self.depth * (task + 1) // self.tasks
        cdef Py_ssize_t size = self.depth * _padded(self.columns, self.itemsize)
        for index in range(self.count):
            row = self.depth * task // self.tasks
            while row < end:
                rows = min(end - row, ROWS_AT_ONCE if self.column_stride == 1 else end)
                self._pack_rows(
                    operands[0] + index * size * self.itemsize,
                    operands[1] + index * self.matrix_stride * self.itemsize, row, rows,
                )
                row += rows
        return True

    cdef void _pack_rows(
        self, char* panels, const char* matrix, Py_ssize_t row, Py_ssize_t rows
    ) noexcept nogil:
        cdef Py_ssize_t width, column = 0, size = self.itemsize
        while column < self.columns:
            width = min(_elements(micro.panel_width, size), self.columns - column)
            pack_panel(
                panels + (column * self.depth + row * _padded(width, size)) * size,
                matrix + (row * self.row_stride + column * self.column_stride) * size,
                self.row_stride, self.column_stride, rows, width, size,
            )
            column += width


cdef class _PackingBands(_Packing):
    """Turns each band of `depth` rows, where it lies, into the panels of just those rows."""

    def __init__(self, cnp.ndarray bands, int threads):
        super().__init__(bands, threads)
        self.scratch_bytes = self.depth * self.columns * self.itemsize
        self.tasks = count_tasks(cnp.PyArray_SIZE(bands) / 8, self.count, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t index
        cdef char* band
        for index in range(self.count * task // self.tasks, self.count * (task + 1) // self.tasks):
            band = operands[0] + index * self.scratch_bytes
            memcpy(scratch, band, self.scratch_bytes)
            self._pack_rows(band, scratch, 0, self.depth)
        return True


cdef class _JoiningBands(Kernel):
    """Brings the bands' parts of each panel together, by following the permutation's cycles.

    It moves blocks, each as large as one vector's columns of a band. A task has a slice of each.
    """

    cdef Py_ssize_t bands, band_blocks, block_bytes

    def __init__(self, cnp.ndarray bands, int threads):
        self.bands, rows, columns = (<object>bands).shape
        cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(bands)
        self.band_blocks = columns // _elements(micro.lanes, itemsize)
        self.block_bytes = rows * _elements(micro.lanes, itemsize) * itemsize
        self.scratch_bytes = self.block_bytes + self.bands * self.band_blocks
        most = min(threads, max(self.block_bytes // SHORTEST_SLICE, 1))
        self.tasks = count_tasks(cnp.PyArray_SIZE(bands) / 8, most, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t start = self.block_bytes * task // self.tasks
        cdef Py_ssize_t size = self.block_bytes * (task + 1) // self.tasks - start
        cdef Py_ssize_t first, block, source, step = self.block_bytes
        cdef char* slices = operands[0] + start
        cdef char* is_filled = scratch + self.block_bytes
        memset(is_filled, 0, self.bands * self.band_blocks)
        for first in range(self.bands * self.band_blocks):
            if is_filled[first]:
                continue
            memcpy(scratch, slices + first * step, size)
            block, source = first, self._source_of(first)
            while source != first:
                memcpy(slices + block * step, slices + source * step, size)
                is_filled[source] = True
                block, source = source, self._source_of(source)
            memcpy(slices + block * step, scratch, size)
        return True

    cdef Py_ssize_t _source_of(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t full = micro.panel_width // micro.lanes
        cdef Py_ssize_t before = block // (full * self.bands) * full
        cdef Py_ssize_t width = min(full, self.band_blocks - before)
        cdef Py_ssize_t place = block - before * self.bands
        return place // width * self.band_blocks + before + place % width


cdef cnp.ndarray rearranged(Kernel kernel, cnp.ndarray source, Py_ssize_t size, Pool pool):
    """`size` elements that start on a cache line, as `kernel` makes them from `source`."""
    cdef cnp.ndarray target = aligned_empty((size,), (<object>source).dtype)
    cdef char* operands[2]
    operands[0], operands[1] = target.data, source.data
    with nogil:
        mode = standard_floats(FLUSH_DENORMALS)  # as on the other threads
        pool.run(kernel, operands, NULL)
        restore_floats(mode)
    return target


def packed_size(matrices):
    count, depth, columns = matrices.shape
    return count * depth * _padded(columns, matrices.itemsize)


def pack(matrices, Pool pool not None):
    """The panels of each matrix in an array of shape [count, depth, columns]."""
    return rearranged(_Packing(matrices, pool.threads), matrices, packed_size(matrices), pool)


def pack_in_place(cnp.ndarray matrix not None, Pool pool not None):
    """For a contiguous matrix that needs no padding. New pages would cost more than the packing."""
    depth, columns = (<object>matrix).shape
    assert cnp.PyArray_ISCARRAY(matrix) and columns == _padded(columns, matrix.itemsize)
    rows = math.gcd(depth, TALLEST_BAND)
    while rows > 1 and rows * columns > BAND_FLOATS:
        rows //= 2
    bands = matrix.reshape(-1, rows, columns)
    cdef Kernel first = _PackingBands(bands, pool.threads)
    cdef Kernel second = _JoiningBands(bands, pool.threads)
    cdef cnp.ndarray panels = matrix.reshape(-1)
    cdef cnp.ndarray scratch = np.empty(max(map(pool.scratch_bytes, (first, second))), np.uint8)
    cdef char* memory = panels.data
    with nogil:  # nothing may fail from here on, or the matrix would be lost
        pool.run(first, &memory, scratch.data)
        pool.run(second, &memory, scratch.data)
    return panels


def unpack(packed, matrices):
    """Undo `pack`, into `matrices`."""
    count, depth, columns = matrices.shape
    panels = packed.reshape(count, -1)
    full = _elements(micro.panel_width, packed.itemsize)
    for start in range(0, columns, full):
        width = min(full, columns - start)
        panel = panels[:, start * depth : (start + _padded(width, packed.itemsize)) * depth]
        matrices[..., start : start + width] = panel.reshape(count, depth, -1)[..., :width]
