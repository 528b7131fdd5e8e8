cpdef poll(extra_bytes=*)
cdef double coarse_clock() noexcept nogil
