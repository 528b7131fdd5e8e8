"""A hash index that numbers distinct keys in order of arrival."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from csm.ops.text.spans cimport (
    as_int64,
    as_strings,
    int64s,
    new_like,
    new_vector,
    put,
    same,
    span_of,
    string_at,
)

from csm.errors import invalid


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*)

cdef enum:
    LOOKAHEAD = 12  # keys, whose slots are fetched while earlier ones are compared

cnp.import_array()


cdef struct Slot:
    int64_t code  # an integer key itself, or the hash of a string key
    int64_t row  # -1 while the slot is free


@cython.final
cdef class KeyIndex:
    """Holds either strings or integers, and never forgets one."""

    cdef readonly Py_ssize_t size
    cdef cnp.ndarray storage
    cdef Slot* slots
    cdef int bits
    cdef list strings  # by row; None in an index of integers

    def __cinit__(self, bint of_strings):
        self.strings = [] if of_strings else None
        self.resize(3)

    def find(self, cnp.ndarray keys not None):
        """The row of each key, or -1."""
        return self.locate(keys, False)

    def look_up(self, cnp.ndarray keys not None, cnp.ndarray values not None, cnp.ndarray default):
        """The element of the vector `values` at each key's row, or else the first of `default`."""
        cdef cnp.ndarray rows = self.locate(keys, False)
        cdef Py_ssize_t index, count = cnp.PyArray_SIZE(rows), size = cnp.PyArray_ITEMSIZE(values)
        cdef int64_t* row = int64s(rows)
        values = cnp.PyArray_GETCONTIGUOUS(values)
        if default.descr != values.descr or cnp.PyArray_SIZE(values) < self.size:
            raise TypeError("the values do not go with the keys or the default")
        if count and not cnp.PyArray_SIZE(default):
            raise invalid("default_value is empty")
        cdef bint has_strings = cnp.PyArray_ISOBJECT(values), is_wide = size == 8
        cdef cnp.ndarray found = rows
        if cnp.PyArray_TYPE(values) != cnp.NPY_INT64:
            found = new_like(keys, cnp.PyArray_TYPE(values))
        cdef const char* source
        for index in range(count):
            source = default.data if row[index] < 0 else values.data + row[index] * size
            if has_strings:
                put(found, index, <object>(<PyObject**>source)[0])
            elif is_wide:
                memcpy(found.data + index * 8, source, 8)
            else:
                memcpy(found.data + index * size, source, size)
        return found

    def add(self, cnp.ndarray keys not None):
        """The row of each key, which for a new key is the next unused one."""
        cdef Py_ssize_t most = self.size + keys.size
        if 3 * most > (<Py_ssize_t>2 << self.bits):
            self.resize(int(most + most // 2).bit_length())
        return self.locate(keys, True)

    cdef cnp.ndarray locate(self, cnp.ndarray keys, bint adding):
        cdef cnp.ndarray rows = new_like(keys, cnp.NPY_INT64)
        cdef int64_t* out = int64s(rows)
        cdef Py_ssize_t index
        cdef Py_ssize_t count = cnp.PyArray_SIZE(rows)
        cdef bint has_strings = self.strings is not None
        keys = as_strings(keys) if has_strings else as_int64(keys)
        for index in range(count if has_strings else 0):
            out[index] = hash(string_at(keys, index))
        cdef const int64_t* codes = out if has_strings else int64s(keys)
        for index in range(count):
            if index + LOOKAHEAD < count:
                prefetch(self.first_slot(codes[index + LOOKAHEAD]))
            string = string_at(keys, index) if has_strings else None
            out[index] = self.row_of(codes[index], string, adding)
        return rows

    cdef inline int64_t row_of(self, int64_t code, object string, bint adding) except -2:
        cdef Slot* slot = self.first_slot(code)
        while slot.row >= 0:
            if slot.code == code and (
                string is None or same(span_of(string), span_of(self.strings[slot.row]))
            ):
                return slot.row
            slot = self.next_slot(slot)
        if adding:
            if self.strings is not None:
                self.strings.append(string)
            slot[0] = Slot(code, self.size)
            self.size += 1
        return slot.row

    cdef inline Slot* first_slot(self, int64_t code) noexcept:
        # Fibonacci hashing spreads keys that differ only in their high or low bits.
        return self.slots + (<uint64_t>code * 0x9E3779B97F4A7C15ULL >> (64 - self.bits))

    cdef inline Slot* next_slot(self, Slot* slot) noexcept:
        return self.slots + ((slot - self.slots + 1) & ((<Py_ssize_t>1 << self.bits) - 1))

    cdef resize(self, int bits):
        cdef cnp.ndarray old = self.storage
        cdef Slot* old_slots = self.slots
        cdef Slot* slot
        cdef Py_ssize_t index
        self.storage = new_vector(<Py_ssize_t>2 << bits, cnp.NPY_INT64)
        self.storage.fill(-1)
        self.slots, self.bits = <Slot*>int64s(self.storage), bits
        for index in range(0 if old is None else cnp.PyArray_SIZE(old) // 2):
            if old_slots[index].row >= 0:
                slot = self.first_slot(old_slots[index].code)
                while slot.row >= 0:
                    slot = self.next_slot(slot)
                slot[0] = old_slots[index]
