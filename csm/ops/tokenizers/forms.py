"""What each of Unicode's normal forms does to one character, as `_normalizer` needs to know it."""

import unicodedata
from collections import defaultdict
from functools import cache, partial
from itertools import chain

from csm.ops.text._characters import CharacterTable
from csm.ops.tokenizers import recent
from csm.ops.tokenizers._normalizer import Normalizer, record
from csm.ops.tokenizers.properties import IGNORABLE

CASE_FOLDED = "NFKC_CF"
# Where the characters lie that pairs compose to, apart from Hangul and the recent ones.
_COMPOSITES = (range(0xC0, 0x2300), range(0x3040, 0x3100), range(0x11000, 0x11A00))
_HANGUL_LEADS, _HANGUL_VOWELS = range(0x1100, 0x1113), range(0x1161, 0x1176)
_HANGUL_TAILS, _SYLLABLES = range(0x11A8, 0x11C3), range(0xAC00, 0xD7A4)
_PAST_ALL_CLASSES = 256

Pairs = dict[int, dict[int, int]]


@cache
def normalizer(form: str) -> Normalizer:
    return Normalizer(CharacterTable(partial(_describe, form)), "C" in form, form == CASE_FOLDED)


def _describe(form: str, code: int) -> tuple[int, ...]:
    if code < 0:
        return record(True, True, None, {})
    parts = _folded(code) if form == CASE_FOLDED else _decomposed(code, "K" in form)
    classes = list(map(_combining_class, parts))
    if "C" in form:
        opens = bool(parts) and not (classes[0] or _combines_backward(parts[0]))
        closes, pairs = _takes_nothing_more(code, parts), _pairs()[1].get(code, {})
    else:
        opens, closes, pairs = classes[0] == 0, False, {}
    is_plain = parts == [code] and classes == [0]
    return record(opens, closes, None if is_plain else [*zip(parts, classes, strict=True)], pairs)


def _combining_class(code: int) -> int:
    return recent.COMBINING_CLASSES.get(code, (unicodedata.combining(chr(code)),))[0]


def _decomposed(code: int, compatibly: bool) -> list[int]:
    if parts := recent.CANONICAL.get(code) or (compatibly and recent.COMPATIBLE.get(code)):
        return [x for part in parts for x in _decomposed(part, compatibly)]
    return list(map(ord, unicodedata.normalize("NFKD" if compatibly else "NFD", chr(code))))


def _folded(code: int) -> list[int]:
    if code in IGNORABLE:
        return []
    parts = _decomposed(code, True)
    if parts == [code]:
        parts = list(recent.CASE_FOLDS.get(code) or map(ord, chr(code).casefold()))
    return parts if parts == [code] else [x for part in parts for x in _folded(part)]


@cache
def _pairs() -> tuple[Pairs, Pairs]:
    """What pairs compose to: by first and then by second, and the other way round."""
    found = dict(recent.CANONICAL)
    for character in filter(unicodedata.decomposition, map(chr, chain(*_COMPOSITES))):
        text = unicodedata.decomposition(character)
        if text[0] != "<" and unicodedata.is_normalized("NFC", character):
            found[ord(character)] = tuple(int(part, 16) for part in text.split())
    forward: Pairs = defaultdict(dict)
    backward: Pairs = defaultdict(dict)
    for composite, (first, second) in found.items():
        forward[first][second] = backward[second][first] = composite
    return dict(forward), dict(backward)


def _combines_backward(code: int) -> bool:
    return code in _pairs()[1] or code in _HANGUL_VOWELS or code in _HANGUL_TAILS


def _takes_nothing_more(code: int, parts: list[int]) -> bool:
    """Whether ICU ends a segment after the character, which decides the offsets of what follows."""
    if code in _SYLLABLES:
        return len(parts) == 3
    classes = list(map(_combining_class, parts))
    if 0 not in classes or parts[-1] in _HANGUL_LEADS or _combines_backward(parts[0]):
        return False
    last_starter = max(index for index, x in enumerate(classes) if x == 0)
    forward, starter, blocking, composite = _pairs()[0], -1, 0, None
    for index, (part, own) in enumerate(zip(parts, classes, strict=True)):
        if index > last_starter and _combines_between(starter, blocking, own):
            return False
        if starter in _HANGUL_LEADS and part in _HANGUL_VOWELS:
            return False
        if part in forward.get(starter, ()) and (blocking < own or not blocking):
            starter = composite = forward[starter][part]
        elif own == 0:
            starter, blocking = part, 0
        else:
            blocking = own
    if composite != code and (composite or classes[-1] > 1):
        return False
    if not blocking:
        return starter not in forward
    return not _combines_between(starter, blocking, _PAST_ALL_CLASSES)


def _combines_between(starter: int, low: int, high: int) -> bool:
    return any(low < _combining_class(second) < high for second in _pairs()[0].get(starter, ()))
