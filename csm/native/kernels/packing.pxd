cimport numpy as cnp

from csm.native.core.kernel cimport Kernel, Pool


cdef cnp.ndarray rearranged(Kernel kernel, cnp.ndarray source, Py_ssize_t size, Pool pool)
cdef void pack_panel(
    char* panel, const char* matrix, Py_ssize_t row_stride, Py_ssize_t column_stride,
    Py_ssize_t depth, Py_ssize_t width, Py_ssize_t itemsize,
) noexcept nogil
