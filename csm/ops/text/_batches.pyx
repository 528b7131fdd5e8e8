"""What a loop without the GIL reads strings from, and collects its results in.

All the memory is NumPy's, so the call's limit counts it.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memcpy

from csm.ops.text.spans cimport (
    Span,
    int64s,
    new_like,
    new_vector,
    put,
    span_at,
    string_at,
    to_bytes,
)

from csm.process import limits

cnp.import_array()

cdef enum:
    UNCHANGED = -1
    BYTES_BETWEEN_POLLS = 1 << 20


cdef class Buffer:
    def __cinit__(self, Py_ssize_t room=0):
        self.grow(room + 64)

    cdef int grow(self, Py_ssize_t extra) except -1 with gil:
        cdef Py_ssize_t room = max(self.size + extra, 2 * self.room)
        cdef cnp.ndarray storage = new_vector(room, cnp.NPY_UINT8)
        if self.size:
            memcpy(cnp.PyArray_DATA(storage), self.data, self.size)
        self.storage, self.data, self.room = storage, <uint8_t*>cnp.PyArray_DATA(storage), room
        return 0

    cdef cnp.ndarray integers(self):
        """What was pushed."""
        cdef cnp.ndarray result = new_vector(self.size // sizeof(int64_t), cnp.NPY_INT64)
        memcpy(int64s(result), self.data, self.size)
        return result


cdef class Texts:
    """The strings of a tensor, in order. It keeps them alive, whatever other threads do to that."""

    def __cinit__(self, cnp.ndarray strings not None):
        cdef Py_ssize_t row
        if not cnp.PyArray_ISOBJECT(strings):
            raise ValueError("expected a tensor of strings")
        self.strings = cnp.PyArray_NewCopy(strings, cnp.NPY_CORDER)
        self.count = cnp.PyArray_SIZE(strings)
        self.storage = new_vector(self.count * sizeof(Span), cnp.NPY_UINT8)
        self.spans = <Span*>cnp.PyArray_DATA(self.storage)
        for row in range(self.count):
            self.spans[row] = span_at(self.strings, row)
            self.total_size += self.spans[row].size

    cdef int poll(self) except -1 with gil:
        self.steps = 0
        limits.poll()
        return PyErr_CheckSignals()


cdef class Rewriting:
    """A new string for each of the texts. Write it to `out` and call `end_row`, or call `keep`."""

    def __cinit__(self, Texts texts not None):
        self.texts, self.out, self.ends = texts, Buffer(texts.total_size), Buffer(8 * texts.count)

    cdef int keep(self) except -1 nogil:
        self.out.size = self.row_start
        return push(self.ends, UNCHANGED)

    cdef int end_row(self) except -1 nogil:
        cdef Span old = self.texts.spans[self.ends.size // sizeof(int64_t)]
        cdef Span new = Span(self.out.data + self.row_start, self.out.size - self.row_start)
        if new.size == old.size and memcmp(new.data, old.data, old.size) == 0:
            return self.keep()
        self.row_start = self.out.size
        return push(self.ends, self.out.size)

    cdef cnp.ndarray result(self):
        cdef cnp.ndarray result = new_like(self.texts.strings, cnp.NPY_OBJECT)
        cdef Py_ssize_t row, end, start = 0
        if self.out.size > BYTES_BETWEEN_POLLS:
            limits.poll(self.out.size)
        for row in range(self.texts.count):
            end = (<int64_t*>self.ends.data)[row]
            if end == UNCHANGED:
                put(result, row, string_at(self.texts.strings, row))
            else:
                put(result, row, to_bytes(self.out.data + start, end - start))
                start = end
        return result


cdef class Tokens:
    """A row of tokens for each of the texts."""

    def __cinit__(self, Texts texts not None):
        self.texts, self.splits = texts, Buffer(8 * texts.count)
        self.items = Buffer(max(texts.count * 3 // 2, texts.total_size // 4) * sizeof(Token))
        self.end_row()

    cdef int end_row(self) except -1 nogil:
        return push(self.splits, self.count)

    def columns(self):
        """The starts, the ends, the ids and the row splits."""
        cdef cnp.ndarray starts = new_vector(self.count, cnp.NPY_INT64)
        cdef cnp.ndarray ends = new_vector(self.count, cnp.NPY_INT64)
        cdef cnp.ndarray ids = new_vector(self.count, cnp.NPY_INT64)
        cdef const Token* tokens = <Token*>self.items.data
        cdef Py_ssize_t index
        for index in range(self.count):
            int64s(starts)[index], int64s(ends)[index] = tokens[index].start, tokens[index].end
            int64s(ids)[index] = tokens[index].id
        return starts, ends, ids, self.splits.integers()

    cpdef cnp.ndarray spelled(
        self, bytes prefix=b"", bytes unknown=None, int64_t unknown_id=-1, known=None
    ):
        """Each token's text, or else `unknown`, after `prefix` if it continues a word.

        `known` is a `Texts` that has each token ready, by id, except those of `unknown_id`.
        """
        cdef cnp.ndarray result = new_vector(self.count, cnp.NPY_OBJECT)
        cdef const int64_t* splits = <int64_t*>self.splits.data
        cdef Py_ssize_t row, index, made = 0, polled = 0
        cdef Texts ready = known
        cdef Token token
        cdef bytes string
        for row in range(self.texts.count):
            for index in range(splits[row], splits[row + 1]):
                token = (<Token*>self.items.data)[index]
                if ready is not None and token.id != unknown_id:
                    put(result, index, string_at(ready.strings, token.id))
                    continue
                if unknown is not None and token.id == unknown_id:
                    string = unknown
                elif token.end - token.start == self.texts.spans[row].size:
                    string = string_at(self.texts.strings, row)
                else:
                    string = to_bytes(
                        self.texts.spans[row].data + token.start, token.end - token.start
                    )
                if token.continues_word:
                    string = prefix + string
                put(result, index, string)
                made += len(string) + 32
                if made - polled > BYTES_BETWEEN_POLLS:
                    limits.poll(polled := made)
        return result
