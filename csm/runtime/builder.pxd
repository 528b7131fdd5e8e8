from csm.runtime.instructions cimport Finishing, Host, Instruction, Map, Native, Reduce
from csm.runtime.values cimport Buffer, ListValue, Slot, Value, size_of


cdef class Builder:
    cdef readonly object settings, assumed_shapes, reshaped, loop
    cdef readonly list[Instruction] instructions
    cdef public str label
    cdef public object own_bytes

    cpdef Value buffer(self, dtype, shape, bint pinned=*)
    cpdef Value map_to(self, shape, dtype, str function, list[Value] inputs)
    cpdef Value export(self, Value value)
    cdef _map(self, str function, list[Value] inputs, Value output, bint barrier=*)


cpdef require(condition)
