"""Read and write one C value of each type that the headers use."""

from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy, strlen

cimport csm.c_api.binding.c as c
from csm.c_api.binding.handles cimport Handle, Tensor, TF_Buffer, adopt, own_share
from csm.c_api.binding.ops cimport TFE_Op

from struct import Struct

from csm.c_api.binding.implementations import find
from csm.errors import invalid

_LAYOUTS = {
    "bool": "?",
    "unsigned char": "B",
    "unsigned int": "I",
    "int64_t": "q",
    "uint64_t": "Q",
    "size_t": "N",
    "float": "f",
    "double": "d",
    "TF_AttrMetadata": "Bqiq",
    "CSM_Fingerprint": "5Q",
}


cdef class Codec:
    cdef object read(self, void* place):
        raise NotImplementedError

    cdef write(self, void* place, value, owner):
        """`owner` is the handle that a borrowed value comes from."""
        raise NotImplementedError


cdef Codec codec_for(str kind, bint is_nullable, bint is_owned):
    if kind in _LAYOUTS:
        return _Packed(_LAYOUTS[kind])
    if kind in ("TF_Output", "TF_Input"):
        return _Port()
    if not kind.endswith("*"):
        return _Int()  # enums too
    special = {"char*": _Text, "TF_Buffer*": _Buffer, "TFE_Op*": _Op}.get(kind, _Object)
    if kind in ("TF_Tensor*", "TFE_TensorHandle*"):
        special = _Tensor
    return special(kind[:-1], is_nullable, is_owned)


cdef class _Int(Codec):
    def __init__(self):
        self.size = sizeof(int)

    cdef object read(self, void* place):
        return (<int*>place)[0]

    cdef write(self, void* place, value, owner):
        (<int*>place)[0] = value


cdef class _Packed(Codec):
    """A number, or a struct of numbers."""

    cdef object layout

    def __init__(self, str layout):
        self.layout = Struct(layout)
        self.size = self.layout.size

    cdef object read(self, void* place):
        return self.layout.unpack((<char*>place)[: self.size])[0]

    cdef write(self, void* place, value, owner):
        cdef bytes packed = self.layout.pack(*(value if isinstance(value, tuple) else (value,)))
        memcpy(place, <const char*>packed, self.size)


cdef class _Pointer(Codec):
    cdef str name
    cdef bint is_nullable, is_owned

    def __init__(self, str name, bint is_nullable, bint is_owned):
        self.name, self.is_nullable, self.is_owned = name, is_nullable, is_owned
        self.size = sizeof(void*)

    cdef object read(self, void* place):
        if (<void**>place)[0]:
            return self.follow((<void**>place)[0])
        if not self.is_nullable:
            raise invalid(f"expected a {self.name}*, but got NULL")

    cdef write(self, void* place, value, owner):
        (<void**>place)[0] = NULL if value is None else self.address(value, owner)

    cdef object follow(self, void* pointer):
        raise NotImplementedError

    cdef void* address(self, value, owner) except NULL:
        raise NotImplementedError

    cdef object mismatch(self, void* pointer):
        found = "something else"
        if c.csm_is(pointer, c.CSM_KIND_OBJECT):
            found = f"a {type(<object>(<c.csm_object*>pointer).object).__name__}*"
        elif c.csm_is(pointer, c.CSM_KIND_OP):
            found = "a TFE_Op*"
        return invalid(f"expected a {self.name}*, but got {found}")


cdef class _Text(_Pointer):
    cdef object follow(self, void* pointer):
        return (<char*>pointer)[: strlen(<char*>pointer)].decode("utf-8", "surrogateescape")

    cdef void* address(self, value, owner) except NULL:
        return <void*>(<Handle?>owner).keep_text(value)


cdef class _Buffer(_Pointer):
    cdef object follow(self, void* pointer):
        cdef TF_Buffer wrapper = TF_Buffer.__new__(TF_Buffer)
        wrapper.buffer, wrapper.is_the_hosts = <c.TF_Buffer*>pointer, True
        return wrapper

    cdef void* address(self, value, owner) except NULL:
        (<TF_Buffer?>value).is_the_hosts = True
        return (<TF_Buffer>value).buffer


cdef class _Tensor(_Pointer):
    """Each side of a call has its own share, and so may delete it when it likes."""

    cdef c.csm_kind kind

    def __init__(self, name, is_nullable, is_owned):
        super().__init__(name, is_nullable, is_owned)
        self.kind = c.CSM_KIND_TENSOR if name == "TF_Tensor" else c.CSM_KIND_HANDLE

    cdef object follow(self, void* pointer):
        if not c.csm_is(pointer, self.kind):
            raise self.mismatch(pointer)
        return adopt(own_share(<c.TF_Tensor*>pointer))

    cdef void* address(self, value, owner) except NULL:
        cdef c.TF_Tensor* tensor = (<Tensor?>value).tensor
        tensor = own_share(tensor) if tensor.kind == self.kind else c.csm_share(tensor, self.kind)
        if tensor == NULL:
            raise MemoryError
        return tensor


cdef class _HostsTensor(_Tensor):
    """The very tensor, for a function that changes it."""

    cdef object follow(self, void* pointer):
        _Tensor.follow(self, pointer)
        return adopt(c.csm_retain(<c.TF_Tensor*>pointer))


cdef Codec codec_for_changed_tensor():
    return _HostsTensor("TF_Tensor", False, False)


cdef class _Op(_Pointer):
    cdef object follow(self, void* pointer):
        if not c.csm_is(pointer, c.CSM_KIND_OP):
            raise self.mismatch(pointer)
        cdef TFE_Op wrapper = TFE_Op.__new__(TFE_Op)
        wrapper.op, wrapper.is_the_hosts = <c.TFE_Op*>pointer, True
        return wrapper

    cdef void* address(self, value, owner) except NULL:
        (<TFE_Op?>value).is_the_hosts = True
        return (<TFE_Op>value).op


cdef class _Object(_Pointer):
    cdef type kind

    def __init__(self, name, is_nullable, is_owned):
        super().__init__(name, is_nullable, is_owned)
        self.kind = find(name)

    cdef object follow(self, void* pointer):
        if c.csm_is(pointer, c.CSM_KIND_OBJECT):
            handle = <object>(<c.csm_object*>pointer).object
            if isinstance(handle, self.kind):
                return handle
        raise self.mismatch(pointer)

    cdef void* address(self, value, owner) except NULL:
        cdef Handle handle = value
        if self.is_owned:
            handle.is_owned = True
            Py_INCREF(handle)
        return &handle.opaque


cdef class _Port(Codec):
    """A TF_Output or TF_Input, as a pair."""

    cdef _Object operation

    def __init__(self):
        self.size, self.operation = sizeof(c.TF_Output), _Object("TF_Operation", False, False)

    cdef object read(self, void* place):
        return self.operation.read(&(<c.TF_Output*>place).oper), (<c.TF_Output*>place).index

    cdef write(self, void* place, value, owner):
        self.operation.write(&(<c.TF_Output*>place).oper, value[0], owner)
        (<c.TF_Output*>place).index = value[1]
