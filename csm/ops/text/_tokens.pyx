"""Loops that split strings into tokens and join tokens into n-grams."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from csm.ops.text.spans cimport (
    Span,
    append,
    as_int64,
    as_strings,
    int64s,
    items_of,
    new_matrix,
    new_vector,
    put,
    span_at,
    span_of,
    string_at,
    to_bytes,
    vector_of,
)

from csm.errors import invalid

cnp.import_array()

cdef enum:
    RECENT_BITS = 12

cdef list SINGLE_BYTES = [bytes([code]) for code in range(256)]


def split_bytes(cnp.ndarray strings not None):
    """Each byte as a token. Like the other splitters, returns the tokens and their row splits."""
    cdef list items = items_of(strings)
    cdef cnp.ndarray tokens, splits = new_splits(len(items))
    cdef Py_ssize_t row, offset
    cdef Span text
    for row, string in enumerate(items):
        int64s(splits)[row + 1] = int64s(splits)[row] + span_of(string).size
    tokens = new_vector(int64s(splits)[len(items)], cnp.NPY_OBJECT)
    for row, string in enumerate(items):
        text = span_of(string)
        for offset in range(text.size):
            put(tokens, int64s(splits)[row] + offset, SINGLE_BYTES[text.data[offset]])
    return tokens, splits


def split_at_any(cnp.ndarray strings not None, bytes delimiters not None, bint skip_empty):
    cdef cnp.ndarray splits = new_splits(strings.size)
    cdef list tokens = []
    cdef uint8_t[256] is_delimiter
    cdef uint8_t byte
    cdef Py_ssize_t row, start, end
    cdef Span text
    memset(is_delimiter, 0, 256)
    for byte in delimiters:
        is_delimiter[byte] = True
    for row, string in enumerate(items_of(strings)):
        text, start = span_of(string), 0
        for end in range(text.size + 1 if text.size else 0):
            if end == text.size or is_delimiter[text.data[end]]:
                if end > start or not skip_empty:
                    tokens.append(to_bytes(text.data + start, end - start))
                start = end + 1
        int64s(splits)[row + 1] = len(tokens)
    return vector_of(tokens), splits


def split_at(cnp.ndarray strings not None, bytes separator not None, Py_ssize_t most):
    """Make at most `most` cuts, unless it is negative. An empty separator means white space."""
    cdef cnp.ndarray splits = new_splits(strings.size)
    cdef list pieces, tokens = []
    cdef Py_ssize_t row
    split, limit = bytes.split, most
    for row, string in enumerate(items_of(strings)):
        pieces = split(string, separator or None, limit) if most else [string]
        tokens.extend(pieces)
        if not separator and len(pieces) == most:
            tokens.append(b"")  # the rest after the last cut counts, even when it is empty
        int64s(splits)[row + 1] = len(tokens)
    return vector_of(tokens), splits


def sparse_layout(row_splits):
    """The indices and dense shape of the matrix whose rows are filled from the left."""
    cdef cnp.ndarray splits = checked_splits(row_splits)
    cdef Py_ssize_t row, rows = cnp.PyArray_SIZE(splits) - 1
    cdef cnp.ndarray indices = new_matrix(int64s(splits)[rows], 2, cnp.NPY_INT64)
    cdef cnp.ndarray shape = new_vector(2, cnp.NPY_INT64)
    cdef int64_t* out = int64s(indices)
    cdef int64_t column, length, longest = 0
    for row in range(rows):
        length = int64s(splits)[row + 1] - int64s(splits)[row]
        longest = max(longest, length)
        for column in range(length):
            out[0], out[1] = row, column
            out += 2
    int64s(shape)[0], int64s(shape)[1] = rows, longest
    return indices, shape


cdef struct Window:
    int64_t first
    int64_t width
    int64_t row_start
    int64_t row_end


@cython.final
cdef class NGrams:
    """Joins windows of a row of tokens, which may reach into padding on either side."""

    cdef bytes separator, left_pad, right_pad
    cdef tuple widths
    cdef int64_t pad_width
    cdef bint keeps_short_rows
    cdef cnp.ndarray tokens
    # Short n-grams recur, above all those of characters, and sharing one is cheaper than making it.
    cdef uint64_t[1 << RECENT_BITS] recent_codes
    cdef Py_ssize_t[1 << RECENT_BITS] recent_indices

    def __cinit__(self, tuple strings, tuple widths, int pad_width, bint keeps_short_rows):
        """`strings` are the separator, the left pad and the right pad."""
        self.separator, self.left_pad, self.right_pad = strings
        self.widths, self.pad_width, self.keeps_short_rows = widths, pad_width, keeps_short_rows

    def build(self, cnp.ndarray tokens not None, row_splits, reserve):
        """The n-grams and their row splits. `reserve` is first told how many there will be."""
        cdef cnp.ndarray ngrams, splits = checked_splits(row_splits)
        cdef Py_ssize_t row, rows = cnp.PyArray_SIZE(splits) - 1
        cdef cnp.ndarray ngram_splits = new_splits(rows)
        cdef int64_t* bounds = int64s(splits)
        cdef int64_t* starts = int64s(ngram_splits)
        if bounds[rows] != tokens.size:
            raise invalid(f"the splits end at {bounds[rows]}, but there are {tokens.size} tokens")
        self.tokens = as_strings(tokens)
        memset(self.recent_codes, 0, sizeof(self.recent_codes))
        for row in range(rows):
            starts[row + 1] = self.write_row(None, starts[row], bounds[row], bounds[row + 1])
        reserve(starts[rows])
        ngrams = new_vector(starts[rows], cnp.NPY_OBJECT)
        for row in range(rows):
            self.write_row(ngrams, starts[row], bounds[row], bounds[row + 1])
        return ngrams, ngram_splits

    cdef int64_t write_row(
        self, cnp.ndarray ngrams, int64_t index, int64_t start, int64_t end
    ) except -1:
        """The index after the row's n-grams. If `ngrams` is None, they are only counted."""
        cdef int64_t pad, step, count, first_index = index
        cdef int width
        for width in self.widths:
            if width <= 0:
                raise invalid(f"an n-gram cannot have width {width}")
            pad = width - 1 if self.pad_width < 0 else min(self.pad_width, width - 1)
            count = max(end - start + 2 * pad - width + 1, 0)
            for step in range(0 if ngrams is None else count):
                self.write(ngrams, index + step, Window(start - pad + step, width, start, end))
            index += count
        if index > first_index or start == end or not self.keeps_short_rows:
            return index
        pad = self.pad_width
        if pad < 0:
            raise invalid("keeping a short sequence needs a pad_width that is not negative")
        if ngrams is not None:
            self.write(ngrams, index, Window(start - pad, end - start + 2 * pad, start, end))
        return index + 1

    cdef inline int write(self, cnp.ndarray ngrams, Py_ssize_t index, Window window) except -1:
        cdef uint64_t code = self.short_code(window)
        cdef uint64_t slot = code * 0x9E3779B97F4A7C15ULL >> (64 - RECENT_BITS)
        if code and self.recent_codes[slot] == code:
            put(ngrams, index, string_at(ngrams, self.recent_indices[slot]))
        else:
            put(ngrams, index, self.join(window))
            self.recent_codes[slot], self.recent_indices[slot] = code, index
        return 0

    cdef inline Span piece(self, Window window, int64_t index) except *:
        if window.row_start <= index < window.row_end:
            return span_at(self.tokens, index)
        return span_of(self.left_pad if index < window.row_start else self.right_pad)

    cdef inline uint64_t short_code(self, Window window) except? 0:
        """A number that only windows of equal pieces share, or 0 if these are too long."""
        cdef uint64_t code = 1
        cdef Py_ssize_t index, offset, bits = 1
        cdef Span text
        for index in range(window.first, window.first + window.width):
            text = self.piece(window, index)
            bits += 8 * text.size + 3
            if bits > 64:
                return 0
            for offset in range(text.size):
                code = code << 8 | text.data[offset]
            code = code << 3 | text.size
        return code

    cdef object join(self, Window window):
        cdef Span separator = span_of(self.separator)
        cdef Py_ssize_t index, size = max(window.width - 1, 0) * separator.size
        if window.width == 1 and window.row_start <= window.first < window.row_end:
            return string_at(self.tokens, window.first)
        for index in range(window.first, window.first + window.width):
            size += self.piece(window, index).size
        ngram = PyBytes_FromStringAndSize(NULL, size)
        cdef char* out = PyBytes_AS_STRING(ngram)
        for index in range(window.first, window.first + window.width):
            if index > window.first:
                out = append(out, separator)
            out = append(out, self.piece(window, index))
        return ngram


cdef cnp.ndarray new_splits(Py_ssize_t rows):
    cdef cnp.ndarray splits = new_vector(rows + 1, cnp.NPY_INT64)
    int64s(splits)[0] = 0
    return splits


cpdef cnp.ndarray checked_splits(row_splits):
    """Row splits as int64, provided that they rise from zero."""
    cdef cnp.ndarray splits = as_int64(row_splits)
    cdef Py_ssize_t index
    if cnp.PyArray_NDIM(splits) != 1 or cnp.PyArray_SIZE(splits) == 0 or int64s(splits)[0]:
        raise invalid("row splits must be a vector that starts with 0")
    for index in range(1, cnp.PyArray_SIZE(splits)):
        if int64s(splits)[index] < int64s(splits)[index - 1]:
            raise invalid(f"row splits must not decrease, as they do at index {index}")
    return splits
