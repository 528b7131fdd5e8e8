cdef class Codec:
    cdef size_t size

    cdef object read(self, void* place)
    cdef write(self, void* place, value, owner)


cdef Codec codec_for(str kind, bint is_nullable, bint is_owned)
cdef Codec codec_for_changed_tensor()
