"""The functions of the C library that NumPy lacks, as ufuncs."""

cimport cython
from libc cimport math


@cython.ufunc
cdef cython.floating erf(cython.floating x) noexcept nogil:
    if cython.floating is float:
        return math.erff(x)
    else:
        return math.erf(x)


@cython.ufunc
cdef cython.floating erfc(cython.floating x) noexcept nogil:
    if cython.floating is float:
        return math.erfcf(x)
    else:
        return math.erfc(x)
