# cython: cdivision=True
"""Kernels that move elements without looking at them: transposes, and rows chosen by index."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from csm.native.core.isa cimport Microkernels, microkernels
from csm.native.core.kernel cimport Kernel, count_tasks, divide_up
from csm.native.kernels.rows cimport copy_row, prefetch
from csm.native.kernels.walk cimport Cursor, Walk, seek, walk_of

import math

cdef const Microkernels* micro = microkernels()

cdef enum:
    BAND = 64
    ROWS_AHEAD = 8
    CACHED_WORDS = 64 * 1024


cdef class Transpose(Kernel):
    """A contiguous copy of a tensor of four-byte elements that is contiguous along `axis`."""

    cdef Walk sources, targets
    cdef Py_ssize_t rows, columns, row_stride, column_stride, bands, pieces

    def __init__(self, *, shape, strides, axis, threads):
        dense = [math.prod(shape[index + 1 :]) for index in range(len(shape))]
        others = [index for index in range(len(shape) - 1) if index != axis]
        outer = (1, *[shape[index] for index in others])
        self.sources = walk_of(outer, (0, *[strides[index] for index in others]), 4)
        self.targets = walk_of(outer, (0, *[dense[index] for index in others]), 4)
        self.rows, self.row_stride = shape[-1], strides[-1]
        self.columns, self.column_stride = shape[axis], dense[axis]
        self.bands = divide_up(self.columns, BAND)
        self.pieces = math.prod(outer) * self.bands
        self.tasks = count_tasks(math.prod(shape), self.pieces, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Cursor source, target
        cdef Py_ssize_t piece, column, pieces = self.pieces
        for piece in range(pieces * task // self.tasks, pieces * (task + 1) // self.tasks):
            seek(&self.sources, &source, piece // self.bands)
            seek(&self.targets, &target, piece // self.bands)
            column = piece % self.bands * BAND
            micro.transpose(
                <float*>(operands[0] + target.offset) + column * self.column_stride,
                self.column_stride,
                <float*>(operands[1] + source.offset) + column,
                self.row_stride,
                self.rows,
                min(<Py_ssize_t>BAND, self.columns - column),
            )
        return True


cdef class Indexed(Kernel):
    """Operand 2 holds `count` indices, each of `index_size` bytes, into `limit` rows."""

    def __init__(self, *, count, limit, row_bytes, index_size, outer=1, threads=1):
        self.count, self.limit, self.row_bytes = count, limit, row_bytes
        self.index_size, self.outer = index_size, outer
        self.tasks = count_tasks(outer * count * (20 + row_bytes / 8), outer * count, threads)

    cdef str explain_failure(self, char** operands):
        for position in range(self.count):
            index = self._index(operands, position)
            if not 0 <= index < self.limit:
                return f"index {index}, at position {position}, is not in [0, {self.limit})"
        return "the indices changed during the call"


cdef class GatherRows(Indexed):
    """out[o, i] = table[o, indices[i]], for each o below `outer`. The table is operand 1."""

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        if self.row_bytes == 4 and self.limit <= CACHED_WORDS:
            return self._copy(operands, task, 4, False)
        return self._copy(operands, task, self.row_bytes, True)

    @cython.final
    cdef inline bint _copy(
        self, char** given, Py_ssize_t task, Py_ssize_t size, bint looks_ahead
    ) noexcept nogil:
        cdef char* operands[3]  # copies, which no row that is written can alias
        memcpy(operands, given, sizeof(operands))
        cdef Py_ssize_t count = self.count, limit = self.limit, index_size = self.index_size
        cdef Py_ssize_t total = self.outer * count, row, line
        cdef Py_ssize_t first = total * task // self.tasks, position = first % count
        cdef const char* table = operands[1] + first // count * limit * size
        cdef int64_t index
        for row in range(first, total * (task + 1) // self.tasks):
            if looks_ahead and position + ROWS_AHEAD < count:
                index = index_at(operands[2], index_size, position + ROWS_AHEAD)
                if 0 <= index < limit:
                    for line in range(0, min(size, 512), 64):
                        prefetch(table + index * size + line)
            index = index_at(operands[2], index_size, position)
            if not 0 <= index < limit:
                return False
            copy_row(operands[0] + row * size, table + index * size, size)
            position += 1
            if position == count:
                position, table = 0, table + limit * size
        return True


cdef class PutRows(Indexed):
    """out[indices[i]] = rows[i], leaving the other rows as they are. The rows are operand 1."""

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t row, size = self.row_bytes
        cdef int64_t index
        for row in range(self.count * task // self.tasks, self.count * (task + 1) // self.tasks):
            index = self._index(operands, row)
            if not 0 <= index < self.limit:
                return False
            memcpy(operands[0] + index * size, operands[1] + row * size, size)
        return True
