"""Loops over RE2, with its own rules for replacing, which are not those of Python's `sub`."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from csm.ops.text.spans cimport Span, items_of, new_like, put, span_of
from csm.ops.text.utf8 cimport character_size

from csm.errors import invalid
from csm.process.forking import delaying_fork

cnp.import_array()

cdef enum:
    OUTSIDE = 0
    MEMBER = 1
    UNDECIDED = 2


cdef class Matcher:
    cdef object match, anywhere, whole
    cdef readonly Py_ssize_t groups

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

    def matches_whole(self, cnp.ndarray strings not None):
        cdef cnp.ndarray result = new_like(strings, cnp.NPY_BOOL)
        cdef uint8_t* out = <uint8_t*>cnp.PyArray_DATA(result)
        cdef Py_ssize_t index
        for index, string in enumerate(items_of(strings)):
            out[index] = self.match(self.whole, string, 0, len(string))[0][0] >= 0
        return result

    def replace(self, cnp.ndarray strings not None, list rewrite not None, bint everywhere):
        """`rewrite` lists bytes to write as they are, and the numbers of groups."""
        cdef cnp.ndarray result = new_like(strings, cnp.NPY_OBJECT)
        cdef Py_ssize_t index
        for index, string in enumerate(items_of(strings)):
            put(result, index, self.replace_in(string, rewrite, everywhere))
        return result

    def replace_class(
        self, cnp.ndarray strings not None, bytes roles not None, bint in_runs, bytes rewrite
    ):
        """A faster `replace`, for a pattern that is one class of characters, or a run of them.

        `roles` has an entry for each byte: 1 if it is in the class, 0 if not, 2 if RE2 must say.
        """
        cdef cnp.ndarray result = new_like(strings, cnp.NPY_OBJECT)
        cdef Py_ssize_t index
        if len(roles) != 256:
            raise invalid("each byte needs a role")
        for index, string in enumerate(items_of(strings)):
            replaced = replace_members(span_of(string), roles, in_runs, span_of(rewrite))
            if replaced is None:
                replaced = self.replace_in(string, [rewrite], True)
            put(result, index, replaced)
        return result

    cdef bytes replace_in(self, object string, list rewrite, bint everywhere):
        cdef Span text = span_of(string)
        cdef Py_ssize_t start, end, position = 0, last_end = -1
        cdef list pieces = []
        while position <= text.size:
            spans = self.match(self.anywhere, string, position, text.size)
            start, end = spans[0]
            if start < 0:
                break
            if end == last_end:  # an empty match may not touch the one before
                position += character_size(text.data + position, text.size - position) or 1
                continue
            pieces.append(string[max(last_end, 0):start])
            for part in rewrite:
                pieces.append(part if type(part) is bytes else string[slice(*spans[part])])
            position = last_end = end
            if not everywhere:
                break
        if last_end < 0:
            return string
        pieces.append(string[last_end:])
        return b"".join(pieces)


cdef bytes replace_members(Span text, const uint8_t* roles, bint in_runs, Span rewrite):
    """None if the text holds an undecided byte."""
    cdef Py_ssize_t offset, size = 0
    for offset in range(text.size):
        if roles[text.data[offset]] == OUTSIDE:
            size += 1
        elif roles[text.data[offset]] == UNDECIDED:
            return None
        elif not (in_runs and follows_member(text, offset, roles)):
            size += rewrite.size
    cdef bytes replaced = PyBytes_FromStringAndSize(NULL, size)
    cdef char* out = PyBytes_AS_STRING(replaced)
    for offset in range(text.size):
        if roles[text.data[offset]] == OUTSIDE:
            out[0] = text.data[offset]
            out += 1
        elif not (in_runs and follows_member(text, offset, roles)):
            memcpy(out, rewrite.data, rewrite.size)
            out += rewrite.size
    return replaced


cdef inline bint follows_member(Span text, Py_ssize_t offset, const uint8_t* roles) noexcept:
    return offset > 0 and roles[text.data[offset - 1]] == MEMBER
