# Getting tensors into the layouts that compiled loops take, and making their results.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t

from csm.native.core.isa cimport find_map
from csm.ops.integers cimport LARGEST_UNASKED, MAX_RANK, read_integers

# What `exact` gives.
ctypedef fused real:
    float
    double
    int32_t
    int64_t
    uint64_t


cdef struct Axis:
    # A contiguous tensor as [outer, length, inner], about its axis `number`.
    int number
    Py_ssize_t outer, length, inner


cdef inline Axis axis_of(cnp.ndarray x, Py_ssize_t number) except *:
    if not -x.ndim <= number < x.ndim or x.ndim > MAX_RANK:
        raise IndexError(f"there is no axis {number}")
    number += x.ndim if number < 0 else 0
    cdef Py_ssize_t inner = cnp.PyArray_MultiplyList(x.shape + number + 1, x.ndim - number - 1)
    return Axis(number, cnp.PyArray_MultiplyList(x.shape, number), x.shape[number], inner)


cdef inline Py_ssize_t scalar_integer(cnp.ndarray x) except? -1:
    cdef cnp.npy_intp values[MAX_RANK]
    if x.ndim or read_integers(x, values) != 1:
        raise TypeError("it is not an int32 or int64 scalar")
    return values[0]


cdef inline cnp.ndarray contiguous(cnp.ndarray x):
    return x if cnp.PyArray_ISCARRAY_RO(x) else cnp.PyArray_NewCopy(x, cnp.NPY_CORDER)


cdef inline cnp.ndarray contiguous_as(cnp.ndarray x, int kind):
    if cnp.PyArray_TYPE(x) == kind:
        return contiguous(x)
    return cnp.PyArray_FROM_OTF(x, kind, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)


cdef inline int exact_kind(cnp.ndarray x) except -1:
    """Which of float32, float64, int32, int64 and uint64 holds all its values."""
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(x)
    if cnp.PyArray_ISFLOAT(x) or (cnp.PyArray_ISUSERDEF(x) and size <= 2):
        return cnp.NPY_FLOAT64 if size == 8 else cnp.NPY_FLOAT32
    if not (cnp.PyArray_ISINTEGER(x) or cnp.PyArray_ISBOOL(x)):
        raise TypeError("it does not hold real numbers")
    if cnp.PyArray_ISUNSIGNED(x) and size >= 4:
        return cnp.NPY_UINT64 if size == 8 else cnp.NPY_INT64
    return cnp.NPY_INT64 if size == 8 else cnp.NPY_INT32


cdef inline cnp.ndarray exact(cnp.ndarray x):
    """Contiguous, and of its `exact_kind`."""
    if cnp.PyArray_TYPE(x) != cnp.NPY_FLOAT16:
        return contiguous_as(x, exact_kind(x))
    # NumPy converts these one at a time.
    cdef cnp.ndarray wide = cnp.PyArray_EMPTY(x.ndim, x.shape, cnp.NPY_FLOAT32, False)
    x = contiguous(x)
    cdef const void* halves = x.data
    find_map("widen_float16")(wide.data, &halves, cnp.PyArray_SIZE(x), 1)
    return wide


cdef inline cnp.ndarray new_result(context, int rank, cnp.npy_intp* sizes, int kind):
    """For a result that may be larger than the inputs. A large one is asked of the call."""
    cdef double count = 1
    cdef int axis
    for axis in range(rank):
        count *= max(sizes[axis], 1)
    if count > LARGEST_UNASKED and context is not None:
        context.reserve([sizes[axis] for axis in range(rank)], cnp.PyArray_DescrFromType(kind))
    return cnp.PyArray_SimpleNew(rank, sizes, kind)
