cimport cython

cimport csm.c_api.binding.c as c
from csm.c_api.binding.handles cimport Handle


cdef class Subject(Handle):
    cdef list execute(self, bytes notes, list inputs, room)
    cdef TFE_Op new_op(self)


@cython.final
cdef class TFE_Op(Handle):
    cdef c.TFE_Op* op
    cdef bint is_the_hosts

    cpdef add_inputs(self, list handles, bint is_list)
    cdef list execute(self, room)
