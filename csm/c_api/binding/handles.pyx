# cython: binding=True, boundscheck=False, wraparound=False
"""The objects behind the API's pointers. Each class has the name of its C type."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport csm.c_api.binding.c as c

import numpy as np

from csm.dtypes import DType, format_shape
from csm.errors import invalid


cdef extern from "numpy/arrayobject.h":
    void* _NDARRAY "&PyArray_Type"
    object _new_array "PyArray_NewFromDescr"(
        void* kind, cnp.dtype, int rank, void* shape, void* strides, void* data, int flags, void*
    )

cdef extern from "Python.h":
    bint _is_python_running "Py_IsInitialized"() nogil

cnp.import_array()

cdef enum:
    # Copying less than this is quicker than taking the GIL when the host deletes the tensor.
    SMALLEST_LOAN = 4096

cdef dict _descriptors = {}


@cython.no_gc
cdef class Handle:
    """A host holds the address of `opaque`, and a reference too if the handle `is_owned`."""

    def __cinit__(self):
        self.opaque = c.csm_object(c.CSM_KIND_OBJECT, <void*>self, NULL)

    def delete(self):
        self.is_deleted = True
        self.dispose()

    def dispose(self):
        """Let go of whatever should not wait for the last reference."""

    def note_failure(self, error):
        """A call on this handle has failed, and has no status to say so."""

    cdef const char* keep_text(self, str text) except NULL:
        """C text that lasts as long as the handle."""
        return self.keep(to_c_text(text))

    cdef const char* keep(self, bytes data) except NULL:
        if self.texts is None:
            self.texts = {}
        return <bytes>self.texts.setdefault(data, data)


cdef bytes to_c_text(str text):
    return text.encode(errors="surrogateescape")


@cython.no_gc
cdef class TF_Buffer(Handle):
    def __init__(self, bytes data=None):
        self.buffer = c.TF_NewBuffer()
        if self.buffer == NULL:
            raise MemoryError
        if data is not None:
            self.fill(data)

    def __dealloc__(self):
        if not self.is_the_hosts:
            c.TF_DeleteBuffer(self.buffer)

    @property
    def length(self):
        return self.buffer.length if self.buffer.data else 0

    @property
    def data(self):
        return (<const char*>self.buffer.data)[: self.buffer.length] if self.buffer.data else b""

    def fill(self, bytes data not None):
        if self.buffer.data:
            raise invalid("the buffer to fill is not empty")
        if not c.csm_fill_buffer(self.buffer, <const char*>data, len(data)):
            raise MemoryError


@cython.no_gc
cdef class Tensor(Handle):
    """One share of a C tensor."""

    def __init__(self):
        raise TypeError("make a tensor with tensor_from_numpy or TF_AllocateTensor")

    def __dealloc__(self):
        c.csm_release(self.tensor)

    def __repr__(self):
        if self.is_deleted:
            return f"<{type(self).__name__}, deleted>"
        return f"<{type(self).__name__} {self.describe()}>"

    def dispose(self):
        # Other threads may be about to use it, so it becomes an empty tensor of no dtype.
        cdef int64_t no_elements = 0
        cdef c.TF_Tensor* before = self.tensor
        cdef c.TF_Tensor* empty = c.csm_allocate(0, &no_elements, 1, 0, False)
        if empty:
            self.tensor = empty
            c.csm_release(before)

    @property
    def dtype(self):
        try:
            return DType(self.tensor.dtype)
        except ValueError:
            raise invalid(f"{self.tensor.dtype} is not a TF_DataType") from None

    @property
    def shape(self):
        return tuple([self.tensor.dims[axis] for axis in range(self.tensor.rank)])

    def describe(self):
        return f"{self.dtype}{format_shape(self.shape)}"

    def shared(self, bint as_handle=False):
        return adopt(c.csm_share(self.tensor, _kind(as_handle)))

    def become(self, Tensor other not None):
        cdef c.TF_Tensor* source = other.tensor
        if not c.csm_assign(self.tensor, source, source.dtype, source.dims, source.rank):
            raise MemoryError

    def view(self):
        """As an array that must not be written, and that the host may yet change."""
        return self.array()

    cdef object array(self):
        cdef c.TF_Tensor* tensor = self.tensor
        if not c.csm_is_whole(tensor):
            raise invalid(f"{tensor.storage.length} bytes are too few for {self.describe()}")
        if tensor.dtype == c.TF_STRING:
            return _read_strings(tensor).reshape(self.shape)
        if tensor.dtype == c.TF_RESOURCE or tensor.dtype == c.TF_VARIANT:
            if tensor.storage.deallocator != drop_object:
                raise invalid(f"a {self.dtype} tensor can only come from an op")
            return (<object>tensor.storage.argument).reshape(self.shape)
        cdef cnp.dtype descriptor = _descriptors.get(tensor.dtype)
        if descriptor is None:
            descriptor = _descriptors[tensor.dtype] = self.dtype.numpy
        Py_INCREF(descriptor)  # the new array takes this reference
        array = _new_array(
            _NDARRAY, descriptor, tensor.rank, <cnp.npy_intp*>tensor.dims, NULL,
            tensor.storage.data, 0, NULL
        )
        cnp.set_array_base(array, adopt(own_share(tensor)))
        return array


@cython.no_gc
cdef class TF_Tensor(Tensor):
    pass


@cython.no_gc
cdef class TFE_TensorHandle(Tensor):
    pass


def copy_array(array, int dtype, bint as_handle=False):
    """A new tensor from an array that has the dtype's NumPy type."""
    return from_array(array, dtype, _kind(as_handle), False)


cdef inline c.csm_kind _kind(bint as_handle) noexcept:
    return c.CSM_KIND_HANDLE if as_handle else c.CSM_KIND_TENSOR


cdef c.TF_Tensor* own_share(c.TF_Tensor* tensor) noexcept:
    """A handle never changes, so it can stand for itself."""
    if tensor.kind == c.CSM_KIND_HANDLE:
        return c.csm_retain(tensor)
    return c.csm_share(tensor, tensor.kind)


cdef Tensor adopt(c.TF_Tensor* tensor):
    if tensor == NULL:
        raise MemoryError
    cdef Tensor wrapper
    if c.csm_is(tensor, c.CSM_KIND_HANDLE):
        wrapper = TFE_TensorHandle.__new__(TFE_TensorHandle)
    else:
        wrapper = TF_Tensor.__new__(TF_Tensor)
    wrapper.tensor, wrapper.is_owned = tensor, True
    return wrapper


cdef Tensor from_array(given, int dtype, c.csm_kind kind, bint is_private):
    """The memory of an array that `is_private` is handed over, if it is aligned as hosts expect."""
    cdef cnp.ndarray array = cnp.PyArray_GETCONTIGUOUS(<cnp.ndarray?>given)
    cdef const int64_t* dims = <int64_t*>cnp.PyArray_DIMS(array)
    cdef int rank = cnp.PyArray_NDIM(array)
    cdef void* data = cnp.PyArray_DATA(array)
    cdef size_t length = cnp.PyArray_NBYTES(array)
    cdef c.TF_Tensor* tensor
    if dtype == c.TF_STRING:
        return _from_strings(array, kind)
    if dtype == c.TF_RESOURCE or dtype == c.TF_VARIANT:
        Py_INCREF(array)
        tensor = c.TF_NewTensor(dtype, dims, rank, NULL, 0, drop_object, <void*>array)
    elif is_private and length >= SMALLEST_LOAN and <size_t>data % c.CSM_ALIGNMENT == 0:
        Py_INCREF(array)
        tensor = c.TF_NewTensor(dtype, dims, rank, data, length, drop_object, <void*>array)
    else:
        tensor = c.csm_allocate(dtype, dims, rank, length, False)
        if tensor:
            memcpy(tensor.storage.data, data, length)
    return _adopt_as(tensor, kind)


cdef Tensor _adopt_as(c.TF_Tensor* tensor, c.csm_kind kind):
    if tensor:
        tensor.kind = kind
    return adopt(tensor)


cdef void drop_object(void* data, size_t length, void* held) noexcept nogil:
    if _is_python_running():
        with gil:
            Py_DECREF(<object>held)


cdef object _read_strings(c.TF_Tensor* tensor):
    cdef c.TF_TString* cells = <c.TF_TString*>tensor.storage.data
    cdef Py_ssize_t index, count = c.csm_count(tensor.dims, tensor.rank)
    strings = np.empty(count, object)
    cdef object[::1] items = strings
    for index in range(count):
        items[index] = c.TF_StringGetDataPointer(cells + index)[: c.TF_StringGetSize(cells + index)]
    return strings


cdef Tensor _from_strings(cnp.ndarray array, c.csm_kind kind):
    cdef size_t length = cnp.PyArray_SIZE(array) * sizeof(c.TF_TString)
    cdef const int64_t* dims = <int64_t*>cnp.PyArray_DIMS(array)
    cdef Tensor made = _adopt_as(
        c.TF_AllocateTensor(c.TF_STRING, dims, cnp.PyArray_NDIM(array), length), kind
    )
    cdef c.TF_TString* cell = <c.TF_TString*>made.tensor.storage.data
    cdef bytes text
    for text in array.ravel().tolist():
        c.TF_StringCopy(cell, text, len(text))
        if c.TF_StringGetSize(cell) != <size_t>len(text):
            raise MemoryError
        cell += 1
    return made
