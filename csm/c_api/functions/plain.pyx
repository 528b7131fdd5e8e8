# cython: binding=True
"""The functions that libcsm has in plain C, for callers in Python."""

from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport csm.c_api.binding.c as c
from csm.c_api.binding.handles cimport Handle, Tensor, TF_Buffer, adopt, to_c_text
from csm.c_api.binding.ops cimport TFE_Op

import numpy as np

from csm.errors import Code, Error, invalid


cdef class TF_Status(Handle):
    cdef c.TF_Status* status

    def __cinit__(self):
        self.status = c.TF_NewStatus()

    def __dealloc__(self):
        c.TF_DeleteStatus(self.status)

    def __repr__(self):
        return f"<TF_Status {TF_GetCode(self).name} {TF_Message(self)!r}>"

    cdef check(self):
        if c.TF_GetCode(self.status) != c.TF_OK:
            raise Error(TF_GetCode(self), TF_Message(self))


cdef class TF_TString(Handle):
    """One string cell, which starts empty."""

    cdef c.TF_TString cell
    cdef bytes viewed

    def __dealloc__(self):
        c.TF_StringDealloc(&self.cell)


cdef class _Bytes:
    """Lends out a tensor's memory, and keeps it alive meanwhile."""

    cdef Tensor share

    def __getbuffer__(self, Py_buffer* view, int flags):
        cdef c.csm_storage* storage = self.share.tensor.storage
        # Writing to string cells from Python could only make wild pointers.
        cdef bint is_read_only = c.TF_DataTypeSize(self.share.tensor.dtype) == 0
        PyBuffer_FillInfo(view, self, storage.data, storage.length, is_read_only, flags)


cdef const int64_t[::1] _sizes(list dims):
    return np.array([*dims, 0], np.int64)  # never empty, so that it has an address


def TF_Version():
    return c.TF_Version().decode()


def TF_NewStatus():
    return TF_Status()


def TF_SetStatus(TF_Status target, int code, str message):
    c.TF_SetStatus(target.status, Code(code), to_c_text(message))


def TF_SetStatusFromIOError(TF_Status target, int number, str context):
    c.TF_SetStatusFromIOError(target.status, number, to_c_text(context))


def TF_SetPayload(TF_Status target, str key, str value):
    c.TF_SetPayload(target.status, to_c_text(key), to_c_text(value))


cdef void _collect(const char* key, const char* value, void* pairs) noexcept nogil:
    with gil:
        (<list>pairs).append((<bytes>key, <bytes>value))


def TF_ForEachPayload(TF_Status source, visitor, capture):
    pairs = []
    c.TF_ForEachPayload(source.status, _collect, <void*>pairs)
    for key, value in pairs:
        visitor(*[text.decode(errors="surrogateescape") for text in (key, value)], capture)


def TF_GetCode(TF_Status source):
    return Code(c.TF_GetCode(source.status))


def TF_Message(TF_Status source):
    return c.TF_Message(source.status).decode(errors="surrogateescape")


def TF_NewBuffer():
    return TF_Buffer()


def TF_NewBufferFromString(bytes data):
    return TF_Buffer(data)


def TF_GetBuffer(TF_Buffer buffer):
    return buffer


def TF_DataTypeSize(int dtype):
    return c.TF_DataTypeSize(dtype)


def TF_TensorDefaultAlignment():
    return c.CSM_ALIGNMENT


def TF_AllocateTensor(int dtype, list dims, size_t length):
    cdef const int64_t[::1] sizes = _sizes(dims)
    return adopt(c.TF_AllocateTensor(dtype, &sizes[0], len(dims), length))


def TF_NewTensor(int dtype, list dims, bytes data, deallocator, argument):
    cdef Tensor made
    try:
        if c.TF_DataTypeSize(dtype) == 0:
            raise invalid("only numbers can be given as bytes; use tensor_from_numpy")
        made = TF_AllocateTensor(dtype, dims, len(data))
        memcpy(made.tensor.storage.data, <const char*>data, len(data))
        return made
    finally:
        if deallocator:
            deallocator(data, len(data), argument)


def TF_TensorType(Tensor tensor):
    return tensor.dtype


def TF_NumDims(Tensor tensor):
    return tensor.tensor.rank


def TF_Dim(Tensor tensor, int axis):
    return c.TF_Dim(tensor.tensor, axis)


def TF_TensorElementCount(Tensor tensor):
    return c.csm_count(tensor.tensor.dims, tensor.tensor.rank)


def TF_TensorByteSize(Tensor tensor):
    return tensor.tensor.storage.length


def TF_TensorData(Tensor tensor):
    cdef _Bytes data = _Bytes()
    data.share = tensor.shared()
    return memoryview(data)


def TF_TensorIsAligned(Tensor tensor):
    return c.TF_TensorIsAligned(tensor.tensor)


def TF_SetShape(Tensor tensor, list dims):
    cdef const int64_t[::1] sizes = _sizes(dims)
    c.TF_SetShape(tensor.tensor, &sizes[0], len(dims))


def TF_TensorBitcastFrom(Tensor source, int dtype, Tensor to, list dims):
    cdef const int64_t[::1] sizes = _sizes(dims)
    cdef TF_Status outcome = TF_Status()
    c.TF_TensorBitcastFrom(source.tensor, dtype, to.tensor, &sizes[0], len(dims), outcome.status)
    outcome.check()


def TF_TensorMaybeMove(Tensor tensor):
    return tensor if c.TF_TensorMaybeMove(tensor.tensor) else None


def TF_StringInit(TF_TString cell):
    c.TF_StringDealloc(&cell.cell)


def TF_StringCopy(TF_TString cell, bytes text):
    c.TF_StringCopy(&cell.cell, text, len(text))


def TF_StringAssignView(TF_TString cell, bytes text):
    c.TF_StringAssignView(&cell.cell, text, len(text))
    cell.viewed = text


def TF_StringGetDataPointer(TF_TString cell):
    return c.TF_StringGetDataPointer(&cell.cell)[: c.TF_StringGetSize(&cell.cell)]


def TF_StringGetSize(TF_TString cell):
    return c.TF_StringGetSize(&cell.cell)


def TF_StringGetCapacity(TF_TString cell):
    return c.TF_StringGetCapacity(&cell.cell)


def TF_StringGetType(TF_TString cell):
    return c.TF_StringGetType(&cell.cell)


def TFE_NewTensorHandle(Tensor tensor):
    return tensor.shared(as_handle=True)


def TFE_TensorHandleResolve(Tensor handle):
    return handle.shared()


def TFE_TensorHandleDim(Tensor handle, int axis):
    cdef TF_Status outcome = TF_Status()
    size = c.TFE_TensorHandleDim(<c.TFE_TensorHandle*>handle.tensor, axis, outcome.status)
    outcome.check()
    return size


def TFE_OpGetFlatInputCount(TFE_Op op):
    return c.csm_input_count(op.op)


def TFE_OpGetFlatInput(TFE_Op op, int index):
    cdef TF_Status outcome = TF_Status()
    cdef c.TFE_TensorHandle* handle = c.TFE_OpGetFlatInput(op.op, index, outcome.status)
    outcome.check()
    return adopt(c.csm_retain(<c.TF_Tensor*>handle))


def TFE_TensorHandleDeviceName(Tensor handle):
    return c.CSM_CPU.decode()


TF_StringDealloc = TF_StringInit
TFE_TensorHandleCopySharingTensor = TFE_NewTensorHandle
TFE_TensorHandleDataType = TF_TensorType
TFE_TensorHandleNumDims = TF_NumDims
TFE_TensorHandleNumElements = TF_TensorElementCount
TFE_TensorHandleBackingDeviceName = TFE_TensorHandleDeviceName
