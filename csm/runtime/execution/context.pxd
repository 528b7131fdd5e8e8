from csm.native.core.kernel cimport Pool
from csm.runtime.execution.arenas cimport ArenaPool


cdef class Environment:
    cdef readonly object resources, files
    cdef readonly Pool pool
    cdef readonly double timeout
    cdef readonly long long memory_limit
    cdef bint counts_strings
    cdef readonly ArenaPool arenas
    cdef readonly object plan_budget


cdef class Context:
    cdef readonly Environment environment
    cdef public object tracer, on_plan
    cdef public bint cancelled
    cdef double deadline, next_poll
    cdef long long bytes_held
    cdef bint is_metered
    cdef object held_signals  # while the call is between its first write and its last

    cpdef poll(self)
    cdef int charge(self, long long size) except -1
    cdef begin_writing(self)
    cdef end_writing(self)
    cdef bint has_limits(self) noexcept
