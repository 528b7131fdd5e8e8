"""Match a program of `simple_patterns` by backtracking, for as long as its fuel lasts."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t

from csm.ops.text.spans cimport Span

cnp.import_array()

cpdef enum Opcode:
    RUN  # a class, and how many of its bytes at least and at most
    FORK  # where to go first, and where if that fails
    JUMP
    MARK
    START
    END
    BOUNDARY
    NO_BOUNDARY
    MATCH

cpdef enum Role:  # of a byte in a class
    OUTSIDE
    MEMBER
    UNDECIDED

cdef enum:
    DEEPEST = 200


cdef class Program:
    """`openers` says of each byte whether a match might start there."""

    def __cinit__(self, cnp.ndarray code, cnp.ndarray roles, cnp.ndarray openers):
        self.code, self.roles, self.openers = code, roles, openers

    cdef Verdict find(self, Search* search, Py_ssize_t position) noexcept:
        """The first match from `position` on."""
        cdef const uint8_t* openers = <uint8_t*>self.openers.data
        cdef const int32_t* code = <int32_t*>self.code.data
        cdef Span text = search.text
        cdef Verdict verdict = MISSED
        cdef int mark
        for mark in range(MARKS):
            search.marks[mark] = -1
        while verdict == MISSED and position <= (0 if search.is_whole else text.size):
            while not search.is_whole and position < text.size and not openers[text.data[position]]:
                position += 1
            search.marks[0] = position
            verdict = _follow(code, <uint8_t*>self.roles.data, search, position, 0)
            position += 1
        return verdict


cdef Verdict _follow(
    const int32_t* step, const uint8_t* roles, Search* search, Py_ssize_t at, int depth
) noexcept:
    cdef const uint8_t* text = search.text.data
    cdef const uint8_t* role
    cdef Py_ssize_t end, limit, former, size = search.text.size
    cdef Verdict verdict
    while search.fuel > 0 and depth < DEEPEST:
        search.fuel -= 1
        if step[0] == Opcode.RUN:
            role, end, limit = roles + 256 * step[1], at, min(size, at + step[3])
            while end < limit and role[text[end]] == Role.MEMBER:
                end += 1
            if end < limit and role[text[end]] == Role.UNDECIDED:
                return GAVE_UP
            search.fuel -= end - at
            at += step[2]
            if end < at:
                return MISSED
            while end > at:
                verdict = _follow(step + 4, roles, search, end, depth + 1)
                if verdict != MISSED:
                    return verdict
                end -= 1
        elif step[0] == Opcode.FORK:
            verdict = _follow(step + 4 * step[1], roles, search, at, depth + 1)
            if verdict != MISSED:
                return verdict
            step += 4 * (step[2] - 1)
        elif step[0] == Opcode.JUMP:
            step += 4 * (step[1] - 1)
        elif step[0] == Opcode.MARK:
            if step[1] < MARKS:
                former, search.marks[step[1]] = search.marks[step[1]], at
                verdict = _follow(step + 4, roles, search, at, depth + 1)
                if verdict == MISSED:
                    search.marks[step[1]] = former
                return verdict
        elif step[0] == Opcode.MATCH:
            search.marks[1] = at
            return MISSED if search.is_whole and at < size else MATCHED
        elif not _holds(step[0], search.text, at):
            return MISSED
        step += 4
    return GAVE_UP


cdef inline bint _holds(int assertion, Span text, Py_ssize_t at) noexcept:
    if assertion == Opcode.START or assertion == Opcode.END:
        return at == (0 if assertion == Opcode.START else text.size)
    cdef bint before = at > 0 and _is_in_word(text.data[at - 1])
    cdef bint after = at < text.size and _is_in_word(text.data[at])
    return (before != after) == (assertion == Opcode.BOUNDARY)


cdef inline bint _is_in_word(uint8_t byte) noexcept:
    return c'a' <= byte | 32 <= c'z' or c'0' <= byte <= c'9' or byte == c'_'
