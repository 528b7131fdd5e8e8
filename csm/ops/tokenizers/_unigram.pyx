"""FastSentencepieceTokenizer's encoder: normalise by a trie, and find the best pieces."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy

from csm.ops.text._batches cimport Buffer, Texts, append, claim, part_of, push, spend
from csm.ops.text.spans cimport Span
from csm.ops.tokenizers._flat cimport NONE, FlatTable, Prefix, next_prefix, word_at

from csm.errors import unimplemented

cnp.import_array()

cdef enum:  # the model's fields
    VERSION
    START_ID
    END_ID
    UNKNOWN_ID
    UNKNOWN_PENALTY
    ID_OFFSET
    PIECES
    SCORES
    SQUEEZES_SPACES
    ADDS_SPACE
    ESCAPES_SPACES
    REPLACED
    REPLACEMENTS


cdef struct Path:  # the best way to reach an offset
    float score
    int id
    Py_ssize_t source  # -1 if there is none


@cython.final
cdef class Unigram:
    """For one call."""

    cdef FlatTable model
    cdef Span pieces, scores, replaced, replacements
    cdef int unknown_id, id_offset
    cdef float unknown_penalty
    cdef bint squeezes_spaces, adds_space, escapes_spaces
    cdef Texts texts
    cdef Buffer first, second, paths

    def __cinit__(self, FlatTable model not None):
        if model.flag(VERSION):
            raise unimplemented(f"{model.name} is of an unknown version")
        self.model, self.pieces, self.scores = model, model.trie(PIECES), model.vector(SCORES, 4)
        self.replaced, self.replacements = model.trie(REPLACED), model.vector(REPLACEMENTS, 1)
        self.unknown_id, self.id_offset = model.integer(UNKNOWN_ID, NONE), model.integer(ID_OFFSET)
        self.unknown_penalty = model.real(UNKNOWN_PENALTY)
        self.squeezes_spaces, self.adds_space = model.flag(SQUEEZES_SPACES), model.flag(ADDS_SPACE)
        self.escapes_spaces = model.flag(ESCAPES_SPACES)
        self.first, self.second, self.paths = Buffer(), Buffer(), Buffer()
        if not self.pieces.size:
            model.refuse()

    def encode(self, cnp.ndarray strings not None, bint add_bos, bint add_eos, bint reverse):
        """The ids and their row splits."""
        cdef int start_id = self.model.integer(START_ID), end_id = self.model.integer(END_ID)
        cdef Buffer ids = Buffer(), splits = Buffer()
        cdef Py_ssize_t row, row_start
        self.texts = Texts(strings)
        with nogil:
            push(splits, 0)
            for row in range(self.texts.count):
                row_start = ids.size
                if add_eos:
                    push(ids, end_id)
                self.normalize(self.texts.spans[row])
                self.push_best_backwards(contents(self.first), ids)
                if add_bos:
                    push(ids, start_id)
                if not reverse:
                    turn_round(<int64_t*>(ids.data + row_start), <int64_t*>(ids.data + ids.size))
                push(splits, ids.size // sizeof(int64_t))
        return ids.integers(), splits.integers()

    cdef int normalize(self, Span text) except -1 nogil:
        """Into `first`."""
        self.first.size = self.second.size = 0
        if self.adds_space and text.size:
            append(self.first, b" ", 1)
        append(self.first, text.data, text.size)
        self.replace(contents(self.first), self.second)
        self.first.size = 0
        return self.tidy_spaces(contents(self.second), self.first)

    cdef int replace(self, Span text, Buffer out) except -1 nogil:
        cdef Prefix key, longest
        cdef const uint8_t* new
        cdef const uint8_t* nul
        while text.size:
            key = longest = Prefix(0, 0, 0)
            while next_prefix(self.model, self.replaced, text, &key):
                longest = key
            if longest.size and longest.value < self.replacements.size:
                new = self.replacements.data + longest.value
                nul = <const uint8_t*>memchr(new, 0, self.replacements.size - longest.value)
                if nul == NULL:
                    self.model.refuse()
                append(out, new, nul - new)
            else:
                longest.size = 1
                append(out, text.data, 1)
            spend(self.texts, key.size + 1)
            text = part_of(text, longest.size, text.size)
        return 0

    cdef int tidy_spaces(self, Span text, Buffer out) except -1 nogil:
        cdef Py_ssize_t end, start = 0
        while start < text.size:
            end = start + 1
            if self.squeezes_spaces and is_space(text.data[start]):
                while end < text.size and is_space(text.data[end]):
                    end += 1
                if end == text.size:
                    break
            if self.escapes_spaces and is_space(text.data[start]):
                append(out, b"\xe2\x96\x81", 3)
            else:
                claim(out, 1)[0] = text.data[start] if end == start + 1 else c' '
            start = end
        return 0

    cdef int push_best_backwards(self, Span text, Buffer ids) except -1 nogil:
        cdef Py_ssize_t start, end, source
        cdef Prefix key
        cdef Path here
        self.paths.size = 0
        cdef Path* paths = <Path*>claim(self.paths, (text.size + 1) * sizeof(Path))
        for end in range(text.size + 1):
            paths[end] = Path(0, NONE, NONE)
        for start in range(text.size):
            here, key = paths[start], Prefix(0, 0, 0)
            if start and here.source == NONE:
                continue
            if self.unknown_id >= 0:  # unknown bytes in a row make one piece
                source = here.source if here.id == self.unknown_id else start
                offer(paths + start + 1, here.score + self.unknown_penalty, self.unknown_id, source)
            while next_prefix(self.model, self.pieces, part_of(text, start, text.size), &key):
                if key.value < self.scores.size:
                    offer(paths + start + key.size, here.score + self.score(key), key.value, start)
            spend(self.texts, key.size + 1)
        here = paths[text.size]
        while here.source != NONE:
            push(ids, here.id if here.id == self.unknown_id else <int64_t>here.id + self.id_offset)
            here = paths[here.source]
        return 0

    cdef inline float score(self, Prefix key) noexcept nogil:
        cdef uint32_t bits = word_at(self.scores, key.value, 0)
        cdef float number
        memcpy(&number, &bits, 4)
        return number


cdef inline void offer(Path* best, float score, int id, Py_ssize_t source) noexcept nogil:
    if best.source == NONE or best.score < score:
        best[0] = Path(score, id, source)


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte == c' ' or byte == c'\t' or byte == c'\r' or byte == c'\n'


cdef inline Span contents(Buffer buffer) noexcept nogil:
    return Span(buffer.data, buffer.size)


cdef void turn_round(int64_t* first, int64_t* end) noexcept nogil:
    while end - first > 1:
        end -= 1
        first[0], end[0] = end[0], first[0]
        first += 1
