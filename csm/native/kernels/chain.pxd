from csm.native.core.isa cimport Map
from csm.native.core.kernel cimport Kernel
from csm.native.kernels.walk cimport Walk


cdef struct Stage:
    Map function  # NULL for a load
    int sources[3]  # earlier stages, or for a load its operand
    bint per_row  # deals in one value per row, not in one per element
    bint uniform  # loads the same values for every block
    Py_ssize_t scratch_offset
    Walk walk


cdef class Chain(Kernel):
    cdef Stage* stages
    cdef Py_ssize_t stage_count, rows, length, block_rows, blocks
    cdef Walk output
    cdef bint output_per_row, output_is_dense

    cdef Py_ssize_t _fitting_rows(self)
    cdef _share_scratch(self, Py_ssize_t widest)
    cdef void run_rows(
        self, char** operands, Py_ssize_t first, Py_ssize_t end, char* scratch
    ) noexcept nogil
    cdef void _run_block(
        self, char** operands, char* scratch, const char** results, Py_ssize_t row, Py_ssize_t rows,
        bint is_first,
    ) noexcept nogil
