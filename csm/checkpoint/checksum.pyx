# distutils: sources = csm/native/hashes/crc32c.c
"""CRC-32C, and the masked form in which checkpoints store it."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint32_t, uint64_t


cdef extern from "crc32c.h" nogil:
    void csm_crc32c_init()
    uint32_t csm_crc32c(uint32_t crc, const void *data, size_t size)
    uint32_t csm_crc32c_portable(uint32_t crc, const void *data, size_t size)
    uint32_t csm_crc32c_join(uint32_t first, uint32_t second, uint64_t second_size)

csm_crc32c_init()


cdef uint32_t extend(uint32_t crc, const void *data, size_t size) noexcept nogil:
    return csm_crc32c(crc, data, size)


cpdef uint32_t join(uint32_t first, uint32_t second, uint64_t second_size) noexcept nogil:
    """The CRC of two runs of bytes end to end, from the CRC of each."""
    return csm_crc32c_join(first, second, second_size)


cpdef uint32_t mask(uint32_t crc) noexcept nogil:
    return ((crc >> 15) | (crc << 17)) + 0xA282EAD8U


def crc32c(data, uint32_t crc=0, *, bint portable=False):
    """The CRC of what gave `crc`, followed by `data`. `portable` does without the hardware."""
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    if portable:
        crc = csm_crc32c_portable(crc, view.buf, view.len)
    else:
        crc = csm_crc32c(crc, view.buf, view.len)
    PyBuffer_Release(&view)
    return crc
