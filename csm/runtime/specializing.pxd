from csm.limits cimport poll
from csm.runtime.builder cimport Builder
from csm.runtime.lowering.rules cimport Call, Lowering
from csm.runtime.program cimport Operation
from csm.runtime.values cimport ListValue, Slot, Value, constant, is_known, size_of


cdef class Specializer:
    cdef readonly Builder builder
    cdef object _segment, _templates, _planned, _allowance, _memory_limit
    cdef bint _optimizes
    cdef set _of_this_plan

    cdef list[Value] _emit(
        self, Operation operation, list[Value] inputs, spent, dict emitted
    )
    cdef list[Value] _remembered(self, Operation operation, list[Value] inputs, list[Value] outputs)
    cdef list[Value] _optimize(
        self, Operation operation, Lowering lowering, list[Value] inputs, bint overwrite
    )
    cdef list[Value] _lower(self, rule, Call call)
    cdef list[Value] _run(self, Operation operation, rule, list[Value] inputs, list shapes)


cdef bint _suit_native_kernels(list shapes)
cdef _note(dict values, Operation operation, list[Value] outputs)
cdef bint _can_be_shared(Operation operation, Lowering lowering, list[Value] outputs)
cdef bint _is_shape_arithmetic(Operation operation, list[Value] inputs)
cdef bint _only_describe_shapes(list[Value] inputs)
cdef bint _describes_shape(Value x)
