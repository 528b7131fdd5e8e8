# cython: cdivision=True
"""Unicode normalisation of UTF-8, a segment at a time. Ill-formed bytes pass through."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

from csm.ops.text._batches cimport Buffer, Rewriting, Texts, append, claim, part_of, push, spend
from csm.ops.text._characters cimport CharacterTable, record_of
from csm.ops.text.spans cimport Span
from csm.ops.text.utf8 cimport Character, from_utf8, to_utf8

cnp.import_array()

cdef extern from *:
    const uint64_t HIGH_BITS "0x8080808080808080ULL"

cdef enum:
    CODE_BITS = 21
    CODE_MASK = (1 << CODE_BITS) - 1
    CLASS_SHIFT = 56
    # Hangul composes by arithmetic.
    FIRST_LEAD = 0x1100
    FIRST_VOWEL = 0x1161
    BEFORE_TAILS = 0x11A7
    FIRST_SYLLABLE = 0xAC00
    LEADS = 19
    VOWELS = 21
    TAILS = 28


cdef struct Record:
    uint32_t opens, closes, is_plain, part_count, pair_count
    # Then each part's code and combining class, and each pair's first and composite.


def record(bint opens, bint closes, list parts, dict pairs):
    """A character's entry in a form's table.

    It `opens` a segment if nothing before it can affect it, and `closes` one if nothing after it
    can compose with it. `parts` are its decomposition, with their combining classes, or None for a
    starter that has none. `pairs` gives what it composes to, by the character before it.
    """
    listed = [number for pair in [*(parts or ()), *pairs.items()] for number in pair]
    return (opens, closes, parts is None, len(parts or ()), len(pairs), *listed)


@cython.final
cdef class Normalizer:
    cdef CharacterTable table
    cdef bint composes, folds

    def __cinit__(self, CharacterTable table not None, bint composes, bint folds):
        self.table, self.composes, self.folds = table, composes, folds

    def apply(self, cnp.ndarray strings not None, bint with_sources):
        """The new strings, and perhaps the old offset of each of their bytes and of their ends."""
        cdef Texts texts = Texts(strings)
        cdef Rewriting rewriting = Rewriting(texts)
        cdef Buffer parts = Buffer(), sources = Buffer() if with_sources else None
        cdef Py_ssize_t row
        with nogil:
            for row in range(texts.count):
                self.normalize(texts, texts.spans[row], parts, rewriting.out, sources)
                rewriting.end_row()
        return rewriting.result(), sources.integers() if with_sources else None

    cdef int normalize(
        self, Texts texts, Span text, Buffer parts, Buffer out, Buffer sources
    ) except -1 nogil:
        cdef Py_ssize_t index, written, start = 0, end
        cdef bint is_same
        while start < text.size:
            written, end = out.size, end_of_ascii(text, start)
            if end > start:
                copy_ascii(part_of(text, start, end), claim(out, end - start), self.folds)
            else:
                end = self.rewrite_segment(text, start, parts, out)
            if sources is not None:
                is_same = out.size - written == end - start and not memcmp(
                    out.data + written, text.data + start, end - start
                )
                for index in range(out.size - written):
                    push(sources, start + index if is_same or not index else end)
            spend(texts, end - start)
            start = end
        return 0 if sources is None else push(sources, text.size)

    cdef Py_ssize_t rewrite_segment(
        self, Span text, Py_ssize_t start, Buffer parts, Buffer out
    ) except -1 nogil:
        """Write the segment that starts there, and give its end."""
        cdef Py_ssize_t index, count, end = start
        cdef const Record* record
        cdef const uint32_t* listed
        cdef Character character
        cdef bint is_plain = True
        cdef uint32_t highest = 0  # class since the last starter; no mark moves in front of 1
        parts.size = 0
        while end < text.size:
            character = from_utf8(text.data + end, text.size - end)
            record = <const Record*>record_of(self.table, character.code)
            if record.opens and end > start:
                break
            is_plain = record.is_plain and end == start
            end += character.size
            listed = <const uint32_t*>(record + 1)
            if record.is_plain:
                add_part(parts, character.code & CODE_MASK, 0)
            for index in range(record.part_count):
                add_part(parts, listed[2 * index], listed[2 * index + 1])
                highest = max(highest, listed[2 * index + 1]) if listed[2 * index + 1] else 0
            if record.closes != 0 or (is_whole_syllable(parts) if self.composes else highest <= 1):
                break
        if is_plain:
            append(out, text.data + start, end - start)
            return end
        count = parts.size // sizeof(uint64_t)
        order_marks(<uint64_t*>parts.data, count)
        if self.composes:
            count = self.compose(<uint64_t*>parts.data, count)
        for index in range(count):
            write_character(out, (<uint64_t*>parts.data)[index] & CODE_MASK)
        return end

    cdef Py_ssize_t compose(self, uint64_t* parts, Py_ssize_t count) except -1 nogil:
        """In place. How many are left."""
        cdef Py_ssize_t index, kept = 0, starter = -1
        cdef uint64_t part
        cdef int composite
        for index in range(count):
            part = parts[index]
            if starter >= 0 and (
                starter == kept - 1 or parts[kept - 1] >> CLASS_SHIFT < part >> CLASS_SHIFT
            ):
                composite = self.composite(parts[starter] & CODE_MASK, part & CODE_MASK)
                if composite:
                    parts[starter] = composite
                    continue
            if part >> CLASS_SHIFT == 0:
                starter = kept
            parts[kept] = part
            kept += 1
        return kept

    cdef int composite(self, uint32_t first, uint32_t second) except -1 nogil:
        cdef uint32_t index, syllable = first - FIRST_SYLLABLE
        if is_lead(first) and is_vowel(second):
            return FIRST_SYLLABLE + ((first - FIRST_LEAD) * VOWELS + second - FIRST_VOWEL) * TAILS
        if syllable < LEADS * VOWELS * TAILS and syllable % TAILS == 0 and is_tail(second):
            return first + second - BEFORE_TAILS
        cdef const Record* record = <const Record*>record_of(self.table, second)
        cdef const uint32_t* pairs = <const uint32_t*>(record + 1) + 2 * record.part_count
        for index in range(record.pair_count):
            if pairs[2 * index] == first:
                return pairs[2 * index + 1]
        return 0


cdef inline Py_ssize_t end_of_ascii(Span text, Py_ssize_t start) noexcept nogil:
    """The end of a run of ASCII, less a last character that a mark may follow."""
    cdef Py_ssize_t end = start
    while end + 8 <= text.size and not eight_at(text.data + end) & HIGH_BITS:
        end += 8
    while end < text.size and text.data[end] < 0x80:
        end += 1
    return end if end == text.size else end - 1


cdef inline void copy_ascii(Span text, uint8_t* out, bint folds) noexcept nogil:
    cdef Py_ssize_t index, whole = text.size & ~7
    cdef uint64_t eight
    memcpy(out, text.data, text.size)
    if folds:
        for index in range(0, whole, 8):
            eight = lowered(eight_at(out + index))
            memcpy(out + index, &eight, 8)
        for index in range(whole, text.size):
            out[index] = lowered(out[index])


cdef inline uint64_t eight_at(const uint8_t* data) noexcept nogil:
    cdef uint64_t eight
    memcpy(&eight, data, 8)
    return eight


cdef inline uint64_t lowered(uint64_t ascii) noexcept nogil:
    """Each sum sets the high bit of the bytes from a letter on, and carries into no other."""
    cdef uint64_t ones = HIGH_BITS >> 7
    cdef uint64_t capitals = (ascii + (0x80 - c'A') * ones) & ~(ascii + (0x7F - c'Z') * ones)
    return ascii | (capitals & HIGH_BITS) >> 2


cdef inline int write_character(Buffer out, int code) except -1 nogil:
    cdef int size = to_utf8(code, claim(out, 4))
    out.size -= 4 - size
    return 0


cdef inline int add_part(Buffer parts, uint64_t code, uint64_t combining_class) except -1 nogil:
    """Its place lies between the two, so that sorting by value is stable."""
    return push(parts, combining_class << CLASS_SHIFT | <int64_t>parts.size << CODE_BITS | code)


cdef void order_marks(uint64_t* parts, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t end, start = 0
    for end in range(count + 1):
        if end == count or parts[end] >> CLASS_SHIFT == 0:
            if end - start > 1:
                qsort(parts + start, end - start, sizeof(uint64_t), compare)
            start = end + 1


cdef int compare(const void* first, const void* second) noexcept nogil:
    return -1 if (<uint64_t*>first)[0] < (<uint64_t*>second)[0] else 1


cdef inline bint is_lead(uint32_t code) noexcept nogil:
    return FIRST_LEAD <= code < FIRST_LEAD + LEADS


cdef inline bint is_vowel(uint32_t code) noexcept nogil:
    return FIRST_VOWEL <= code < FIRST_VOWEL + VOWELS


cdef inline bint is_tail(uint32_t code) noexcept nogil:
    return BEFORE_TAILS < code < BEFORE_TAILS + TAILS


cdef inline bint is_whole_syllable(Buffer parts) noexcept nogil:
    cdef uint64_t* codes = <uint64_t*>parts.data
    if parts.size != 3 * sizeof(uint64_t) or not is_lead(codes[0] & CODE_MASK):
        return False
    return is_vowel(codes[1] & CODE_MASK) and is_tail(codes[2] & CODE_MASK)
