cimport csm.c_api.binding.c as c


cdef class Handle:
    cdef c.csm_object opaque
    cdef readonly bint is_deleted
    cdef public bint is_owned
    cdef dict texts
    cdef object __weakref__

    cdef const char* keep_text(self, str text) except NULL
    cdef const char* keep(self, bytes data) except NULL


cdef class TF_Buffer(Handle):
    cdef c.TF_Buffer* buffer
    cdef bint is_the_hosts


cdef class Tensor(Handle):
    cdef c.TF_Tensor* tensor

    cdef object array(self)


cdef class TF_Tensor(Tensor):
    pass


cdef class TFE_TensorHandle(Tensor):
    pass


cdef void drop_object(void* data, size_t length, void* held) noexcept nogil
cdef c.TF_Tensor* own_share(c.TF_Tensor* tensor) noexcept
cdef Tensor adopt(c.TF_Tensor* tensor)
cdef Tensor from_array(array, int dtype, c.csm_kind kind, bint is_private)
cdef bytes to_c_text(str text)
