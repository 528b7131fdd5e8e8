from csm.runtime.builder cimport Builder, require
from csm.runtime.program cimport Operation
from csm.runtime.values cimport Value


cdef class Call:
    cdef readonly Builder builder
    cdef readonly Operation operation
    cdef readonly object name, attrs, shapes
    cdef readonly list[Value] inputs
    cdef readonly bint may_overwrite


cdef class Lowering:
    cdef public object early, ordinary
    cdef public bint is_view, has_rule
