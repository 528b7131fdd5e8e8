from csm.native.core.kernel cimport Kernel


cdef struct Span:
    Py_ssize_t first, end


cdef class ByLines(Kernel):
    cdef Span lines_read(self, Span written) noexcept nogil
    cdef void run_lines(
        self, char** operands, Span span, Py_ssize_t lines, char* scratch
    ) noexcept nogil
