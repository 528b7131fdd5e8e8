"""What the loops that sample images share."""

cimport numpy as cnp
from libc.stdint cimport uint8_t


ctypedef fused Sample:
    uint8_t
    float


cdef struct Images:
    const char* data
    Py_ssize_t count, height, width, channels
    bint has_bytes


cdef inline cnp.ndarray as_samples(cnp.ndarray images):
    """Contiguous, and in float32 unless they are bytes, which are widened as they are read."""
    kind = cnp.NPY_UINT8 if cnp.PyArray_TYPE(images) == cnp.NPY_UINT8 else cnp.NPY_FLOAT32
    return cnp.PyArray_FROM_OTF(images, kind, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)


cdef inline Images images_in(cnp.ndarray samples) except *:
    if cnp.PyArray_NDIM(samples) != 4:
        raise ValueError("images must have rank 4")
    cdef cnp.npy_intp* sizes = cnp.PyArray_DIMS(samples)
    cdef bint has_bytes = cnp.PyArray_TYPE(samples) == cnp.NPY_UINT8
    return Images(cnp.PyArray_BYTES(samples), sizes[0], sizes[1], sizes[2], sizes[3], has_bytes)
