cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from csm.ops.text.spans cimport Span

cdef enum:
    STEPS_BETWEEN_POLLS = 1 << 22


cdef struct Token:
    int64_t start, end, id
    bint continues_word


cdef class Buffer:
    cdef cnp.ndarray storage
    cdef uint8_t* data
    cdef Py_ssize_t size, room

    cdef int grow(self, Py_ssize_t extra) except -1 with gil
    cdef cnp.ndarray integers(self)


cdef class Texts:
    cdef cnp.ndarray strings, storage
    cdef Span* spans
    cdef Py_ssize_t count, total_size, steps

    cdef int poll(self) except -1 with gil


cdef class Rewriting:
    cdef Texts texts
    cdef Buffer out, ends
    cdef Py_ssize_t row_start

    cdef int keep(self) except -1 nogil
    cdef int end_row(self) except -1 nogil
    cdef cnp.ndarray result(self)


cdef class Tokens:
    cdef Texts texts
    cdef Buffer items, splits
    cdef Py_ssize_t count

    cdef int end_row(self) except -1 nogil
    cpdef cnp.ndarray spelled(self, bytes prefix=*, bytes unknown=*, int64_t unknown_id=*, known=*)


cdef inline uint8_t* claim(Buffer buffer, Py_ssize_t size) except NULL nogil:
    """That many more bytes at the end, which stay where they are until the next claim."""
    if size > buffer.room - buffer.size:
        buffer.grow(size)
    buffer.size += size
    return buffer.data + buffer.size - size


cdef inline int append(Buffer buffer, const uint8_t* data, Py_ssize_t size) except -1 nogil:
    if size:
        memcpy(claim(buffer, size), data, size)
    return 0


cdef inline int push(Buffer buffer, int64_t number) except -1 nogil:
    (<int64_t*>claim(buffer, sizeof(int64_t)))[0] = number
    return 0


cdef inline int add_token(
    Tokens tokens, int64_t start, int64_t end, int64_t id, bint continues_word
) except -1 nogil:
    cdef Token* token = <Token*>claim(tokens.items, sizeof(Token))
    token.start, token.end, token.id, token.continues_word = start, end, id, continues_word
    tokens.count += 1
    return 0


cdef inline void rewind(Tokens tokens, Py_ssize_t count) noexcept nogil:
    """Drop all but the first `count`."""
    tokens.count, tokens.items.size = count, count * sizeof(Token)


cdef inline int spend(Texts texts, Py_ssize_t steps) except -1 nogil:
    """Count work, so that a long loop notices its deadline and Ctrl-C."""
    texts.steps += steps
    return texts.poll() if texts.steps > STEPS_BETWEEN_POLLS else 0


cdef inline Span part_of(Span text, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef Span part
    part.data, part.size = text.data + start, end - start
    return part
