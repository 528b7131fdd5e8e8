"""Facts about code points, worked out when each is first met, and read without the GIL."""

cimport numpy as cnp
from libc.stdint cimport uint32_t

import numpy as np

from csm.process import limits

cnp.import_array()

cdef extern from *:
    void release_fence "__atomic_thread_fence" (int order)
    int RELEASE "__ATOMIC_RELEASE"


cdef class CharacterTable:
    """`describe` gives the record, a tuple of numbers, of a code point or of -1 for bad UTF-8."""

    def __cinit__(self, describe):
        self.describe, self.records, self.storage = describe, {}, []

    cdef const uint32_t* learn(self, int code) except NULL with gil:
        limits.poll()
        numbers = self.describe(code)
        cdef cnp.ndarray record = self.records.setdefault(numbers, np.array(numbers, np.uint32))
        cdef cnp.ndarray page
        cdef unsigned int place = code + 1
        if self.pages[place // PAGE_SIZE] == NULL:
            page = np.zeros(PAGE_SIZE, np.intp)
            self.storage.append(page)
            release_fence(RELEASE)  # other threads read with no lock
            self.pages[place // PAGE_SIZE] = <const uint32_t**>cnp.PyArray_DATA(page)
        release_fence(RELEASE)
        self.pages[place // PAGE_SIZE][place % PAGE_SIZE] = <uint32_t*>cnp.PyArray_DATA(record)
        return <uint32_t*>cnp.PyArray_DATA(record)
