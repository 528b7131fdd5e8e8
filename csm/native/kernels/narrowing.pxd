from csm.native.core.isa cimport Blocks


cdef class IntegerLayout:
    cdef Blocks blocks
    cdef readonly Py_ssize_t taps, depth, columns, row_words
    cdef Py_ssize_t column_bytes, flag_offset
