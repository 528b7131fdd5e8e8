# cython: cdivision=True, boundscheck=False, wraparound=False
"""Matrix products. The operands are out, left, right and `Epilogue`'s.

`dtype` is the right operand's. With float64 the others are float64 too, and there is no epilogue.
Otherwise they are float32.
"""

from csm.native.kernels.epilogue_steps cimport epilogue_at, steps_of
from csm.native.core.isa cimport (
    CSM_BFLOAT16, CSM_FLOAT16, CSM_FLOAT32, CSM_FLOAT64, CSM_INT8, Epilogue, Microkernels,
    ProductJob, find_map, microkernels,
)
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
cdef dict FORMATS = {
    "float32": CSM_FLOAT32, "float16": CSM_FLOAT16, "bfloat16": CSM_BFLOAT16, "int8": CSM_INT8,
    "float64": CSM_FLOAT64,
}

cdef enum:
    # A block of the left matrix stays in the second-level cache while panels pass over it.
    LEFT_BLOCK_FLOATS = 64 * 1024
    MAX_BLOCK_ROWS = 384
    # This many rows of a panel stay in the cache while a block passes over them.
    CHUNK = 1024
    # A row's product with more weights than this reads them from memory, which is faster forwards.
    CACHED_FLOPS = 2 * 256 * 1024
    # For more rows than these, it pays to turn the right operand's columns into a panel.
    FEW_ROWS = 4
    # So many columns of a block are still in the cache when the activation comes to them.
    ACTIVATED_COLUMNS = 128


cdef class Product(ByLines):
    """out[b] = left[b] @ right[b], for each b of a batch. Strides count elements.

    `batch` has a (size, left stride, right stride) for each of its axes. `right_strides` is for a
    row and a column, or None if the right operand is packed. Rows of `left` are contiguous.
    Inside, the columns and strides of `out` and `left` count floats, of which a double is two.
    """

    def __cinit__(self):
        self.span, self.right_size = 1, sizeof(float)

    def __init__(
        self, *, rows, depth, columns, left_stride, right_strides, batch, epilogue, threads,
        dtype="float32",
    ):
        self._set_dtype(dtype)
        columns, left_stride = columns * self.span, left_stride * self.span
        self.rows, self.depth, self.columns, self.taps = rows, depth, columns, 1
        self.left_stride, self.out_stride, self.out_step = left_stride, columns, rows * columns
        self.packed = right_strides is None
        self.right_row_stride, self.right_column_stride = right_strides or (0, 0)
        self.reads_columns = (
            self.format == CSM_FLOAT32 and self.right_row_stride == 1 and rows <= FEW_ROWS
        )
        self._configure(batch, epilogue, depth * self.span, 0, threads)

    cdef _set_dtype(self, str dtype):
        self.format = FORMATS[dtype]
        if self.format == CSM_FLOAT64:
            self.span, self.right_size = 2, 8
        elif self.format == CSM_INT8:
            self.widen, self.right_size = find_map("to_float32_int8"), 1
        elif self.format != CSM_FLOAT32:
            self.widen, self.right_size = find_map(f"widen_{dtype}"), 2

    cdef _configure(
        self, batch, epilogue, Py_ssize_t row_floats, Py_ssize_t row_bytes, int threads
    ):
        """Cut the work up. A row brings `row_floats` into the cache, and needs some scratch."""
        self.steps = steps_of(epilogue)
        if epilogue.activation:
            self.activation = find_map(f"{epilogue.activation}_float32")
        self.batch_rank = len(batch)
        for axis, entry in enumerate(batch):
            self.batch[axis] = entry
        cdef Py_ssize_t count = math.prod([size for size, _, _ in batch])
        cdef Py_ssize_t tiles = divide_up(self.rows, micro.tile_rows)
        cdef Py_ssize_t panels = divide_up(self.columns, micro.panel_width)
        cdef Py_ssize_t fitting = min(max(LEFT_BLOCK_FLOATS // row_floats, 96), MAX_BLOCK_ROWS)
        self.flops = 2.0 * count * self.rows * self.taps * self.depth * self.columns / self.span
        # Few rows wait for the weights, not for the arithmetic.
        cdef double cycles = self.flops * self.span / (4 * micro.lanes) * max(1.0, 3.0 / self.rows)
        cdef Py_ssize_t wanted = count_tasks(cycles, count * tiles * panels, threads)
        wanted = divide_up(wanted, count)
        self.row_blocks = divide_up(self.rows, fitting)
        if self.rows >= self.columns and self.packed:
            self.row_blocks = max(self.row_blocks, min(wanted, 8 * threads, tiles // 4))
        # A thread that keeps to its rows finds them in its own cache at the next step, and pays
        # for that by reading all the weights.
        cdef double weights = <double>self.taps * self.depth * self.columns
        if wanted > 1 and self.packed and weights <= 4.0 * self.rows * (row_floats + self.columns):
            self.row_blocks = max(self.row_blocks, min(threads, tiles // 4))
        if self.row_blocks > threads or self.row_blocks > panels:
            self.row_blocks = min(round_up(self.row_blocks, threads), self.rows // micro.tile_rows)
        self.column_blocks = min(divide_up(wanted, self.row_blocks), panels)
        self.tasks = count * self.row_blocks * self.column_blocks

        self.chunk_depth = divide_up(self.depth, divide_up(self.depth, CHUNK))
        self.chunk_taps = min(max(CHUNK // self.depth, 1), self.taps)
        if self.rows == 1 and self.packed and not (self.widen and row_bytes):
            self.chunk_depth = self.depth
        self.block_rows = (divide_up(tiles, self.row_blocks) + 1) * micro.tile_rows
        self.scratch_bytes = self.panel_offset = round_up(self.block_rows * row_bytes, 64)
        if self.widen:
            self.scratch_bytes += CHUNK * micro.panel_width * (sizeof(float) + self.right_size)
        elif not self.packed:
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

    cdef Py_ssize_t _start(self, Py_ssize_t index, Side side) noexcept nogil:
        """Of that side's matrix, for one product of the batch."""
        cdef Py_ssize_t axis, start = 0
        for axis in reversed(range(self.batch_rank)):
            start += index % self.batch[axis][0] * self.batch[axis][<int>side]
            index //= self.batch[axis][0]
        return start

    cdef void _multiply_block(
        self, char** operands, Py_ssize_t index, Span rows, Span columns, char* scratch
    ) noexcept nogil:
        cdef const float* left = <float*>operands[1] + self._start(index, LEFT) * self.span
        cdef const char* right = operands[2] + self._start(index, RIGHT) * self.right_size
        cdef ProductJob job
        job.rows, job.out_stride = rows.end - rows.first, self.out_stride
        self._locate_rows(&job, left, rows.first, scratch)

        cdef Py_ssize_t offset = index * self.out_step + rows.first * self.out_stride
        cdef Py_ssize_t channel = index * self.channel_step
        cdef float* spare_panel = <float*>(scratch + self.panel_offset)
        cdef Epilogue epilogue
        cdef Py_ssize_t column = columns.first, step = micro.panel_width, activated = column
        if self.rows == 1 and self.flops < CACHED_FLOPS and not self.activation and take_turn():
            # A recurrent layer's last panels are still in the first-level cache at its next step.
            column, step = column + round_up(columns.end - column, step) - step, -step
        while columns.first <= column < columns.end:
            job.width = min(micro.panel_width, self.columns - column)
            job.out = <float*>operands[0] + offset + column
            epilogue = epilogue_at(&self.steps, operands, channel + column, offset + column)
            self._multiply_panel(&job, right, column, &epilogue, spare_panel)
            column += step
            if self.activation and column >= min(activated + ACTIVATED_COLUMNS, columns.end):
                self._activate(
                    <float*>operands[0] + offset + activated, job.rows,
                    min(column, columns.end) - activated,
                )
                activated = column

    cdef void _activate(self, float* out, Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
        for _ in range(rows):
            self.activation(out, <const void**>&out, width, 1)
            out += self.out_stride

    cdef void _multiply_panel(
        self, ProductJob* job, const char* right, Py_ssize_t column, const Epilogue* epilogue,
        float* scratch,
    ) noexcept nogil:
        """Pass down the depth in chunks: several taps at once, or a part of one."""
        cdef Py_ssize_t total = self.taps * self.depth, done = 0, tap = 0, start = 0
        cdef const float* left = job.left
        cdef const float** table = job.table
        if self.reads_columns:
            job.panel_stride, job.depth, job.epilogue = self.right_column_stride, total, epilogue
            job.panel = <float*>right + column * job.panel_stride
            micro.multiply_by_columns(job)
            return
        while done < total:
            job.depth = min(self.chunk_depth, self.depth - start)
            job.taps = min(self.chunk_taps, self.taps - tap)
            if table == NULL:
                job.left = left + start * self.span
            else:
                job.table, job.table_offset = table + tap, start * self.span
            self._fetch_panel(job, right, done, column, scratch)
            job.resume = done > 0
            done, start = done + job.taps * job.depth, start + job.depth
            job.epilogue = epilogue if done == total else NULL
            if self.format == CSM_FLOAT64:
                micro.multiply_doubles(job)
            elif self.widen and _is_lone_row(job, self.depth):
                micro.multiply_row_widening(job, self.format)
            else:
                micro.multiply(job)
            if start == self.depth:
                tap, start = tap + job.taps, 0
        job.left, job.table = left, table

    cdef void _fetch_panel(
        self, ProductJob* job, const char* right, Py_ssize_t row, Py_ssize_t column, float* scratch
    ) noexcept nogil:
        """Point the job at its part of the right operand, or at a packed or widened copy."""
        cdef Py_ssize_t padded = (job.width + micro.lanes - 1) & -micro.lanes
        cdef Py_ssize_t depth = job.taps * job.depth, lane_size = min(self.right_size, 4)
        cdef const char* panel
        cdef char* copy
        job.panel_stride, job.upcoming, job.upcoming_size = padded, NULL, 0
        if self.packed:
            panel = right + (column * self.taps * self.depth + row * padded) * lane_size
            job.upcoming = <float*>(panel + depth * padded * lane_size)
            job.upcoming_size = depth * padded * lane_size // 4
        else:
            panel = right + row * self.right_row_stride * self.right_size
            panel += column * self.right_column_stride * lane_size
            if self.right_column_stride == 1 and padded == job.width and self.rows <= 12 and (
                self.widen == NULL or _is_lone_row(job, self.depth)
            ):
                job.panel_stride = self.right_row_stride * self.span
            else:
                copy = <char*>(scratch + depth * padded if self.widen else scratch)
                pack_panel(
                    copy, panel, self.right_row_stride, self.right_column_stride, depth,
                    job.width // self.span, self.right_size,
                )
                panel = copy
        job.panel = <float*>panel
        if self.widen and not _is_lone_row(job, self.depth):
            self.widen(scratch, <const void**>&panel, depth * padded, 1)
            job.panel = scratch


cdef inline bint _is_lone_row(const ProductJob* job, Py_ssize_t depth) noexcept nogil:
    """It reads each weight once, so it does best to widen them in its registers."""
    return job.rows == 1 and job.table == NULL and job.depth == depth
