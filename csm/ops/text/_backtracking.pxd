cimport numpy as cnp

from csm.ops.text.spans cimport Span


cdef enum:
    MARKS = 20  # where the match and its first nine groups start and end


cdef enum Verdict:
    MISSED
    MATCHED
    GAVE_UP


cdef struct Search:
    Span text
    bint is_whole
    Py_ssize_t fuel
    Py_ssize_t[MARKS] marks


cdef class Program:
    cdef cnp.ndarray code, roles, openers

    cdef Verdict find(self, Search* search, Py_ssize_t position) noexcept
