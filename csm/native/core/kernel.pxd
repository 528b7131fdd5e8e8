cdef extern from "workers.h" nogil:
    ctypedef struct csm_workers:
        pass


cdef enum:
    MAX_OPERANDS = 128


cdef class Kernel:
    cdef readonly Py_ssize_t tasks, scratch_bytes
    cdef readonly double flops

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil
    cdef bint run_next(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil
    cdef str explain_failure(self, char** operands)


cdef class Pool:
    cdef csm_workers* workers
    cdef readonly int threads

    cdef bint run(self, Kernel kernel, char** operands, char* scratch) noexcept nogil
    cdef bint run_tasks(
        self, Kernel kernel, char** operands, char* scratch, Py_ssize_t first, Py_ssize_t count
    ) noexcept nogil


cdef Py_ssize_t count_tasks(double cycles, Py_ssize_t most, int threads) noexcept


cdef inline Py_ssize_t divide_up(Py_ssize_t total, Py_ssize_t part) noexcept nogil:
    return <size_t>(total + part - 1) // <size_t>part


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t multiple) noexcept nogil:
    return divide_up(size, multiple) * multiple
