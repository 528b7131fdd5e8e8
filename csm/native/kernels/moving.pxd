from libc.stdint cimport int32_t, int64_t

from csm.native.core.kernel cimport Kernel


cdef class Indexed(Kernel):
    cdef readonly Py_ssize_t count, row_bytes, outer
    cdef Py_ssize_t limit, index_size

    cdef inline int64_t _index(self, char** operands, Py_ssize_t position) noexcept nogil:
        if self.index_size == 4:
            return (<int32_t*>operands[2])[position]
        return (<int64_t*>operands[2])[position]
