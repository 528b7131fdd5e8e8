"""A set of strings, hashed so that one pass over a text gives the code of each of its prefixes."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from csm.ops.text._batches cimport Texts
from csm.ops.text.spans cimport as_int64, int64s, new_vector

cnp.import_array()


cdef class Vocabulary:
    """It holds those of the `pieces` that are in `rows`."""

    def __cinit__(self, cnp.ndarray pieces not None, rows):
        cdef cnp.ndarray held = as_int64(rows)
        cdef uint64_t code, place
        cdef int64_t row
        self.pieces = Texts(pieces)
        # It differs between processes, so that no vocabulary can be made to collide.
        self.seed = <int64_t>hash(b"pieces")
        self.mask = (2 << int(held.size).bit_length()) - 1
        self.storage = new_vector(self.mask + 1, cnp.NPY_INT64)
        self.storage.fill(UNKNOWN)
        self.slots = <Slot*>int64s(self.storage)
        for row in int64s(held)[:len(held)]:
            place = code = hashed(self.seed, self.pieces.spans[row])
            while self.slots[place & self.mask].row != UNKNOWN:
                place += 1
            self.slots[place & self.mask] = Slot(code >> 32, row)
            self.longest = max(self.longest, self.pieces.spans[row].size)
