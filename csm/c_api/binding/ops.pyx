# cython: binding=True, boundscheck=False, wraparound=False
"""Eager ops as Python sees them. They live in C, where a host fills them in without the GIL."""

cimport cython
from cpython.ref cimport Py_INCREF
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from csm.c_api.binding.handles cimport Tensor, adopt, drop_object, to_c_text

from csm.errors import Code, Error

TYPE, INPUT, LIST = c.CSM_NOTE_TYPE, c.CSM_NOTE_INPUT, c.CSM_NOTE_LIST
ATTR, DEVICE, FAILURE = c.CSM_NOTE_ATTR, c.CSM_NOTE_DEVICE, c.CSM_NOTE_FAILURE


cdef class Subject(Handle):
    """What executes an op. It lasts for as long as any of its ops."""

    cdef list execute(self, bytes notes, list inputs, room):
        raise NotImplementedError

    cdef TFE_Op new_op(self):
        """An op of no type, to which a host can add no input."""
        cdef c.csm_storage* anchor = _anchor(self, 0)
        try:
            return _adopt_op(c.csm_new_op(anchor, NULL))
        finally:
            c.csm_let_go(anchor)


cdef class OpMaker(Handle):
    """The base of a context."""

    cdef readonly Subject subject

    def __init__(self, Subject subject not None):
        self.opaque.anchor = _anchor(subject, c.CSM_KNOWN_OP_SLOTS * sizeof(char*))
        self.subject = subject

    def __dealloc__(self):
        if self.opaque.anchor:
            c.csm_let_go(self.opaque.anchor)

    def admit(self, str op_type):
        """From now on the shim makes ops of this type by itself."""
        c.csm_admit_op(self.opaque.anchor, self.subject.keep_text(op_type))

    def new_op(self, str op_type):
        return _adopt_op(c.csm_new_op(self.opaque.anchor, to_c_text(op_type)))


@cython.no_gc
@cython.final
cdef class TFE_Op(Handle):
    def __init__(self):
        raise TypeError("make an op with TFE_NewOp")

    def __dealloc__(self):
        if not self.is_the_hosts:
            c.TFE_DeleteOp(self.op)

    def dispose(self):
        c.csm_drop_inputs(self.op)

    @property
    def subject(self):
        return <Subject>self.op.subject.argument

    @property
    def notes(self):
        return self.op.notes.data[: self.op.notes.length]

    def note(self, c.csm_topic topic, str name, bytes data=b"", char form=0):
        if topic == c.CSM_NOTE_DEVICE:
            c.csm_forget(self.op, topic)
        if not c.csm_note_down(self.op, topic, form, to_c_text(name), <char*>data, len(data)):
            raise MemoryError

    def note_failure(self, error):
        self.note(FAILURE, error.code.name, to_c_text(error.message))

    def set_attr(self, str name, bytes attr_value):
        self.note(ATTR, name, attr_value, ord("p"))

    cpdef add_inputs(self, list handles, bint is_list):
        cdef Py_ssize_t index, count = len(handles)
        cdef c.TF_Tensor** tensors = <c.TF_Tensor**>calloc(count + 1, sizeof(void*))
        try:
            for index in range(count if tensors else 0):
                tensors[index] = (<Tensor?>handles[index]).tensor
            if not (tensors and c.csm_add_inputs(self.op, tensors, count, is_list)):
                raise MemoryError
        finally:
            free(tensors)

    cdef list execute(self, room):
        cdef bytes notes = self.op.notes.data[: self.op.notes.length]
        cdef list inputs = _inputs(self.op)
        c.csm_drop_inputs(self.op)
        return (<Subject>self.op.subject.argument).execute(notes, inputs, room)

    cdef const char* keep(self, bytes data) except NULL:
        # This object may stand for the host's op only during one call.
        return (<Subject>self.op.subject.argument).keep(data)


def read_notes(bytes notes):
    """The topic, form, name and data of each."""
    cdef c.csm_note note
    cdef size_t at = 0
    found = []
    while at < <size_t>len(notes):
        memcpy(&note, <char*>notes + at, sizeof(note))
        at += sizeof(note) + note.name_length
        name = notes[at - note.name_length : at].decode("utf-8", "surrogateescape")
        found.append((note.topic, chr(note.form), name, notes[at : at + note.length]))
        at += note.length
    return found


def first_failure(bytes notes):
    for topic, _, code, message in read_notes(notes):
        if topic == FAILURE:
            return Error(Code[code], message.decode("utf-8", "surrogateescape"))


cdef list _inputs(c.TFE_Op* op):
    return [adopt(c.csm_retain(c.csm_input(op, index))) for index in range(c.csm_input_count(op))]


cdef TFE_Op _adopt_op(c.TFE_Op* op):
    if op == NULL:
        raise MemoryError
    cdef TFE_Op wrapper = TFE_Op.__new__(TFE_Op)
    wrapper.op = op
    return wrapper


cdef c.csm_storage* _anchor(Subject subject, size_t table_bytes) except NULL:
    cdef c.csm_storage* anchor = <c.csm_storage*>calloc(1, sizeof(c.csm_storage) + table_bytes)
    if anchor == NULL:
        raise MemoryError
    Py_INCREF(subject)
    anchor.owners, anchor.deallocator, anchor.argument = 1, drop_object, <void*>subject
    anchor.data = <void*>(anchor + 1) if table_bytes else NULL
    return anchor
