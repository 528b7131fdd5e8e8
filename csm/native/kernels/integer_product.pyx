# cython: cdivision=True
"""Products and convolutions of float32 tensors, computed in int16 or int8.

The operands are out, left, the weights as `IntegerLayout.narrowed` gives them, `Epilogue`'s, and
the float32 weights. With those, a kernel of floats redoes the rows that integers cannot stand for.
"""

from libc.math cimport isnan
from libc.string cimport memcpy

from csm.native.core.isa cimport Epilogue, Microkernels, ProductJob, microkernels
from csm.native.core.kernel cimport round_up
from csm.native.kernels.bands cimport Span
from csm.native.kernels.narrowing cimport IntegerLayout
from csm.native.kernels.product cimport Product

cdef const Microkernels* micro = microkernels()

cdef enum:
    # The scratch starts with whether it already holds the integers of the task's rows.
    TAG_BYTES = 64
    # In bytes: about what memory delivers in the time that one request takes.
    LONE_ROW_LEAD = 2048


cdef class IntegerProduct(Product):
    """The same work as `floats`, a batch of one on unpacked weights. A task narrows its rows."""

    cdef IntegerLayout layout
    cdef Product floats
    cdef Py_ssize_t floats_offset

    def __init__(self, Product floats not None, IntegerLayout layout not None, epilogue, threads):
        self.left_stride = floats.left_stride
        self._follow(floats, layout, epilogue, layout.row_words, 4 * layout.row_words, threads)

    cdef _follow(
        self, Product floats, IntegerLayout layout, epilogue, row_floats, row_bytes, int threads
    ):
        self.floats, self.layout, self.packed = floats, layout, True
        self.rows, self.columns, self.out_stride = floats.rows, floats.columns, floats.out_stride
        self.taps, self.depth = layout.taps, layout.depth
        self._configure([], epilogue, row_floats, row_bytes, threads)
        self.floats_offset = TAG_BYTES + self.scratch_bytes
        self.scratch_bytes = self.floats_offset + floats.scratch_bytes

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        scratch[0] = False
        return Product.run(self, operands, task, scratch)

    cdef bint run_next(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        scratch[0] = task % self.column_blocks != 0
        return Product.run(self, operands, task, scratch)

    cdef void run_lines(
        self, char** operands, Span span, Py_ssize_t lines, char* scratch
    ) noexcept nogil:
        scratch[0] = False
        Product.run_lines(self, operands, span, lines, scratch)

    cdef void _locate_rows(
        self, ProductJob* job, const float* left, Py_ssize_t first, char* scratch
    ) noexcept nogil:
        job.left, job.left_stride = <float*>(scratch + TAG_BYTES), self.layout.row_words
        job.table = NULL
        if not scratch[0]:
            micro.integers.narrow_rows(
                <float*>job.left, left + first * self.left_stride, self.left_stride, job.rows,
                &self.layout.blocks,
            )

    cdef void _multiply_panel(
        self, ProductJob* job, const char* right, Py_ssize_t column, const Epilogue* epilogue,
        float* scratch,
    ) noexcept nogil:
        cdef const char* panel = right + column * self.layout.column_bytes
        cdef Py_ssize_t size = round_up(job.width, micro.lanes) * self.layout.column_bytes
        job.panel, job.taps, job.table_offset, job.epilogue = <float*>panel, self.taps, 0, epilogue
        job.upcoming, job.upcoming_size = <float*>(panel + size), size // <Py_ssize_t>sizeof(float)
        if job.rows == 1:  # it reads on in a straight line
            job.upcoming = <float*>(panel + LONE_ROW_LEAD)
        micro.integers.multiply(job, &self.layout.blocks)

    cdef void _multiply_block(
        self, char** operands, Py_ssize_t index, Span rows, Span columns, char* scratch
    ) noexcept nogil:
        Product._multiply_block(self, operands, 0, rows, columns, scratch)
        cdef char* own[5]
        memcpy(own, operands, sizeof(own))
        own[1], own[2] = self._float_rows(operands), operands[5]
        cdef bint all_are_suspect = not operands[2][self.layout.flag_offset]
        cdef Span run = Span(rows.first, rows.first)
        while run.end < rows.end:
            while run.end < min(rows.end, run.first + self.floats.block_rows) and (
                all_are_suspect or self._is_suspect(run.end - rows.first, scratch)
            ):
                run.end += 1
            if run.first < run.end:
                self.floats._multiply_block(own, 0, run, columns, scratch + self.floats_offset)
            else:
                run.end += 1
            run.first = run.end

    cdef char* _float_rows(self, char** operands) noexcept nogil:
        return operands[1]

    cdef bint _is_suspect(self, Py_ssize_t row, const char* scratch) noexcept nogil:
        cdef const float* words = <float*>(scratch + TAG_BYTES) + row * self.layout.row_words
        return isnan(words[self.layout.blocks.header])


cdef class IntegerConvolution(IntegerProduct):
    """Its left operand is the image after `Narrowing`, and a last one the image itself.

    `windows` is the same convolution over an image whose pixels are rows of that kind.
    """

    cdef Product windows

    def __init__(self, Product floats, Product windows, IntegerLayout layout, epilogue, threads):
        self.windows, row_bytes = windows, layout.taps * sizeof(void*)
        self._follow(floats, layout, epilogue, layout.row_words + layout.taps, row_bytes, threads)

    cdef void _locate_rows(
        self, ProductJob* job, const float* left, Py_ssize_t first, char* scratch
    ) noexcept nogil:
        self.windows._locate_rows(job, left, first, scratch)

    cdef char* _float_rows(self, char** operands) noexcept nogil:
        return operands[6]

    cdef bint _is_suspect(self, Py_ssize_t row, const char* scratch) noexcept nogil:
        cdef const float** table = <const float**>scratch + row * self.taps
        cdef Py_ssize_t tap
        cdef float scales = 0
        for tap in range(self.taps):
            scales += table[tap][self.layout.blocks.header]
        return isnan(scales)
