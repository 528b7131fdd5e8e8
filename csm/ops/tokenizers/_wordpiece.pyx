# cython: cdivision=True
"""Cuts words into the longest pieces that a vocabulary has, from left to right."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint64_t

from csm.ops.text._batches cimport Buffer, Texts, Tokens, add_token, claim, part_of, rewind, spend
from csm.ops.text.spans cimport Span, span_of
from csm.ops.text.utf8 cimport valid_prefix
from csm.ops.tokenizers._vocabulary cimport GROUP, UNKNOWN, Vocabulary, find, find_group, hashed

cnp.import_array()


cdef struct Candidate:
    uint64_t code
    Py_ssize_t size


@cython.final
cdef class Wordpiece:
    """For one call. `prefix` starts all the pieces of a word but the first."""

    cdef Vocabulary vocabulary
    cdef bytes prefix_bytes
    cdef Span prefix
    cdef uint64_t prefix_code
    cdef Py_ssize_t most_characters
    cdef bint splits_unknown
    cdef Buffer scratch
    cdef Tokens tokens

    def __cinit__(
        self,
        Vocabulary vocabulary not None,
        bytes prefix not None,
        Py_ssize_t most_characters,
        bint splits_unknown,
    ):
        self.vocabulary, self.prefix_bytes, self.prefix = vocabulary, prefix, span_of(prefix)
        self.prefix_code, self.scratch = hashed(vocabulary.seed, self.prefix), Buffer()
        self.most_characters, self.splits_unknown = most_characters, splits_unknown

    def cut(self, cnp.ndarray words not None, Py_ssize_t most_bytes, bytes unknown):
        """The pieces, and then the columns of their `Tokens`."""
        cdef Texts texts = Texts(words)
        cdef Py_ssize_t row, size, unknown_size = -1 if unknown is None else len(unknown)
        cdef int[GROUP] whole
        self.tokens = Tokens(texts)
        with nogil:
            for row in range(texts.count):
                if row % GROUP == 0:
                    size = min(GROUP, texts.count - row)
                    find_group(self.vocabulary, texts.spans + row, size, whole)
                size = texts.spans[row].size
                if size > most_bytes:  # TensorFlow then gives the size of what stands for it
                    size = size if unknown_size < 0 else unknown_size
                    add_token(self.tokens, 0, size, UNKNOWN, False)
                elif size and whole[row % GROUP] != UNKNOWN and not 0 < self.most_characters < size:
                    add_token(self.tokens, 0, size, whole[row % GROUP], False)
                else:
                    self.cut_word(texts.spans[row])
                self.tokens.end_row()
        pieces = self.tokens.spelled(self.prefix_bytes, unknown, UNKNOWN, self.vocabulary.pieces)
        return pieces, *self.tokens.columns()

    cdef int cut_word(self, Span word) except -1 nogil:
        cdef Py_ssize_t start = 0, size, first_token = self.tokens.count
        cdef Span rest, prefix = part_of(self.prefix, 0, 0)
        cdef uint64_t code = self.vocabulary.seed
        cdef int row
        while start < word.size:
            rest = part_of(word, start, word.size)
            row = self.longest_piece(prefix, code, rest)
            spend(self.tokens.texts, self.scratch.size)
            if row != UNKNOWN:
                size = self.vocabulary.pieces.spans[row].size - prefix.size
            elif self.splits_unknown:
                size = valid_prefix(rest.data, rest.size)
            else:
                rewind(self.tokens, first_token)
                return add_token(self.tokens, 0, word.size, UNKNOWN, False)
            add_token(self.tokens, start, start + size, row, start > 0)
            start, prefix, code = start + size, self.prefix, self.prefix_code
        return 0

    cdef inline int longest_piece(self, Span prefix, uint64_t code, Span rest) except -2 nogil:
        cdef Py_ssize_t end, size = 0, count = 0
        cdef Py_ssize_t reach = max(min(rest.size, self.vocabulary.longest - prefix.size), 0)
        cdef int row = UNKNOWN
        self.scratch.size = 0
        cdef Candidate* candidates = <Candidate*>claim(self.scratch, reach * sizeof(Candidate))
        while size < reach and not 0 < self.most_characters <= count:
            end = size + valid_prefix(rest.data + size, rest.size - size)
            code, size = hashed(code, part_of(rest, size, end)), end
            candidates[count] = Candidate(code, size)
            count += 1
        while count and row == UNKNOWN:
            count -= 1
            rest.size = candidates[count].size
            row = find(self.vocabulary, candidates[count].code, prefix, rest)
        return row
