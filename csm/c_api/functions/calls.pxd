cimport csm.c_api.binding.c as c
from csm.c_api.binding.ops cimport Subject, TFE_Op


cdef class Call(Subject):
    cdef readonly str label
    cdef readonly tuple result_dtypes
    cdef object routine, environment, run_arrays
    cdef tuple expected, order

    cdef bint fits(self, list tensors) except -1
    cdef check(self, list tensors)
    cdef list run(self, list tensors, c.csm_kind kind, timeout)


cdef TFE_Op call_op(Call call, list handles)
cdef check_room(Py_ssize_t needed, room)
