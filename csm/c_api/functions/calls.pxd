cimport csm.c_api.binding.c as c
from csm.c_api.binding.handles cimport Handle


cdef class Call:
    cdef readonly str label
    cdef readonly tuple result_dtypes
    cdef object routine, environment, run_arrays
    cdef tuple expected, order

    cdef bint fits(self, list tensors) except -1
    cdef check(self, list tensors)
    cdef list run(self, list tensors, c.csm_kind kind, timeout)


cdef class TFE_Op(Handle):
    cdef public list inputs
    cdef public object device_error
    cdef Call call

    cpdef list execute(self, list inputs, room)


cdef TFE_Op call_op(Call call, list handles)
