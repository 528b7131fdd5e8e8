"""WordPiece in one pass, over a trie with failure links (Song and others, 2021).

A node that cannot take the next character gives up its pieces and moves on to its link. Each piece
uses up bytes that were already read, which bounds the work whatever the tables say.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t

from csm.ops.text._batches cimport Texts, Tokens, add_token, part_of, rewind, spend
from csm.ops.text._characters cimport CharacterTable, record_of
from csm.ops.text.spans cimport Span
from csm.ops.text.utf8 cimport Character, from_utf8
from csm.ops.tokenizers._flat cimport NONE, FlatTable, follow, value_of, word_at

from csm.errors import failed_precondition

cnp.import_array()

cdef enum:  # the model's fields
    TRIE
    FAILURES
    FAILURE_PIECES
    SUFFIX_ROOT
    MOST_BYTES
    PREFIX
    UNKNOWN
    UNKNOWN_ID
    PIECES_OF_PREFIX
    AFTER_PUNCTUATION
    SPLITS_WORDS
    HAS_VOCABULARY
    VOCABULARY
    ARE_SUFFIXES

cdef enum:  # a piece has this flag, an id, and in its low byte one less than its size
    IS_SUFFIX = 1 << 30

cdef uint32_t NO_NODE = 0xFFFFFFFFU


cdef struct Kind:
    uint32_t is_space, stands_alone


@cython.final
cdef class FastWordpiece:
    """For one call. `kinds` says if a character is a space, and if it is a word by itself."""

    cdef FlatTable model
    cdef CharacterTable kinds
    cdef Span trie, failures, failure_pieces, pieces_of_prefix
    cdef uint32_t suffix_root, after_punctuation
    cdef int most_bytes, unknown_id, prefix_size
    cdef Tokens tokens
    # Of the word being read: where it starts, and how far it has been turned into pieces.
    cdef Py_ssize_t start, done
    cdef uint32_t node
    # How many tokens an unknown word leaves in place. With an empty prefix, a word can end at the
    # root without counting here, and TensorFlow then loses it too.
    cdef Py_ssize_t settled

    def __cinit__(self, FlatTable model not None, CharacterTable kinds not None):
        self.model, self.kinds = model, kinds
        self.trie, self.failures = model.vector(TRIE, 4), model.vector(FAILURES, 8)
        self.failures.size *= 2  # a link, and then where its pieces lie
        self.failure_pieces = model.vector(FAILURE_PIECES, 4)
        self.pieces_of_prefix = model.vector(PIECES_OF_PREFIX, 4)
        self.suffix_root = model.integer(SUFFIX_ROOT)
        self.after_punctuation = model.integer(AFTER_PUNCTUATION)
        self.most_bytes, self.unknown_id = model.integer(MOST_BYTES), model.integer(UNKNOWN_ID)
        self.prefix_size = model.vector(PREFIX, 1).size
        if not self.trie.size:
            model.refuse()

    def cut(self, cnp.ndarray strings not None):
        """The pieces, and then the columns of their `Tokens`."""
        cdef Texts texts = Texts(strings)
        cdef bint splits_words = self.model.flag(SPLITS_WORDS)
        cdef Py_ssize_t row
        self.tokens = Tokens(texts)
        with nogil:
            for row in range(texts.count):
                self.settled = self.tokens.count
                if splits_words:
                    self.cut_text(texts.spans[row])
                elif texts.spans[row].size:
                    self.cut_word(texts.spans[row])
                self.tokens.end_row()
        prefix, unknown = self.model.string(PREFIX), self.model.string(UNKNOWN)
        return self.tokens.spelled(prefix, unknown, self.unknown_id), *self.tokens.columns()

    def vocabulary(self, ids):
        """The pieces with these ids, whether each continues a word, and the prefix of those."""
        if not self.model.flag(HAS_VOCABULARY):
            raise failed_precondition("the tokenizer was made without support_detokenization")
        pieces, flags = self.model.strings(VOCABULARY, ids), self.model.string(ARE_SUFFIXES)
        if len(flags) != self.model.vector(VOCABULARY, 4).size:
            self.model.refuse()
        return pieces, [flags[id] for id in ids.tolist()], self.model.string(PREFIX)

    cdef int cut_word(self, Span word) except -1 nogil:
        cdef Py_ssize_t offset
        self.begin(0)
        spend(self.tokens.texts, word.size)
        if word.size > self.most_bytes:
            return self.give_up(word.size)
        for offset in range(word.size):
            if not self.take(word, offset, 1):
                return self.give_up(word.size)
        return self.finish(word.size)

    cdef int cut_text(self, Span text) except -1 nogil:
        cdef Py_ssize_t offset = 0
        cdef Character character = Character(0, 0)
        cdef Kind kind = Kind(False, False), before = kind
        while offset < text.size:
            self.begin(offset)
            while offset < text.size:
                character = from_utf8(text.data + offset, text.size - offset)
                before, kind = kind, (<const Kind*>record_of(self.kinds, character.code))[0]
                if offset + character.size - self.start > self.most_bytes:
                    break
                if not self.take(text, offset, character.size):
                    break
                offset += character.size
            if offset == text.size:
                self.finish(offset)
            elif kind.is_space or kind.stands_alone or before.stands_alone:
                self.finish(offset)
                if kind.is_space:
                    offset += character.size
                elif offset == self.start:
                    offset += character.size
                    self.give_up(offset)
            else:
                offset = self.skip_word(text, offset + character.size)
            spend(self.tokens.texts, offset - self.start)
        return 0

    cdef Py_ssize_t skip_word(self, Span text, Py_ssize_t offset) except -1 nogil:
        """Make the word unknown, and say where to go on."""
        cdef Character character = Character(0, 0)
        cdef Kind kind = Kind(False, False)
        while offset < text.size:
            character = from_utf8(text.data + offset, text.size - offset)
            kind = (<const Kind*>record_of(self.kinds, character.code))[0]
            if kind.is_space or kind.stands_alone:
                break
            offset += character.size
        self.give_up(offset)
        return offset + character.size if kind.is_space else offset

    cdef inline void begin(self, Py_ssize_t start) noexcept nogil:
        self.start, self.done, self.node = start, start, 0

    cdef inline bint take(self, Span text, Py_ssize_t offset, Py_ssize_t size) except -1 nogil:
        while not follow(self.trie, &self.node, part_of(text, offset, offset + size)):
            if not self.fall_back(offset):
                return False
        return True

    cdef bint fall_back(self, Py_ssize_t read) except -1 nogil:
        cdef int piece = value_of(self.trie, self.node)
        cdef uint32_t link = word_at(self.failures, 2 * <uint64_t>self.node, NO_NODE)
        cdef uint32_t index, listed = word_at(self.failures, 2 * <uint64_t>self.node + 1, 0)
        if piece != NONE:
            self.add_piece(piece, read)
        elif link == NO_NODE:
            return False
        else:
            for index in range((listed & 0xFF) + 1):
                self.add_piece(word_at(self.failure_pieces, (listed >> 8) + index, NO_NODE), read)
        self.node = link
        return True

    cdef inline int add_piece(self, int piece, Py_ssize_t read) except -1 nogil:
        cdef Py_ssize_t start = self.done
        self.done += (piece & 0xFF) + 1
        if piece & IS_SUFFIX and start == self.start:  # the word itself starts with the prefix
            self.done += self.prefix_size
        if piece < 0 or self.done > read:
            self.model.refuse()
        return add_token(self.tokens, start, self.done, id_of(piece), start > self.start)

    cdef int finish(self, Py_ssize_t end) except -1 nogil:
        if self.node == 0:
            return 0
        if self.node == self.suffix_root and self.tokens.count == self.settled:
            self.finish_bare_prefix(end)
        while self.node != self.suffix_root and self.node != self.after_punctuation:
            if not self.fall_back(end):
                return self.give_up(end)
        self.settled = self.tokens.count
        return 0

    cdef int finish_bare_prefix(self, Py_ssize_t end) except -1 nogil:
        cdef Span pieces = self.pieces_of_prefix
        cdef Py_ssize_t index
        if pieces.size == 1 and id_of(word_at(pieces, 0, 0)) == self.unknown_id:
            return self.give_up(end)
        for index in range(pieces.size):
            self.add_piece(word_at(pieces, index, 0), end)
        return 0

    cdef int give_up(self, Py_ssize_t end) except -1 nogil:
        rewind(self.tokens, self.settled)
        self.settled += 1
        return add_token(self.tokens, self.start, end, self.unknown_id, False)


cdef inline int id_of(int piece) noexcept nogil:
    return (piece & (IS_SUFFIX - 1)) >> 8
