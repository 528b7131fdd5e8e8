from csm.native.kernels.bands cimport ByLines, Span
from csm.native.kernels.epilogue_steps cimport EpilogueSteps
from csm.native.core.isa cimport Epilogue, Format, Map, ProductJob


cdef enum:
    MAX_BATCH_RANK = 8


cdef enum Side:
    LEFT = 1
    RIGHT = 2


cdef class Product(ByLines):
    cdef Py_ssize_t rows, depth, columns, taps, left_stride, out_stride, out_step, channel_step
    cdef Py_ssize_t right_row_stride, right_column_stride, chunk_depth, chunk_taps, panel_offset
    cdef Py_ssize_t row_blocks, column_blocks, block_rows, batch_rank
    cdef Py_ssize_t batch[MAX_BATCH_RANK][3]
    cdef bint packed, reads_columns
    cdef EpilogueSteps steps
    cdef Map activation  # or NULL
    cdef Format format  # of the right operand
    cdef Map widen  # NULL unless that holds halves or int8
    cdef Py_ssize_t span, right_size  # the floats in an element of the output; bytes in the right's

    cdef _set_dtype(self, str dtype)
    cdef _configure(self, batch, epilogue, Py_ssize_t row_floats, Py_ssize_t row_bytes, int threads)
    cdef Py_ssize_t _first_row(self, Py_ssize_t block) noexcept nogil
    cdef Py_ssize_t _first_column(self, Py_ssize_t block) noexcept nogil
    cdef void _locate_rows(
        self, ProductJob* job, const float* left, Py_ssize_t first, char* scratch
    ) noexcept nogil
    cdef Py_ssize_t _start(self, Py_ssize_t index, Side side) noexcept nogil
    cdef void _multiply_block(
        self, char** operands, Py_ssize_t index, Span rows, Span columns, char* scratch
    ) noexcept nogil
    cdef void _activate(self, float* out, Py_ssize_t rows, Py_ssize_t width) noexcept nogil
    cdef void _multiply_panel(
        self, ProductJob* job, const char* right, Py_ssize_t column, const Epilogue* epilogue,
        float* scratch,
    ) noexcept nogil
    cdef void _fetch_panel(
        self, ProductJob* job, const char* right, Py_ssize_t row, Py_ssize_t column, float* scratch
    ) noexcept nogil
