from csm.runtime.builder cimport Builder
from csm.runtime.lowering.rules cimport Call
from csm.runtime.program cimport Operation
from csm.runtime.values cimport ListValue, Slot, Value, is_known


cdef class Specializer:
    cdef readonly Builder builder
    cdef object _segment, _templates, _planned, _allowance, _memory_limit
    cdef set _of_this_plan


cdef bint _only_describe_shapes(list[Value] inputs)
cdef bint _describes_shape(Value x)
