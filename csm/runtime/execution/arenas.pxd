cdef class Arena:
    cdef char* memory
    cdef Py_ssize_t size


cdef class ArenaPool:
    cdef list idle
    cdef readonly Py_ssize_t idle_bytes

    cdef Arena take(self, Py_ssize_t size)
    cdef give_back(self, Arena arena)
