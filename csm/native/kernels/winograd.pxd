from csm.native.kernels.bands cimport Span
from csm.native.kernels.epilogue_steps cimport EpilogueSteps
from csm.native.core.isa cimport ProductJob, WinogradJob
from csm.native.core.kernel cimport Kernel
from csm.native.kernels.product cimport Product


cdef enum:
    POINTS = 16
    ALL_SUSPECT = 0b1111


cdef struct Corner:
    Py_ssize_t image, y, x  # of a tile's first output


cdef class Winograd(Kernel):
    cdef Py_ssize_t height, width, channels, filters, pad_top, pad_left, out_height, out_width
    cdef Py_ssize_t tiles_down, tiles_across, tiles, tile_blocks, column_blocks
    cdef Py_ssize_t tile_step, input_step, sum_step, suspects_offset
    cdef Py_ssize_t column_bytes  # of the weights, at one point
    cdef EpilogueSteps steps
    cdef Product direct

    cdef _configure(self, image_shape, window, filters, epilogue, threads)
    cdef Py_ssize_t _first_column(self, Py_ssize_t part) noexcept nogil
    cdef Corner _corner(self, Py_ssize_t tile) noexcept nogil
    cdef Py_ssize_t _pixel(self, Corner at) noexcept nogil
    cdef void _locate_input(self, WinogradJob* job, float* images, Py_ssize_t tile) noexcept nogil
    cdef int _transform(self, WinogradJob* job, const char* weights, float* spare) noexcept nogil
    cdef void _finish_tiles(
        self, char** operands, Span tiles, Span columns, float* inputs
    ) noexcept nogil
    cdef void _multiply(
        self, char** operands, float* inputs, float* sums, Span tiles, Py_ssize_t column
    ) noexcept nogil
    cdef void _claim_output(
        self, char** operands, Py_ssize_t tile, Py_ssize_t column
    ) noexcept nogil
    cdef void _multiply_point(self, ProductJob* job) noexcept nogil
    cdef void _write_output(
        self, char** operands, Py_ssize_t tile, Py_ssize_t column, float* points
    ) noexcept nogil
    cdef void _redo_suspects(
        self, char** operands, Span tiles, Span columns, char* scratch
    ) noexcept nogil
    cdef void _convolve_directly(
        self, char** operands, Span pixels, Span columns, char* scratch
    ) noexcept nogil
