from libc.stdint cimport uint8_t, uint64_t


cdef uint64_t hash64(const uint8_t* data, size_t length) noexcept nogil
cdef uint64_t cat64(uint64_t a, uint64_t b) noexcept nogil
