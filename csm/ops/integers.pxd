cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t


cdef enum:
    MAX_RANK = 32
    # A result larger than this is left to the kernel, which asks the call for the memory.
    LARGEST_UNASKED = 1 << 17


cdef inline int read_integers(cnp.ndarray array, cnp.npy_intp* values) noexcept:
    """How many there are in a short vector or a scalar, or -1 for any other tensor."""
    cdef int index, rank = cnp.PyArray_NDIM(array), size = cnp.PyArray_ITEMSIZE(array)
    cdef char* data = cnp.PyArray_BYTES(array)
    cdef cnp.npy_intp count = cnp.PyArray_DIM(array, 0) if rank else 1
    if rank > 1 or count > MAX_RANK or not is_index_array(array):
        return -1
    for index in range(count):
        values[index] = (<int32_t*>data)[0] if size == 4 else (<int64_t*>data)[0]
        data += cnp.PyArray_STRIDE(array, 0) if rank else 0
    return count


cdef inline int read_vector(cnp.ndarray array, cnp.npy_intp* values) noexcept:
    return read_integers(array, values) if cnp.PyArray_NDIM(array) == 1 else -1


cdef inline bint is_index_array(cnp.ndarray array) noexcept:
    cdef bint is_signed = cnp.PyArray_ISSIGNED(array) and cnp.PyArray_ISALIGNED(array)
    return is_signed and cnp.PyArray_ITEMSIZE(array) >= 4


cdef inline cnp.ndarray reshaped(cnp.ndarray array, cnp.npy_intp* sizes, int rank):
    cdef cnp.PyArray_Dims shape = cnp.PyArray_Dims(sizes, rank)
    return cnp.PyArray_Newshape(array, &shape, cnp.NPY_CORDER)


cdef inline integer_array(cnp.npy_intp* values, int rank, cnp.npy_intp* sizes, bint is_wide):
    cdef int kind = cnp.NPY_INT64 if is_wide else cnp.NPY_INT32
    cdef cnp.ndarray array = cnp.PyArray_SimpleNew(rank, sizes, kind)
    for index in range(cnp.PyArray_SIZE(array)):
        if kind == cnp.NPY_INT32:
            (<int32_t*>array.data)[index] = <int32_t>values[index]
        else:
            (<int64_t*>array.data)[index] = values[index]
    return array


cdef inline bint is_flat_numbers(cnp.ndarray array) noexcept:
    """Whether its bytes may be copied as they lie, into a new array of its type number."""
    return cnp.PyArray_ISNUMBER(array) and cnp.PyArray_ISCARRAY_RO(array)


cdef inline cnp.ndarray new_of(cnp.ndarray like, int rank, cnp.npy_intp* sizes):
    return cnp.PyArray_SimpleNew(rank, sizes, cnp.PyArray_TYPE(like))
