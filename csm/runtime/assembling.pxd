from csm.runtime.instructions cimport Bundle, Host, Instruction, Jump, Label, Native, Return
from csm.runtime.parameters cimport Parameter
from csm.runtime.values cimport Buffer, Slot, Value, is_known


cdef class _Layout:
    cdef list[Instruction] _instructions
    cdef list[Value] _arguments
    cdef dict _spans, _offsets, _numbers
    cdef object _scratch_bytes, _arena_bytes, _parameters, _addressed, _dying

    cpdef _address(self, Value value)
