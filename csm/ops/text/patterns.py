"""Compile RE2 patterns. One that only chooses among classes of characters also gets a table.

Such patterns, which strip punctuation or split words, are the commonest in models.
"""

import re
from functools import lru_cache, partial
from itertools import groupby

from csm.ops.text._characters import CharacterTable
from csm.ops.text._matcher import Matcher
from csm.ops.text.simple_patterns import translate

_ESCAPE = rb"\\(?:[pPx]\{\^?\w+\}|[pP][A-Z]|x\w\w|[\W_dswDSWtnrfv])"
_BRACKETS = rb"\[(?!\^?\])(?:%b|(?<!-)\[:\w+:\]|\[(?!:)|[^][\\])+\]" % _ESCAPE
_LITERAL = rb"[^][\\^$|?*+(){}\x80-\xff]|[\xc2-\xf4][\x80-\xbf]+"
_CHOICE = re.compile(rb"((?:%b|%b|%b)(\+?))(?:\|(?!\Z)|\Z)" % (_ESCAPE, _BRACKETS, _LITERAL))
_MOST_CLASSES = 31


@lru_cache(maxsize=128)
def compile_pattern(pattern: bytes) -> Matcher:
    matcher = Matcher(pattern)
    is_grouped = pattern.startswith(b"(") and pattern.endswith(b")")
    classes = _classes(pattern[1:-1] if is_grouped else pattern)
    if 0 < len(classes) <= _MOST_CLASSES:
        testers = [Matcher(text) for text, _ in classes]
        repeated = sum(repeats << bit for bit, (_, repeats) in enumerate(classes))
        matcher.use_classes(CharacterTable(partial(_memberships, testers)), repeated)
    return matcher


@lru_cache(maxsize=128)
def compile_with_program(pattern: bytes) -> Matcher:
    matcher = compile_pattern(pattern)
    matcher.program = translate(pattern, lambda part, strings: Matcher(part).matches_whole(strings))
    return matcher


def _classes(pattern: bytes) -> list[tuple[bytes, bool]]:
    """Each choice and whether it repeats, or nothing. Neighbours that do not repeat are merged."""
    choices, position = [], 0
    while position < len(pattern):
        if not (choice := _CHOICE.match(pattern, position)):
            return []
        choices.append(choice)
        position = choice.end()
    classes = []
    for repeats, group in groupby(choices, lambda choice: bool(choice[2])):
        texts = [choice[1] for choice in group]
        classes += [(text, repeats) for text in (texts if repeats else [b"|".join(texts)])]
    return classes


def _memberships(testers: list[Matcher], code: int) -> tuple[int]:
    character = chr(code).encode()
    return (sum(bool(tester.size_at(character, 0)) << bit for bit, tester in enumerate(testers)),)
