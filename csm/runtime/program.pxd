from csm.runtime.values cimport Value


cdef class Operation:
    cdef readonly object name, op, attrs
    cdef readonly str op_name
    cdef readonly tuple inputs, outputs, dtypes
    cdef readonly bint is_pure, is_heavy
    cdef public object bodies, memo
    cdef object _shape_rule
    cdef str _label
    cdef dict __dict__

    cpdef list infer_shapes(self, list[Value] inputs)
