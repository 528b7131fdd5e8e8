cdef class Load:
    cdef readonly object operand, itemsize
    cdef readonly tuple shape, strides
    cdef readonly bint per_row


cdef class Apply:
    cdef readonly str function
    cdef readonly tuple sources
    cdef readonly object itemsize
    cdef readonly bint per_row
