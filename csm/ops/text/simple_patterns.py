"""Translate an everyday pattern, which RE2 has accepted, into a program for `_backtracking`.

A call into RE2 from Python costs several times what a short match does. RE2 still says which
characters each class holds, and does all that a program cannot.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.ops.text._backtracking import Opcode, Program, Role

_LONGEST_PATTERN, _MOST_INSTRUCTIONS, _DEEPEST = 1000, 1000, 20
_UNBOUNDED = 2**31 - 1
_COUNT = r"0|[1-9][0-9]*"
_TOKEN = re.compile(
    rf"(?P<repeat>(?:[*+?]|\{{(?P<least>{_COUNT})(?P<comma>,(?P<most>{_COUNT})?)?\}})(?P<lazy>\?)?)"
    r"|(?P<assertion>[$^]|\\[AzbB])|(?P<open>\((?:\?:|\?P<\w+>|(?!\?)))|(?P<end>[|)])"
    r"|(?P<character>\[\^?(?!\^?\])(?:\[:\^?\w+:\]|\\.|[^]\\])+\]|\\[\W_dswDSWfnrtv]"
    r"|\\[pP](?:\{\^?\w+\}|\w)|\\x(?:\{\w+\}|\w\w)|[^[\\({])",
    re.ASCII | re.DOTALL,
)
_MAY_GO_BEYOND_ASCII = re.compile(r"^\.$|^\[\^|\[:\^|\\[DSWpPx0-7]|[^\0-\x7f]")
_ASSERTIONS = {"^": Opcode.START, "\\A": Opcode.START, "$": Opcode.END, "\\z": Opcode.END}
_ASSERTIONS |= {"\\b": Opcode.BOUNDARY, "\\B": Opcode.NO_BOUNDARY}
_ASCII = np.array([bytes([code]) for code in range(128)], object)

# An opcode and three operands. Jumps are relative, so that code can be copied.
Code = list[tuple[int, int, int, int]]


class _Part(NamedTuple):
    code: Code
    may_be_empty: bool


class _Unusual(Exception):
    pass


def translate(pattern: bytes, matches_whole: Callable[[bytes, Array], Array]) -> Program | None:
    """`matches_whole` is RE2's verdict on some strings."""
    if len(pattern) > _LONGEST_PATTERN or b"-[:" in pattern:  # which may be the end of a range
        return None
    try:
        translator = _Translator(pattern.decode())
        code = [*translator.alternatives(0).code, (Opcode.MATCH, 0, 0, 0)]
    except (_Unusual, UnicodeDecodeError):
        return None
    roles = np.zeros((len(translator.classes), 256), np.uint8)
    for row, text in zip(roles, translator.classes, strict=True):
        if text.isascii() and text.isalnum() and "i" not in translator.flags:
            row[ord(text)] = Role.MEMBER
        else:
            row[:128] = matches_whole((translator.flags + text).encode(), _ASCII)
        if "i" in translator.flags or _MAY_GO_BEYOND_ASCII.search(text):
            row[128:] = Role.UNDECIDED
    return Program(np.array(code, np.int32), roles, _openers(code, roles))


class _Translator:
    def __init__(self, pattern: str) -> None:
        flags = re.match(r"\(\?[is]+\)", pattern)
        self.flags = flags[0] if flags else ""
        self.classes: dict[str, int] = {}
        self._pattern, self._position, self._groups = pattern, len(self.flags), 0

    def alternatives(self, depth: int) -> _Part:
        """Up to a closing bracket, or the end."""
        branches: list[list[_Part]] = [[]]
        while self._position < len(self._pattern):
            if not (token := _TOKEN.match(self._pattern, self._position)) or depth > _DEEPEST:
                raise _Unusual
            self._position = token.end()
            if token[0] == ")":
                break
            if token[0] == "|":
                branches.append([])
            elif not token["repeat"]:
                branches[-1].append(self._item(token, depth))
            elif branches[-1]:
                branches[-1][-1] = _repeated(branches[-1][-1], token)
            else:
                raise _Unusual
        *others, code = [[step for part in parts for step in part.code] for parts in branches]
        for other in reversed(others):
            leave = (Opcode.JUMP, len(code) + 1, 0, 0)
            code = [(Opcode.FORK, 1, len(other) + 2, 0), *other, leave, *code]
        if len(code) > _MOST_INSTRUCTIONS:
            raise _Unusual
        return _Part(code, any(all(part.may_be_empty for part in parts) for parts in branches))

    def _item(self, token: re.Match[str], depth: int) -> _Part:
        if token["assertion"]:
            return _Part([(_ASSERTIONS[token[0]], 0, 0, 0)], True)
        if token["character"]:
            number = self.classes.setdefault(token[0], len(self.classes))
            return _Part([(Opcode.RUN, number, 1, 1)], False)
        if token[0] == "(?:":
            return self.alternatives(depth + 1)
        group = self._groups = self._groups + 1
        code, may_be_empty = self.alternatives(depth + 1)
        start, end = [(Opcode.MARK, 2 * group + side, 0, 0) for side in (0, 1)]
        return _Part([start, *code, end], may_be_empty)


def _repeated(part: _Part, token: re.Match[str]) -> _Part:
    if token["least"]:
        least = int(token["least"])
        most = int(token["most"] or _UNBOUNDED) if token["comma"] else least
    else:
        least, most = {"*": (0, _UNBOUNDED), "+": (1, _UNBOUNDED), "?": (0, 1)}[token[0][0]]
    body, size = part.code, len(part.code)
    if part.may_be_empty:  # engines differ on when such a loop ends
        raise _Unusual
    if size == 1 and body[0][2:] == (1, 1) and not token["lazy"]:
        return _Part([(Opcode.RUN, body[0][1], least, most)], not least)
    if (size + 1) * (least + 1 if most == _UNBOUNDED else most) > _MOST_INSTRUCTIONS:
        raise _Unusual

    def fork(skipped: int) -> tuple[int, int, int, int]:
        return (Opcode.FORK, skipped, 1, 0) if token["lazy"] else (Opcode.FORK, 1, skipped, 0)

    code = body * least
    if most == _UNBOUNDED:
        return _Part([*code, fork(size + 2), *body, (Opcode.JUMP, -size - 1, 0, 0)], not least)
    for remaining in range(most - least, 0, -1):
        code += [fork(remaining * (size + 1)), *body]
    return _Part(code, not least)


def _openers(code: Code, roles: Array) -> Array:
    """Whether a match might start at each byte."""
    found, waiting, seen = np.zeros(256, bool), {0}, set[int]()
    while waiting:
        seen.add(place := waiting.pop())
        opcode, first, second, _ = code[place]
        if opcode == Opcode.MATCH:
            return ~np.zeros_like(found)
        if opcode == Opcode.RUN:
            found |= roles[first] != Role.OUTSIDE
        steps = {Opcode.FORK: [first, second], Opcode.JUMP: [first], Opcode.RUN: [1] * (not second)}
        waiting |= {place + step for step in steps.get(Opcode(opcode), [1])} - seen
    return found
