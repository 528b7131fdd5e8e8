# cython: cdivision=True, boundscheck=False, wraparound=False
"""Float32 matrix products. The operands are out, left, right and `Epilogue`'s."""

from csm.native.kernels.epilogue_steps cimport epilogue_at, steps_of
from csm.native.core.isa cimport Epilogue, Microkernels, ProductJob, microkernels
from csm.native.core.kernel cimport count_tasks, divide_up, round_up
from csm.native.kernels.packing cimport pack_panel

import math


cdef extern from * nogil:
    """
    static _Thread_local unsigned turns;
    #define take_turn() (++turns % 2)
    """
    bint take_turn()

cdef const Microkernels* micro = microkernels()

cdef enum:
    # A block of the left matrix stays in the second-level cache while panels pass over it.
    LEFT_BLOCK_FLOATS = 64 * 1024
    MAX_BLOCK_ROWS = 384
    # This many rows of a panel stay in the cache while a block passes over them.
    CHUNK = 1024


cdef class Product(ByLines):
    """out[b] = left[b] @ right[b], for each b of a batch. Strides count floats.

    `batch` has a (size, left stride, right stride) for each of its axes. `right_strides` is for a
    row and a column, or None if the right operand is packed. Rows of `left` are contiguous.
    """

    def __init__(
        self, *, rows, depth, columns, left_stride, right_strides, batch, epilogue, threads
    ):
        self.rows, self.depth, self.columns, self.taps = rows, depth, columns, 1
        self.left_stride, self.out_stride, self.out_step = left_stride, columns, rows * columns
        self.packed = right_strides is None
        self.right_row_stride, self.right_column_stride = right_strides or (0, 0)
        self._configure(batch, epilogue, depth, 0, threads)

    cdef _configure(
        self, batch, epilogue, Py_ssize_t row_floats, Py_ssize_t row_bytes, int threads
    ):
        """Cut the work up. A row brings `row_floats` into the cache, and needs some scratch."""
        self.steps = steps_of(epilogue)
        self.batch_rank = len(batch)
        for axis, entry in enumerate(batch):
            self.batch[axis] = entry
        cdef Py_ssize_t count = math.prod([size for size, _, _ in batch])
        cdef Py_ssize_t tiles = divide_up(self.rows, micro.tile_rows)
        cdef Py_ssize_t panels = divide_up(self.columns, micro.panel_width)
        cdef Py_ssize_t fitting = min(max(LEFT_BLOCK_FLOATS // row_floats, 96), MAX_BLOCK_ROWS)
        self.flops = 2.0 * count * self.rows * self.taps * self.depth * self.columns
        # Few rows wait for the weights, not for the arithmetic.
        cdef double cycles = self.flops / (4 * micro.lanes) * max(1.0, 3.0 / self.rows)
        cdef Py_ssize_t wanted = count_tasks(cycles, count * tiles * panels, threads)
        wanted = divide_up(wanted, count)
        self.row_blocks = divide_up(self.rows, fitting)
        if self.rows >= self.columns and self.packed:
            self.row_blocks = max(self.row_blocks, min(wanted, 8 * threads, tiles // 4))
        # A thread that keeps to its rows finds them in its own cache at the next step, and pays
        # for that by reading all the weights.
        cdef double weights = <double>self.taps * self.depth * self.columns
        if wanted > 1 and self.packed and weights <= 2.0 * self.rows * (row_floats + self.columns):
            self.row_blocks = max(self.row_blocks, min(threads, tiles // 4))
        if self.row_blocks > threads or self.row_blocks > panels:
            self.row_blocks = min(round_up(self.row_blocks, threads), self.rows // micro.tile_rows)
        self.column_blocks = min(divide_up(wanted, self.row_blocks), panels)
        self.tasks = count * self.row_blocks * self.column_blocks

        self.chunk_depth = divide_up(self.depth, divide_up(self.depth, CHUNK))
        self.chunk_taps = min(max(CHUNK // self.depth, 1), self.taps)
        if self.rows == 1 and self.packed:
            self.chunk_depth = self.depth
        self.block_rows = (divide_up(tiles, self.row_blocks) + 1) * micro.tile_rows
        self.scratch_bytes = self.panel_offset = round_up(self.block_rows * row_bytes, 64)
        if not self.packed:
            self.scratch_bytes += CHUNK * micro.panel_width * sizeof(float)

    cdef Py_ssize_t _first_row(self, Py_ssize_t block) noexcept nogil:
        # Blocks are whole tiles, and the last takes the remainder, so none is a lone row.
        if block == self.row_blocks:
            return self.rows
        return self.rows // micro.tile_rows * block // self.row_blocks * micro.tile_rows

    cdef Py_ssize_t _first_column(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t panels = divide_up(self.columns, micro.panel_width)
        return min(panels * block // self.column_blocks * micro.panel_width, self.columns)

    cdef void _locate_rows(
        self, ProductJob* job, const float* left, Py_ssize_t first, char* scratch
    ) noexcept nogil:
        job.left, job.left_stride = left + first * self.left_stride, self.left_stride
        job.table = NULL

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Span rows = Span(0, self.rows), columns = Span(0, self.columns)
        cdef Py_ssize_t block, index = 0
        if self.tasks > 1:
            index, block = task // self.column_blocks, task % self.column_blocks
            columns = Span(self._first_column(block), self._first_column(block + 1))
            index, block = index // self.row_blocks, index % self.row_blocks
            rows = Span(self._first_row(block), self._first_row(block + 1))
        self._multiply_block(operands, index, rows, columns, scratch)
        return True

    cdef void run_lines(
        self, char** operands, Span span, Py_ssize_t lines, char* scratch
    ) noexcept nogil:
        """For a batch of one."""
        cdef Py_ssize_t width = self.rows // lines, end = span.end * width
        cdef Span rows = Span(0, span.first * width)
        while rows.end < end:
            rows.first = rows.end
            rows.end += divide_up(end - rows.first, divide_up(end - rows.first, self.block_rows))
            self._multiply_block(operands, 0, rows, Span(0, self.columns), scratch)

    cdef void _multiply_block(
        self, char** operands, Py_ssize_t index, Span rows, Span columns, char* scratch
    ) noexcept nogil:
        cdef Py_ssize_t axis, position, rest = index
        cdef const float* left = <float*>operands[1]
        cdef const float* right = <float*>operands[2]
        for axis in reversed(range(self.batch_rank)):
            rest, position = rest // self.batch[axis][0], rest % self.batch[axis][0]
            left += position * self.batch[axis][1]
            right += position * self.batch[axis][2]
        cdef ProductJob job
        job.rows, job.out_stride = rows.end - rows.first, self.out_stride
        self._locate_rows(&job, left, rows.first, scratch)

        cdef Py_ssize_t offset = index * self.out_step + rows.first * self.out_stride
        cdef Py_ssize_t channel = index * self.channel_step
        cdef float* spare_panel = <float*>(scratch + self.panel_offset)
        cdef Epilogue epilogue
        cdef Py_ssize_t column = columns.first, step = micro.panel_width
        if self.rows == 1 and take_turn():
            # A recurrent layer's last panels are still in the first-level cache at its next step.
            column, step = column + round_up(columns.end - column, step) - step, -step
        while columns.first <= column < columns.end:
            job.width = min(micro.panel_width, self.columns - column)
            job.out = <float*>operands[0] + offset + column
            epilogue = epilogue_at(&self.steps, operands, channel + column, offset + column)
            self._multiply_panel(&job, right, column, &epilogue, spare_panel)
            column += step

    cdef void _multiply_panel(
        self, ProductJob* job, const float* right, Py_ssize_t column, const Epilogue* epilogue,
        float* scratch,
    ) noexcept nogil:
        """Pass down the depth in chunks: several taps at once, or a part of one."""
        cdef Py_ssize_t padded = (job.width + micro.lanes - 1) & -micro.lanes
        cdef Py_ssize_t total = self.taps * self.depth, done = 0, tap = 0, start = 0
        cdef const float* left = job.left
        cdef const float** table = job.table
        while done < total:
            job.depth = min(self.chunk_depth, self.depth - start)
            job.taps = min(self.chunk_taps, self.taps - tap)
            if table == NULL:
                job.left = left + start
            else:
                job.table, job.table_offset = table + tap, start
            job.panel_stride, job.upcoming, job.upcoming_size = padded, NULL, 0
            if self.packed:
                job.panel = right + column * total + done * padded
                job.upcoming_size = job.taps * job.depth * padded
                job.upcoming = job.panel + job.upcoming_size
            else:
                job.panel = right + done * self.right_row_stride + column * self.right_column_stride
                if self.right_column_stride == 1 and padded == job.width and self.rows <= 12:
                    job.panel_stride = self.right_row_stride
                else:
                    pack_panel(
                        scratch, job.panel, self.right_row_stride, self.right_column_stride,
                        job.taps * job.depth, job.width,
                    )
                    job.panel = scratch
            job.resume = done > 0
            done, start = done + job.taps * job.depth, start + job.depth
            job.epilogue = epilogue if done == total else NULL
            micro.multiply(job)
            if start == self.depth:
                tap, start = tap + job.taps, 0
        job.left, job.table = left, table
