# Does the items from `first` up to `end`. False if it meets a bad value, such as an index.
ctypedef bint (*Work)(
    const void* job, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil


cdef bint share(
    context, Work work, const void* job, Py_ssize_t count, double cycles, Py_ssize_t scratch_bytes=*
) except -1
