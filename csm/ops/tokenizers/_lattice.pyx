"""The pieces of a unigram SentencePiece model that score best, rounded as TensorFlow rounds."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t

from csm.ops.text._batches cimport Buffer, Texts, Tokens, add_token, claim, part_of, rewind, spend
from csm.ops.text.spans cimport Span, as_int64, int64s, new_vector
from csm.ops.text.utf8 cimport valid_prefix
from csm.ops.tokenizers._vocabulary cimport UNKNOWN, Vocabulary, find, hashed

cnp.import_array()


cdef struct Path:  # the best way to reach an offset
    float score
    int id
    Py_ssize_t source, successor  # -1 for none


@cython.final
cdef class Lattice:
    """`scores` has one for each piece. `byte_ids`, unless empty, stand for unknown characters."""

    cdef Vocabulary vocabulary
    cdef cnp.ndarray scores, byte_ids
    cdef const double* score_of
    cdef const int64_t* id_of_byte
    cdef int unknown_id
    cdef float unknown_score
    # A bit is set at the code of each prefix of a piece, so that a search can stop early.
    cdef cnp.ndarray prefixes
    cdef uint8_t* prefix_bits
    cdef uint64_t prefix_mask

    def __cinit__(self, pieces, usable_ids, scores, int unknown_id, float unknown_score, byte_ids):
        self.vocabulary = Vocabulary(pieces, usable_ids)
        self.scores = cnp.PyArray_FROM_OTF(scores, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_IN_ARRAY)
        self.score_of = <double*>cnp.PyArray_DATA(self.scores)
        self.unknown_id, self.unknown_score = unknown_id, unknown_score
        self.byte_ids = as_int64(byte_ids)
        self.id_of_byte = int64s(self.byte_ids) if len(byte_ids) == 256 else NULL
        self.note_prefixes(self.vocabulary.pieces)

    cdef note_prefixes(self, Texts pieces):
        cdef Py_ssize_t row, end, size = 1 << int(pieces.total_size).bit_length()
        cdef uint64_t code
        self.prefixes = new_vector(size, cnp.NPY_UINT8)
        self.prefixes.fill(0)
        self.prefix_bits, self.prefix_mask = <uint8_t*>cnp.PyArray_DATA(self.prefixes), size - 1
        for row in range(pieces.count):
            code = self.vocabulary.seed
            for end in range(pieces.spans[row].size):
                code = hashed(code, part_of(pieces.spans[row], end, end + 1))
                self.prefix_bits[code & self.prefix_mask] |= 1 << (code >> 61)

    def search(self, cnp.ndarray normalized not None):
        cdef Texts texts = Texts(normalized)
        cdef Tokens tokens = Tokens(texts)
        cdef Buffer scratch = Buffer()
        cdef Py_ssize_t row
        cdef Path* paths
        with nogil:
            for row in range(texts.count):
                scratch.size = 0
                paths = <Path*>claim(scratch, (texts.spans[row].size + 1) * sizeof(Path))
                self.score(texts, texts.spans[row], paths)
                self.trace(texts.spans[row], paths, tokens)
                tokens.end_row()
        return tokens

    def spell(self, Tokens tokens not None):
        return tokens.spelled(b"", None, self.unknown_id, self.vocabulary.pieces)

    cdef int score(self, Texts texts, Span text, Path* paths) except -1 nogil:
        cdef Py_ssize_t end, size, start = 0
        cdef uint64_t code
        cdef bint is_known
        cdef float here
        cdef int id
        for end in range(text.size + 1):
            paths[end] = Path(0, 0, -1, -1)
        while start < text.size:
            here, code, end, is_known = paths[start].score, self.vocabulary.seed, start, False
            size = valid_prefix(text.data + start, text.size - start)
            while end < min(text.size, start + self.vocabulary.longest):
                code, end = hashed(code, part_of(text, end, end + 1)), end + 1
                if end < text.size and text.data[end] & 0xC0 == 0x80:
                    continue
                if not self.prefix_bits[code & self.prefix_mask] >> (code >> 61) & 1:
                    break
                id = find(self.vocabulary, code, part_of(text, 0, 0), part_of(text, start, end))
                if id != UNKNOWN:
                    offer(paths + end, here + self.score_of[id], id, start)
                    is_known |= end == start + size
            if not is_known:
                here += self.unknown_score
                offer(paths + start + size, here, self.unknown_id, start)
            spend(texts, end - start + 1)
            start += size
        return 0

    cdef int trace(self, Span text, Path* paths, Tokens tokens) except -1 nogil:
        cdef Py_ssize_t offset, start = 0, end = text.size, unknown_start = -1
        while end:
            paths[paths[end].source].successor = end
            end = paths[end].source
        while start < text.size:
            end = paths[start].successor
            if paths[end].id != self.unknown_id:
                add_token(tokens, start, end, paths[end].id, False)
                unknown_start = -1
            elif self.id_of_byte != NULL:  # the last byte covers the character
                for offset in range(start, end):
                    add_token(
                        tokens,
                        start,
                        end if offset == end - 1 else start,
                        self.id_of_byte[text.data[offset]],
                        False,
                    )
            else:  # unknown characters in a row make one piece
                rewind(tokens, tokens.count - (unknown_start >= 0))
                unknown_start = start if unknown_start < 0 else unknown_start
                add_token(tokens, unknown_start, end, self.unknown_id, False)
            start = end
        return 0


cdef inline void offer(Path* best, double score, int id, Py_ssize_t source) noexcept nogil:
    if best.source < 0 or score > best.score:
        best[0] = Path(score, id, source, -1)
