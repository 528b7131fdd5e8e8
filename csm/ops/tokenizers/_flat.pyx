"""Reads the FlatBuffers in which the fast tokenizers keep their tables, in place.

Every offset is checked as it is followed. A field is named by its position in the schema.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from csm.ops.text.spans cimport Span, as_int64, int64s, to_bytes

from csm.errors import Code, Error, invalid
from csm.process import limits

cnp.import_array()


cdef class FlatTable:
    """The root table of the bytes in `model`. Errors call it `name`."""

    def __cinit__(self, cnp.ndarray model not None, str name not None, int64_t reference=0):
        self.owner = cnp.PyArray_FROM_OTF(model, cnp.NPY_UINT8, cnp.NPY_ARRAY_IN_ARRAY)
        self.whole = Span(<uint8_t*>cnp.PyArray_DATA(self.owner), cnp.PyArray_SIZE(self.owner))
        self.name = name
        self.start = reference + self.read(reference, 4)
        self.directory = self.start - <int32_t>self.read(self.start, 4)

    cdef int refuse(self) except -1 with gil:
        raise invalid(f"{self.name} is damaged: its tables do not fit together")

    cdef int64_t read(self, int64_t place, int size) except? -1:
        cdef uint32_t number = 0
        if not 0 <= place <= self.whole.size - size:
            self.refuse()
        memcpy(&number, self.whole.data + place, size)
        return number

    cdef int64_t place_of(self, int field) except -1:
        """0 if the field is absent."""
        cdef int64_t offset = 0, entry = 4 + 2 * field
        if entry < self.read(self.directory, 2):
            offset = self.read(self.directory + entry, 2)
        return self.start + offset if offset else 0

    cdef Span vector_at(self, int64_t place, int item_size) except *:
        place += self.read(place, 4)
        cdef int64_t count = self.read(place, 4)
        if count * item_size > self.whole.size - place - 4:
            self.refuse()
        return Span(self.whole.data + place + 4, count)

    cpdef int integer(self, int field, int absent=0) except? -1:
        cdef int64_t place = self.place_of(field)
        return <int32_t>self.read(place, 4) if place else absent

    cpdef bint flag(self, int field) except -1:
        cdef int64_t place = self.place_of(field)
        return place != 0 and self.read(place, 1) != 0

    cdef float real(self, int field) except? -1:
        cdef int32_t bits = self.integer(field)
        cdef float number
        memcpy(&number, &bits, 4)
        return number

    cdef Span vector(self, int field, int item_size) except *:
        """Its size counts items. An absent one is empty."""
        cdef int64_t place = self.place_of(field)
        return self.vector_at(place, item_size) if place else Span(self.whole.data, 0)

    cpdef bytes string(self, int field):
        cdef Span text = self.vector(field, 1)
        return to_bytes(text.data, text.size)

    cdef Span trie(self, int field) except *:
        """One that is the only field of a table of its own."""
        cdef int64_t place = self.place_of(field)
        if not place:
            return Span(self.whole.data, 0)
        return FlatTable(self.owner, self.name, place).vector(0, 4)

    def strings(self, int field, ids):
        """The elements of a vector of strings, by token id."""
        cdef Span text, references = self.vector(field, 4)
        cdef cnp.ndarray wanted = as_int64(ids)
        cdef int64_t id, made = 0
        cdef list found = []
        for id in int64s(wanted)[:cnp.PyArray_SIZE(wanted)]:
            if not 0 <= id < references.size:
                problem = f"{self.name} has {references.size} tokens, and none with the id {id}"
                raise Error(Code.OUT_OF_RANGE, problem)
            text = self.vector_at(references.data - self.whole.data + 4 * id, 1)
            limits.poll(made := made + text.size)
            found.append(to_bytes(text.data, text.size))
        return found
