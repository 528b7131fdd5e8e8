from csm.runtime.parameters cimport Constant, Parameter


cdef class Buffer:
    cdef readonly object nbytes
    cdef readonly bint pinned
    cdef public object origin, donors


cdef class Slot:
    cdef readonly bint describes_shape


cdef class Value:
    cdef readonly object dtype, storage, offset, size, value
    cdef readonly tuple shape, dims, strides
    cdef tuple _walk
    cdef readonly bint is_native, is_invariant

    cpdef Value moved_to(self, storage)
    cpdef Value transposed(self, order)
    cpdef Value broadcast(self, tuple shape)
    cpdef Value reshaped(self, tuple shape)


cdef class ListValue(Value):
    cdef readonly object element_dtype, declared, length
    cdef readonly Value stack
    cdef public bint was_exported


cpdef Value constant(array, dtype=*)
cpdef bint is_known(tuple shape)
cpdef size_of(tuple shape)
cdef tuple _dense_strides(tuple shape)
cdef tuple _collapse(tuple shape, tuple strides)
cdef list _split_axes(tuple sizes, tuple steps, tuple shape)
