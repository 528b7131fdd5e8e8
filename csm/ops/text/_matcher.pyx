"""Loops over RE2, with its own rules for replacing, which are not those of Python's `sub`."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memchr

from csm.ops.text._backtracking cimport GAVE_UP, MARKS, MATCHED, Program, Search, Verdict
from csm.ops.text._batches cimport (
    Buffer,
    Rewriting,
    Texts,
    Tokens,
    add_token,
    append,
    claim,
    part_of,
    spend,
)
from csm.ops.text._characters cimport CharacterTable, record_of
from csm.ops.text.spans cimport Span, as_strings, new_like, put, span_of, string_at, to_bytes
from csm.ops.text.utf8 cimport ILL_FORMED, Character, character_size, from_utf8

from csm.errors import invalid
from csm.process.forking import delaying_fork

cnp.import_array()

cdef enum:
    # Steps of backtracking for each byte of a string, after which RE2 takes over.
    FUEL_PER_BYTE = 32


cdef struct Found:
    Py_ssize_t start, end  # of the first group
    Py_ssize_t match_end
    Py_ssize_t fuel  # what is left for the rest of the string


@cython.final
cdef class Matcher:
    cdef object match, anywhere, at_start, whole
    cdef readonly Py_ssize_t groups
    cdef public Program program  # if there is one, it is tried before RE2
    # For a choice among classes of characters: a bit for each class that a character is in.
    cdef readonly CharacterTable classes
    cdef uint32_t[128] ascii_classes
    cdef uint32_t repeated

    def __cinit__(self, bytes pattern not None):
        # The package's Python layer would cost several times the match itself.
        with delaying_fork():
            from re2._re2 import RE2

        options = RE2.Options()
        options.log_errors = False
        compiled = RE2(pattern, options)
        if not compiled.ok():
            reason = compiled.error().decode("utf-8", "replace")
            raise invalid(f"invalid pattern {pattern!r}: {reason!r}")
        self.match, self.groups = compiled.Match, compiled.NumberOfCapturingGroups()
        self.anywhere, self.whole = RE2.Anchor.UNANCHORED, RE2.Anchor.ANCHOR_BOTH
        self.at_start = RE2.Anchor.ANCHOR_START

    def use_classes(self, CharacterTable classes not None, uint32_t repeated):
        """Match by table. `repeated` has the bits of the classes that a `+` follows."""
        cdef int code
        for code in range(128):
            self.ascii_classes[code] = record_of(classes, code)[0]
        self.classes, self.repeated = classes, repeated

    def find(self, bytes string not None, Py_ssize_t position):
        """Where the next match starts, or -1."""
        return self.match(self.anywhere, string, position, len(string))[0][0]

    def size_at(self, bytes string not None, Py_ssize_t position):
        """The size of the match that starts there, or 0."""
        start, end = self.match(self.at_start, string, position, len(string))[0]
        return end - start

    def matches_whole(self, cnp.ndarray strings not None):
        cdef cnp.ndarray result = new_like(strings, cnp.NPY_BOOL)
        cdef uint8_t* out = <uint8_t*>cnp.PyArray_DATA(result)
        cdef Py_ssize_t index
        cdef Search search
        strings = as_strings(strings)
        for index in range(cnp.PyArray_SIZE(strings)):
            string = string_at(strings, index)
            self.begin(&search, string, True)
            out[index] = self.locate(&search, string, 0)
        return result

    def replace(self, cnp.ndarray strings not None, list rewrite not None, bint everywhere):
        """`rewrite` lists bytes to write as they are, and the numbers of groups."""
        cdef cnp.ndarray result = new_like(strings, cnp.NPY_OBJECT)
        cdef Buffer out = Buffer()
        cdef Py_ssize_t index, last_group = min(self.groups, MARKS // 2 - 1)
        if not all([type(part) is bytes or 0 <= part <= last_group for part in rewrite]):
            raise invalid(f"the rewrite may name only groups up to {last_group}")
        strings = as_strings(strings)
        for index in range(cnp.PyArray_SIZE(strings)):
            put(result, index, self.replace_in(string_at(strings, index), rewrite, everywhere, out))
        return result

    def replace_classes(self, cnp.ndarray strings not None, list rewrite not None):
        """`replace` everywhere, by table. Any group is the whole match."""
        cdef Texts texts = Texts(strings)
        cdef Rewriting rewriting = Rewriting(texts)
        cdef Buffer listed = Buffer()
        cdef Py_ssize_t row, index, count = len(rewrite)
        cdef Span* parts = <Span*>claim(listed, count * sizeof(Span))
        cdef Span rest, piece
        cdef Found found = Found(0, 0, 0, 0)
        for index, part in enumerate(rewrite):
            parts[index] = span_of(part) if type(part) is bytes else Span(NULL, 0)
        with nogil:
            for row in range(texts.count):
                rest = texts.spans[row]
                while self.search(rest, &found):
                    append(rewriting.out, rest.data, found.start)
                    for index in range(count):
                        piece = parts[index]
                        if piece.data == NULL:
                            piece = part_of(rest, found.start, found.end)
                        append(rewriting.out, piece.data, piece.size)
                    spend(texts, found.end + count)
                    rest = part_of(rest, found.end, rest.size)
                if rest.size == texts.spans[row].size:
                    rewriting.keep()
                else:
                    append(rewriting.out, rest.data, rest.size)
                    rewriting.end_row()
        return rewriting.result()

    def split(self, cnp.ndarray strings not None, Matcher kept, bint keeps_all):
        """Cut out each match, or its first group. Those that `kept` matches are tokens too."""
        cdef Texts texts = Texts(strings)
        cdef Tokens tokens = Tokens(texts)
        cdef Py_ssize_t row, done
        cdef const uint8_t* nul
        cdef Span text, delimiter
        cdef Found found
        with nogil:
            for row in range(texts.count):
                text, done = texts.spans[row], 0
                nul = <const uint8_t*>memchr(text.data, 0, text.size)  # TensorFlow stops there
                text.size = nul - text.data if nul else text.size
                found.fuel = self.fuel_for(text)
                while self.search(part_of(text, done, text.size), &found):
                    if found.match_end == 0 or found.start < 0:
                        refuse_delimiter(found)
                    if found.start:
                        add_token(tokens, done, done + found.start, 0, False)
                    found.start, found.end = done + found.start, done + found.end
                    delimiter = part_of(text, found.start, found.end)
                    if keeps_all or (kept is not None and kept.is_whole(delimiter)):
                        add_token(tokens, found.start, found.end, 0, False)
                    done += found.match_end
                    spend(texts, found.match_end)
                if done < text.size:
                    add_token(tokens, done, text.size, 0, False)
                tokens.end_row()
        return tokens

    cdef inline int classes_at(self, Span text, Py_ssize_t* offset) except -2 nogil:
        """Move past one character. -1 for ill-formed bytes, about which only RE2 knows."""
        if text.data[offset[0]] < 0x80:
            offset[0] += 1
            return self.ascii_classes[text.data[offset[0] - 1]]
        cdef Character character = from_utf8(text.data + offset[0], text.size - offset[0])
        offset[0] += character.size
        return -1 if character.code == ILL_FORMED else record_of(self.classes, character.code)[0]

    cdef inline Py_ssize_t next_candidate(self, Span text, Py_ssize_t offset) noexcept nogil:
        """Skip ASCII that is in no class, but not the last byte."""
        while offset < text.size - 1 and text.data[offset] < 0x80:
            if self.ascii_classes[text.data[offset]]:
                break
            offset += 1
        return offset

    cdef bint search(self, Span text, Found* found) except -1 nogil:
        if self.classes is None:
            return self.search_without_table(text, found)
        cdef Py_ssize_t start = 0, offset = 0
        cdef int first, bits = 0
        while not bits and offset < text.size:
            start = offset = self.next_candidate(text, offset)
            bits = self.classes_at(text, &offset)
        found.start, found.end, first = start, offset, bits & -bits
        if first & self.repeated:
            while bits > 0 and bits & first and offset < text.size:
                bits = self.classes_at(text, &offset)
                found.end = offset if bits & first else found.end
        found.match_end = found.end
        return self.search_without_table(text, found) if bits < 0 else first != 0

    cdef bint search_without_table(self, Span text, Found* found) except -1 with gil:
        cdef Search search
        cdef Py_ssize_t group = min(self.groups, 1)
        search.text, search.is_whole, search.fuel = text, False, found.fuel
        cdef bint is_found = self.locate(&search, None, 0)
        found.start, found.end = search.marks[2 * group], search.marks[2 * group + 1]
        found.match_end, found.fuel = search.marks[1], search.fuel
        return is_found

    cdef bint is_whole(self, Span text) except -1 nogil:
        cdef Py_ssize_t offset = 0
        cdef int bits = -1, common
        if self.classes is not None and text.size:
            common = bits = self.classes_at(text, &offset)
            while bits >= 0 and offset < text.size:
                bits = self.classes_at(text, &offset)
                common &= bits & self.repeated
            if bits >= 0:
                return common != 0
        cdef Search search
        search.text, search.is_whole, search.fuel = text, True, self.fuel_for(text)
        with gil:
            return self.locate(&search, None, 0)

    cdef inline Py_ssize_t fuel_for(self, Span text) noexcept nogil:
        return 0 if self.program is None else FUEL_PER_BYTE * (text.size + 8)

    cdef inline int begin(self, Search* search, object string, bint is_whole) except -1:
        search.text, search.is_whole = span_of(string), is_whole
        search.fuel = self.fuel_for(search.text)
        return 0

    cdef bint locate(self, Search* search, object string, Py_ssize_t position) except -1:
        cdef Verdict verdict = self.program.find(search, position) if search.fuel > 0 else GAVE_UP
        cdef Py_ssize_t group
        if verdict != GAVE_UP:
            return verdict == MATCHED
        anchor = self.whole if search.is_whole else self.anywhere
        string = view_of(search.text) if string is None else string
        cdef list spans = self.match(anchor, string, position, search.text.size)
        search.fuel = 0
        for group in range(min(len(spans), MARKS // 2)):
            search.marks[2 * group], search.marks[2 * group + 1] = spans[group]
        return search.marks[0] >= 0

    cdef object replace_in(self, object string, list rewrite, bint everywhere, Buffer out):
        cdef Search search
        self.begin(&search, string, False)
        cdef Span piece, text = search.text
        cdef Py_ssize_t group, position = 0, last_end = -1
        cdef const Py_ssize_t* marks = search.marks
        out.size = 0
        while position <= text.size and self.locate(&search, string, position):
            if marks[1] == last_end:  # an empty match may not touch the one before
                position += character_size(text.data + position, text.size - position) or 1
                continue
            append(out, text.data + max(last_end, 0), marks[0] - max(last_end, 0))
            for part in rewrite:
                if type(part) is bytes:
                    piece = span_of(part)
                else:  # a group that took no part starts and ends at -1
                    group = part
                    piece = part_of(text, marks[2 * group], marks[2 * group + 1])
                append(out, piece.data, piece.size)
            position = last_end = marks[1]
            if not everywhere:
                break
        if last_end < 0:
            return string
        append(out, text.data + last_end, text.size - last_end)
        return to_bytes(out.data, out.size)


cdef object view_of(Span text):
    return PyMemoryView_FromMemory(<char*>text.data, text.size, PyBUF_READ)


cdef int refuse_delimiter(Found found) except -1 with gil:
    if found.match_end == 0:
        raise invalid("the delimiter matches the empty string, so splitting would never end")
    raise invalid("the delimiter's first group must take part in each match")
