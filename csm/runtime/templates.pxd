from csm.runtime.builder cimport Builder
from csm.runtime.instructions cimport Bundle, Host, Instruction
from csm.runtime.parameters cimport Parameter, StandIn
from csm.runtime.program cimport Operation
from csm.runtime.values cimport Buffer, Slot, Value


cpdef constant_key(Value value)


cdef class _Counterparts:
    cdef dict _storages

    cpdef of(self, storage)
    cdef list[Value] moved(self, list[Value] values)
