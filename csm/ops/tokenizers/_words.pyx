"""Loops that cut text at its spaces: into words, by labels, or into a vocabulary's phrases."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from csm.ops.text._batches cimport Buffer, Texts, Token, Tokens, add_token, append, part_of, spend
from csm.ops.text._characters cimport CharacterTable, record_of
from csm.ops.text.spans cimport Span, as_int64, int64s, span_of, to_bytes
from csm.ops.text.utf8 cimport Character, from_utf8
from csm.ops.tokenizers._flat cimport NONE, FlatTable, Prefix, next_prefix

from csm.errors import invalid

cnp.import_array()


def split_at_spaces(cnp.ndarray strings not None, bytes bitmap not None):
    """`bitmap` has a bit for each code point, which is set for a space."""
    cdef Texts texts = Texts(strings)
    cdef Tokens tokens = Tokens(texts)
    cdef Span text, spaces = span_of(bitmap)
    cdef Py_ssize_t row, start, offset
    cdef Character character
    cdef int64_t code
    with nogil:
        for row in range(texts.count):
            text, start, offset = texts.spans[row], 0, 0
            while offset < text.size:
                character = from_utf8(text.data + offset, text.size - offset)
                code, offset = character.code, offset + character.size
                if 0 <= code >> 3 < spaces.size and spaces.data[code >> 3] >> (code & 7) & 1:
                    if offset - character.size > start:
                        # TensorFlow leaves all but the last byte of a wide space on the word.
                        add_token(tokens, start, offset - 1, 0, False)
                    start = offset
            if start < text.size:
                add_token(tokens, start, text.size, 0, False)
            tokens.end_row()
            spend(texts, text.size)
    return tokens


def split_by_labels(
    cnp.ndarray strings not None,
    bytes labels not None,
    label_splits,
    CharacterTable kinds not None,
    bint splits_at_spaces,
):
    """All the tokens' text, less spaces, and the `Tokens`, whose ids are where they end in it.

    A character's label says if it starts a token. The splits must give each string a row of them.
    """
    cdef Texts texts = Texts(strings)
    cdef Tokens tokens = Tokens(texts)
    cdef Buffer out = Buffer(texts.total_size)
    cdef cnp.ndarray splits = as_int64(label_splits)
    cdef const int64_t* row_splits = int64s(splits)
    cdef const uint8_t* starts_token = labels
    cdef Py_ssize_t row, start, end, label
    cdef Token* last
    cdef bint must_start
    cdef Span text
    with nogil:
        for row in range(texts.count):
            text, end, label, must_start = texts.spans[row], 0, row_splits[row], True
            while end < text.size:
                start, end = end, min(end + size_by_lead(text.data[end]), text.size)
                if label == row_splits[row + 1]:
                    with gil:
                        raise invalid(f"string {row} has more characters than labels")
                if record_of(kinds, from_utf8(text.data + start, end - start).code)[0]:
                    must_start |= splits_at_spaces
                else:
                    if must_start or starts_token[label]:
                        add_token(tokens, start, 0, 0, False)
                    append(out, text.data + start, end - start)
                    last = <Token*>tokens.items.data + tokens.count - 1
                    last.end, last.id, must_start = end, out.size, False
                label += 1
            tokens.end_row()
            spend(texts, text.size)
    return to_bytes(out.data, out.size), tokens


cdef inline int size_by_lead(uint8_t lead) noexcept nogil:
    """Labels count characters in this way, even where the UTF-8 is ill-formed."""
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


def find_phrases(
    cnp.ndarray strings not None, FlatTable model not None, int field, int percent, uint64_t seed
):
    """The longest phrases of the trie in `field`. A word that starts none has the id -1.

    There is one space between words. Each shorter phrase is taken instead `percent` times in 100.
    """
    cdef Texts texts = Texts(strings)
    cdef Tokens tokens = Tokens(texts)
    cdef Span rest, trie = model.trie(field)
    cdef Py_ssize_t row, start
    cdef Prefix key, chosen
    with nogil:
        for row in range(texts.count):
            start = 0
            while start < texts.spans[row].size:
                rest = part_of(texts.spans[row], start, texts.spans[row].size)
                key, chosen = Prefix(0, 0, 0), Prefix(0, 0, NONE)
                while next_prefix(model, trie, rest, &key):
                    if ends_word(rest, key.size):
                        chosen, seed = key, seed * 6364136223846793005ULL + 1
                        if <int>(<uint32_t>(seed >> 32) % 100U) < percent:
                            break
                while not ends_word(rest, chosen.size):
                    chosen.size += 1
                add_token(tokens, start, start + chosen.size, chosen.value, False)
                spend(texts, key.size + chosen.size)
                start += chosen.size + 1
            tokens.end_row()
    return tokens


cdef inline bint ends_word(Span text, Py_ssize_t offset) noexcept nogil:
    return offset == text.size or text.data[offset] == c' '
