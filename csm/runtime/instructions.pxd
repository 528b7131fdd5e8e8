from csm.runtime.values cimport Buffer, Value


cdef class Instruction:
    cdef readonly str label
    cdef readonly list[Value] inputs, outputs


cdef class Host(Instruction):
    cdef readonly object function
    cdef public bint borrows, writes_state


cdef class Native(Instruction):
    cdef readonly object kernel


cdef class Layer(Native):
    cdef public object other_inputs, shape, weights


cdef class Bundle(Instruction):
    cdef readonly list labels, kernels, places


cdef class Map(Instruction):
    cdef readonly str function
    cdef readonly bint is_barrier


cdef class Reduce(Instruction):
    cdef readonly str function


cdef class Finishing(Instruction):
    cdef readonly object create, line_weights, channels, terms
    cdef public double lowest, highest
    cdef public Value residual


cdef class Label(Instruction):
    pass


cdef class Jump(Instruction):
    cdef readonly Label target


cdef class Return(Instruction):
    pass


cdef class Uses:
    cdef readonly dict readers
    cdef dict _blocks

    cpdef bint share_block(self, Instruction first, Instruction second)
    cpdef Instruction sole_reader(self, Instruction writer)
