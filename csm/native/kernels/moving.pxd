from libc.stdint cimport int32_t, int64_t

from csm.native.core.kernel cimport Kernel


cdef inline int64_t index_at(char* indices, Py_ssize_t size, Py_ssize_t position) noexcept nogil:
    return (<int32_t*>indices)[position] if size == 4 else (<int64_t*>indices)[position]


cdef class Indexed(Kernel):
    cdef readonly Py_ssize_t count, row_bytes, outer
    cdef Py_ssize_t limit, index_size

    cdef inline int64_t _index(self, char** operands, Py_ssize_t position) noexcept nogil:
        return index_at(operands[2], self.index_size, position)
