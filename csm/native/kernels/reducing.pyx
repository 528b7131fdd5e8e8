# cython: cdivision=True
"""Reductions along the middle axis of a contiguous [outer, length, inner] tensor."""

from libc.stdint cimport int64_t

from csm.native.core.isa cimport Map, find_map
from csm.native.core.kernel cimport Kernel, count_tasks, divide_up
from csm.native.kernels.moving cimport Indexed
from csm.native.kernels.rows cimport prefetch


cdef enum:
    # Longer runs are halved first, so that the error of a sum grows slowly with its length.
    LONGEST_ROW = 4096
    LONGEST_COLUMN = 128
    BAND = 128
    FLOATS_PER_LINE = 16


cdef struct Block:
    Py_ssize_t row, rows, column, columns


cdef class Reduction(Kernel):
    """`function` is "add", "maximum" or "minimum". Columns count words of four bytes."""

    cdef Map along_rows, down_columns, combine
    cdef Py_ssize_t outer, length, inner, bands, span

    def __init__(self, *, function, outer, length, inner, threads, dtype="float32"):
        self.along_rows = find_map(f"{function}_rows_{dtype}")
        self.down_columns = find_map(f"{function}_columns_{dtype}")
        self.combine = find_map(f"{function}_{dtype}")
        self.span = 2 if dtype.endswith("64") else 1
        self.outer, self.length, self.inner = outer, length, inner * self.span
        self.bands = divide_up(self.inner, BAND)
        self.flops = outer * length * inner
        self.tasks = count_tasks(self.flops / 4, self.outer * self.bands, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t piece, row, column, width, pieces = self.outer * self.bands
        for piece in range(pieces * task // self.tasks, pieces * (task + 1) // self.tasks):
            row, column = piece // self.bands, piece % self.bands * BAND
            width = min(<Py_ssize_t>BAND, self.inner - column)
            if not self._reduce(
                <float*>operands[0] + row * self.inner + column,
                operands,
                Block(row * self.length, self.length, column, width),
            ):
                return False
        return True

    cdef bint _reduce(self, float* out, char** operands, Block block) noexcept nogil:
        cdef float first[BAND]
        cdef float second[BAND]
        cdef const void* sources[LONGEST_COLUMN]
        if self.inner == self.span and block.rows <= LONGEST_ROW:
            sources[0] = <float*>operands[1] + block.row * self.span
            self.along_rows(out, sources, 1, block.rows)
            return True
        if block.rows <= LONGEST_COLUMN:
            if not self._list_rows(sources, operands, block):
                return False
            self.down_columns(out, sources, block.rows, block.columns // self.span)
            return True
        cdef Block upper = block, lower = block
        upper.rows //= 2
        lower.row, lower.rows = block.row + upper.rows, block.rows - upper.rows
        if not (self._reduce(first, operands, upper) and self._reduce(second, operands, lower)):
            return False
        sources[0], sources[1] = <void*>first, <void*>second
        self.combine(out, sources, block.columns // self.span, 1)
        return True

    cdef bint _list_rows(self, const void** rows, char** operands, Block block) noexcept nogil:
        cdef Py_ssize_t row
        for row in range(block.rows):
            rows[row] = <float*>operands[1] + (block.row + row) * self.inner + block.column
        return True


cdef class GatheredReduction(Reduction):
    """Of the rows that `gather` would pick, which are read where they lie. It has its operands."""

    cdef Indexed gather

    def __init__(self, *, Indexed gather not None, function, length, threads):
        outer, inner = gather.count // length, gather.row_bytes // sizeof(float)
        assert gather.outer == 1 and inner > 1
        super().__init__(
            function=function, outer=outer, length=length, inner=inner, threads=threads
        )
        self.gather = gather

    cdef bint _list_rows(self, const void** rows, char** operands, Block block) noexcept nogil:
        cdef Py_ssize_t row
        cdef int64_t index
        for row in range(block.rows):
            index = self.gather._index(operands, block.row + row)
            if not 0 <= index < self.gather.limit:
                return False
            rows[row] = <float*>operands[1] + index * self.inner + block.column
            prefetch(rows[row])  # the CPU follows on by itself, given two lines
            prefetch(<float*>rows[row] + FLOATS_PER_LINE)
        return True

    cdef str explain_failure(self, char** operands):
        return self.gather.explain_failure(operands)
