"""Arrays that start on a cache line, which NumPy's own need not."""

cimport numpy as cnp

import math

import numpy as np

cnp.import_array()

cdef enum:
    CACHE_LINE = 64


def aligned_empty(shape, dtype):
    size = math.prod(shape) * dtype.itemsize
    cdef cnp.ndarray spacious = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, spacious, -<size_t>spacious.data % CACHE_LINE)


def is_aligned(cnp.ndarray array not None):
    return <size_t>array.data % CACHE_LINE == 0
