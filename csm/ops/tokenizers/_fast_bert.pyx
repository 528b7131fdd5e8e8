"""Replaces each character by what a trie gives for it, as FastBertNormalizer does."""

cimport numpy as cnp
from libc.stdint cimport uint32_t

from csm.ops.text._batches cimport Buffer, Rewriting, Texts, append, part_of, push, spend
from csm.ops.text.spans cimport Span
from csm.ops.text.utf8 cimport valid_prefix
from csm.ops.tokenizers._flat cimport NONE, FlatTable, follow, value_of

cnp.import_array()

cdef enum:  # the model's fields
    TRIE = 1
    VALUE_OF_NUL = 2
    POOL = 3

cdef enum:  # a value has this flag, and then the offset and the size of a string in the pool
    IS_REPLACED = 1 << 30
    SIZE_BITS = 6


def replace_characters(cnp.ndarray strings not None, FlatTable model not None, bint with_sources):
    """The new strings, and perhaps the old offset of each of their bytes and of their ends."""
    cdef Span trie = model.vector(TRIE, 4), pool = model.vector(POOL, 1), text, old, new
    cdef Texts texts = Texts(strings)
    cdef Rewriting rewriting = Rewriting(texts)
    cdef Buffer sources = Buffer()
    cdef int value, value_of_nul = model.integer(VALUE_OF_NUL)
    cdef Py_ssize_t row, start, index
    cdef uint32_t node
    with nogil:
        for row in range(texts.count):
            text, start = texts.spans[row], 0
            while start < text.size:
                old = part_of(text, start, text.size)
                old.size, node, value = valid_prefix(old.data, old.size), 0, value_of_nul
                if old.data[0]:
                    value = value_of(trie, node) if follow(trie, &node, old) else NONE
                new = replacement(pool, value) if value >= IS_REPLACED else old
                if new.data == NULL:
                    model.refuse()
                append(rewriting.out, new.data, new.size)
                for index in range(new.size if with_sources else 0):
                    push(sources, start if value >= IS_REPLACED else start + index)
                start += old.size
                spend(texts, 1)
            if with_sources:
                push(sources, text.size)
            rewriting.end_row()
    return rewriting.result(), sources.integers()


cdef inline Span replacement(Span pool, int value) noexcept nogil:
    cdef Py_ssize_t size = value & ((1 << SIZE_BITS) - 1)
    cdef Py_ssize_t start = (value - IS_REPLACED) >> SIZE_BITS if size else 0
    return part_of(pool, start, start + size) if start + size <= pool.size else Span(NULL, 0)
