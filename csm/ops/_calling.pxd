cimport numpy as cnp


cdef class NodeCall:
    cdef object call(self, context, list inputs)


cdef class Attempt(NodeCall):
    cdef object shortcut, bind, kernel
    cdef tuple first
    cdef bint shares, is_ufunc

    cdef object call(self, context, list inputs)
    cdef object try_shortcut(self, context, list inputs)


cdef object apply_pairwise(cnp.ufunc function, cnp.ndarray x, cnp.ndarray y)
