from libc.string cimport memcpy


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil


cdef inline void copy_row(char* to, const char* source, Py_ssize_t size) noexcept nogil:
    """A short one is two moves that overlap, which take less time than a call of `memcpy`."""
    if size == 4:
        memcpy(to, source, 4)
    elif size > 64:
        memcpy(to, source, size)
    elif size >= 32:
        _copy_ends(to, source, size, 32)
    elif size >= 16:
        _copy_ends(to, source, size, 16)
    elif size >= 8:
        _copy_ends(to, source, size, 8)
    elif size > 4:
        _copy_ends(to, source, size, 4)
    elif size >= 2:
        _copy_ends(to, source, size, 2)
    elif size:
        to[0] = source[0]


cdef inline void _copy_ends(
    char* to, const char* source, Py_ssize_t size, Py_ssize_t end
) noexcept nogil:
    memcpy(to, source, end)
    memcpy(to + size - end, source + size - end, end)
