from csm.runtime.parameters cimport Constant, Parameter


cdef class Buffer:
    cdef readonly object nbytes
    cdef readonly bint pinned
    cdef public object origin, donors


cdef class Slot:
    cdef readonly bint describes_shape


cdef class Value:
    cdef readonly object dtype, shape, dims, storage, strides, offset, value
    cdef object _size
    cdef readonly bint is_native, is_invariant

    cpdef Value moved_to(self, storage)
    cpdef Value broadcast(self, shape)
    cpdef Value reshaped(self, shape)


cdef class ListValue(Value):
    cdef readonly object element_dtype, declared, length
    cdef readonly Value stack
    cdef public bint was_exported


cpdef bint is_known(shape)
