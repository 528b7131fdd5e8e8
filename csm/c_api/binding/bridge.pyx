# cython: boundscheck=False, wraparound=False
"""Where libcsm's entry points arrive. A declaration says how to convert each argument."""

from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.string cimport memcpy

cimport csm.c_api.binding.c as c
from csm.c_api.binding.handles cimport Handle
from csm.c_api.binding.marshalling cimport Codec, codec_for, codec_for_changed_tensor

from csm.c_api.binding.declarations import parse
from csm.c_api.binding.implementations import failure, find
from csm.errors import Error, invalid


cdef extern from "Python.h":
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t count, PyObject* names)


cdef class _Size:
    """A parameter that holds the size of an array: an int or a size_t, or a pointer to those."""

    cdef Py_ssize_t position
    cdef bint is_wide, is_pointer

    def __init__(self, declaration, str name):
        self.position = [parameter.name for parameter in declaration.parameters].index(name)
        kind = declaration.parameters[self.position].type
        self.is_wide, self.is_pointer = kind.startswith("size_t"), kind.endswith("*")

    cdef void* place(self, void** arguments) except NULL:
        if not self.is_pointer:
            return arguments[self.position]
        return _array_at(arguments[self.position], 1)

    cdef Py_ssize_t get(self, void** arguments, Py_ssize_t index=0) except? -1:
        cdef void* place = self.place(arguments)
        return (<Py_ssize_t*>place)[index] if self.is_wide else (<int*>place)[index]

    cdef put(self, void** arguments, Py_ssize_t index, Py_ssize_t size):
        if self.is_wide:
            (<size_t*>self.place(arguments))[index] = size
        else:
            (<int*>self.place(arguments))[index] = size


cdef char* _array_at(void* place, Py_ssize_t count) except? NULL:
    if count < 0:
        raise invalid(f"{count} is not a length")
    if count and (<char**>place)[0] == NULL:
        raise invalid("it is NULL")
    return (<char**>place)[0]


cdef class _Argument:
    """One value. Subclasses deal with the parameters that have a role."""

    cdef str name
    cdef Py_ssize_t position
    cdef bint is_nullable
    cdef Codec codec  # of an element; None for raw bytes
    cdef tuple sizes

    def __init__(self, declaration, parameter, int depth):
        self.name, self.position = parameter.name, declaration.parameters.index(parameter)
        self.is_nullable = parameter.is_nullable
        self.sizes = tuple([_Size(declaration, name) for name in parameter.related])
        element = parameter.type.removesuffix("*" * depth)
        if element not in ("void", "char"):
            is_nullable = (parameter.is_nullable and not depth) or declaration.is_deleter
            self.codec = codec_for(element, is_nullable, parameter.is_owned)

    cdef object read(self, void** arguments):
        return self.codec.read(arguments[self.position])

    cdef prepare(self, void** arguments, list values):
        """Refuse an output that cannot be written, before the function has any effect."""
        _array_at(arguments[self.position], 1)

    cdef write(self, void** arguments, value, owner):
        self.codec.write(_array_at(arguments[self.position], 1), value, owner)

    cdef inline _Size size(self, Py_ssize_t index):
        return <_Size>self.sizes[index]

    cdef object read_array(self, void* place, Py_ssize_t count):
        cdef Py_ssize_t index
        if count < 0 and self.is_nullable:
            return None
        cdef char* start = _array_at(place, count)
        if self.codec is None:
            return start[:count] if count else b""
        cdef list values = [None] * count
        for index in range(count):
            values[index] = self.codec.read(start + index * self.codec.size)
        return values

    cdef write_array(self, char* start, values, Py_ssize_t room, owner):
        cdef Py_ssize_t index, count = min(room, len(values))
        if self.codec is not None:
            for index in range(count):
                self.codec.write(start + index * self.codec.size, values[index], owner)
        elif count:
            memcpy(start, <const char*>values, count)


cdef class _ChangedTensor(_Argument):
    def __init__(self, declaration, parameter, int depth):
        super().__init__(declaration, parameter, depth)
        self.codec = codec_for_changed_tensor()


cdef class _Unsized(_Argument):
    """Bytes, for which the host has asked how much room to make."""

    cdef write(self, void** arguments, value, owner):
        self.write_array(_array_at(arguments[self.position], 1), value, len(value), owner)


cdef class _Lent(_Argument):
    cdef prepare(self, void** arguments, list values):
        _Argument.prepare(self, arguments, values)
        self.size(0).place(arguments)

    cdef write(self, void** arguments, value, owner):
        cdef bytearray items = bytearray(len(value) * self.codec.size)
        self.write_array(items, value, len(value), owner)
        (<const char***>arguments[self.position])[0][0] = (<Handle?>owner).keep(bytes(items))
        self.size(0).put(arguments, 0, len(value))


cdef class _Cursor(_Argument):
    cdef object read(self, void** arguments):
        cdef size_t* position = <size_t*>_array_at(arguments[self.position], 1)
        position[0] += 1
        return position[0] - 1


cdef class _Array(_Argument):
    cdef object read(self, void** arguments):
        return self.read_array(arguments[self.position], self.size(0).get(arguments))

    cdef prepare(self, void** arguments, list values):
        _array_at(arguments[self.position], max(self.size(0).get(arguments), 0))

    cdef write(self, void** arguments, value, owner):
        cdef Py_ssize_t room = max(self.size(0).get(arguments), 0)
        self.write_array(_array_at(arguments[self.position], room), value or b"", room, owner)


cdef class _OptionalArray(_Array):
    cdef object read(self, void** arguments):
        return _Array.read(self, arguments) if (<void**>arguments[self.position])[0] else None


cdef class _ExactArray(_Array):
    cdef write(self, void** arguments, value, owner):
        cdef Py_ssize_t length = -1 if value is None else len(value)
        if length != self.size(0).get(arguments):
            raise invalid(f"its length must be {length}, not {self.size(0).get(arguments)}")
        _Array.write(self, arguments, value, owner)


cdef class _ToldArray(_Array):
    """The function is told how much room there is."""

    cdef prepare(self, void** arguments, list values):
        _Array.prepare(self, arguments, values)
        values.append(self.size(0).get(arguments))


cdef class _CountedArray(_ToldArray):
    cdef write(self, void** arguments, value, owner):
        _Array.write(self, arguments, value, owner)
        self.size(0).put(arguments, 0, len(value))


cdef class _Rows(_Argument):
    cdef object read(self, void** arguments):
        cdef Py_ssize_t index, count = self.size(1).get(arguments)
        cdef void** rows = <void**>_array_at(arguments[self.position], count)
        return [
            self.read_array(rows + index, self.size(0).get(arguments, index))
            for index in range(count)
        ]

    cdef prepare(self, void** arguments, list values):
        _array_at(arguments[self.position], self.size(1).get(arguments))

    cdef write(self, void** arguments, value, owner):
        cdef char** rows = (<char***>arguments[self.position])[0]
        cdef Py_ssize_t index, room = self.size(3).get(arguments)
        cdef char* storage = _array_at(arguments[self.size(2).position], room)
        for index in range(min(len(value), self.size(1).get(arguments))):
            row = value[index] or b""
            if len(row) > room:
                raise invalid("the storage is too small")
            self.write_array(storage, row, room, owner)
            self.size(0).put(arguments, index, -1 if value[index] is None else len(row))
            rows[index], room = storage, room - len(row)
            storage += len(row) * (1 if self.codec is None else self.codec.size)


# For each role: its class, and the number of pointers between the parameter and an element.
_ROLES = {
    "": (_Argument, 0),
    "TAKEN": (_Argument, 0),
    "CHANGED": (_ChangedTensor, 0),
    "CURSOR": (_Cursor, 1),
    "IN": (_Array, 1),
    "OPTIONAL": (_OptionalArray, 1),
    "IN_ROWS": (_Rows, 2),
    "OUT": (_Argument, 1),
    "OUT_UP_TO": (_Array, 1),
    "OUT_EXACTLY": (_ExactArray, 1),
    "OUT_UNSIZED": (_Unsized, 1),
    "OUT_LENT": (_Lent, 2),
    "OUT_WITHIN": (_ToldArray, 1),
    "OUT_COUNTED": (_CountedArray, 1),
    "OUT_ROWS": (_Rows, 2),
}


cdef _Argument _argument(declaration, parameter):
    kind, depth = _ROLES[parameter.role]
    return kind(declaration, parameter, depth)


cdef class _Binding:
    cdef str name
    cdef object function
    cdef tuple inputs, outputs
    cdef Codec result
    cdef bint has_status, takes_first, counts_output, answers_several

    def __init__(self, declaration):
        self.name, self.has_status = declaration.name, declaration.has_status
        self.function = None if declaration.is_deleter else find(declaration.name)
        self.inputs = tuple([_argument(declaration, each) for each in declaration.inputs])
        self.takes_first = any([each.role == "TAKEN" for each in declaration.inputs])
        self.outputs = tuple([_argument(declaration, each) for each in declaration.outputs])
        self.counts_output = declaration.counts_output
        self.answers_several = declaration.answer_count > 1
        if declaration.result != "void":
            self.result = codec_for(declaration.result, True, declaration.is_owned)

    cdef call(self, void** arguments, void* result):
        cdef list values = [None] * len(self.inputs)
        try:
            self._read(arguments, values)
            answer = None if self.function is None else _call(self.function, values)
            self._write(arguments, result, answer, values[0] if values else None)
        except BaseException as cause:
            return failure(cause, values[0] if values and not self.has_status else None)
        finally:
            if self.takes_first and values and values[0] is not None:
                _take(values[0])

    cdef _read(self, void** arguments, list values):
        cdef _Argument argument = None
        cdef Py_ssize_t index
        try:
            for index in range(len(self.inputs)):
                argument = <_Argument>self.inputs[index]
                values[index] = argument.read(arguments)
            for argument in self.outputs:
                argument.prepare(arguments, values)
        except Error as error:
            raise error.within(f"{self.name}: argument {argument.name!r}") from None

    cdef _write(self, void** arguments, void* result, answer, owner):
        cdef _Argument output
        cdef Py_ssize_t place = self.result is not None
        for output in self.outputs:
            try:
                output.write(arguments, answer[place] if self.answers_several else answer, owner)
            except Error as error:
                raise error.within(f"{self.name}: argument {output.name!r}") from None
            place += 1
        if self.answers_several:
            answer = answer[0]
        if self.result is not None:
            self.result.write(result, len(answer) if self.counts_output else answer, owner)


cdef inline object _call(function, list values):
    return PyObject_Vectorcall(function, PySequence_Fast_ITEMS(values), len(values), NULL)


cdef _take(Handle handle):
    if handle.is_owned:
        handle.is_owned = False
        Py_DECREF(handle)
        handle.delete()


cdef void _enter(
    c.csm_function* function, void** arguments, void* result, c.TF_Status* status
) noexcept:
    try:
        if function.binding == NULL:
            binding = _Binding(parse(function.prototype.decode()))
            Py_INCREF(binding)
            function.binding = <void*>binding
        error = (<_Binding>function.binding).call(arguments, result)
    except BaseException as cause:
        error = failure(cause)
    if error is None:
        c.TF_SetStatus(status, c.TF_OK, "")
    else:
        c.TF_SetStatus(status, error.code, error.message.encode(errors="backslashreplace"))


ADDRESS = <size_t><void*>_enter
