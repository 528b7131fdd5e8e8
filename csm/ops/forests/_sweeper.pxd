from libc.stdint cimport uint32_t

from csm.ops.forests.nodes cimport Cell


cdef enum:
    SWEPT_ROWS = 256

cdef struct Addend:
    int column
    float value


cdef class Sweeper:
    cdef readonly double fewest_rows
    cdef Py_ssize_t scratch_bytes, marked_masks
    cdef const uint32_t[:, ::1] runs, unions
    cdef const uint32_t[::1] thresholds, members, depths, conditions
    cdef const Addend[::1] addends

    cdef void clear(self, char* scratch) noexcept nogil
    cdef void mark(self, char* scratch, const Cell* cells, Py_ssize_t group) noexcept nogil
    cdef void add(
        self, char* scratch, float* sums, Py_ssize_t width, Py_ssize_t groups
    ) noexcept nogil
