"""Finding where sentences end, in tokens or in raw text."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.operands import require_rank, sizes_of
from csm.ops.ragged.partitions import splits_of_lengths
from csm.ops.registry import op
from csm.ops.text._matcher import Matcher
from csm.ops.text.unicode import check_encoding, decode_strings
from csm.ops.tokenizers import properties
from csm.ops.tokenizers.properties import Ranges
from csm.ops.tokenizers.rows import in_rows, splits_of
from csm.process.limits import poll

_OUTPUTS = (
    " -> fragment_start: int64, fragment_end: int64, fragment_properties: int64,"
    " terminal_punc_token: int64, output_row_lengths: int64"
)
# What a token is. A full stop in Chinese both ends a sentence and closes a bracket.
_TERMINAL, _ELLIPSIS, _CLOSER, _OPENER, _PUNCTUATION = 1, 2, 4, 8, 16
_EMOTICON, _ACRONYM = 0x80, 0x100  # as in `token_properties`
_CHARACTERS = {
    _TERMINAL: properties.TERMINATORS | Ranges("37e 55c 55e 2026"),
    _ELLIPSIS: Ranges("2026"),
    _CLOSER: properties.CLOSERS | Ranges("3e fd3f"),
    _OPENER: properties.OPENERS | Ranges("3c fd3e"),
    _PUNCTUATION: properties.PUNCTUATION | properties.DASHES | Ranges("3c 3e 60 7e 166d"),
}
# What is said of a fragment.
_IS_TERMINATED, _HAS_SEVERAL_MARKS, _CLOSES_BRACKET, _IS_BRACKETED = 1, 2, 4, 8
# Those that tensorflow-text knows. Where one starts with another, the longer comes first.
_EMOTICONS = r"""
:(:) :) :( :o) :] :3 :> :} :^) :c :< :[ :{ :@ :* :^* :p :P :/ :\ :| :$ :# :& :D :s :S :o :O :X)
:-))))) :-)))) :-))) :-)) :-) :-D :-( :-c :-< :-[ :-|| :-| :-O :-o :-* :-, :-P :-p :-/ :-. :-#
:-J :-& :-\ :-s :-S :'-( :'( :'-) :') =] =) =p =P =/ =\ =D =| ='( =o =O =^_^= ;( ;-) ;) ;-] ;] ;^)
;p ;-p ;P ;-P ;* ;-*=( ;_; >:[ >:( >:O >:P >:\ >:/ >:) >;) >:-) >_>^ >.< >:-( >=( >_< D:< D: *-) *)
O:-) O=) O.O 0:-) 0:) 0;^) }:-) }:) }=) 3:-) ^<_< ^_^ |;-) |-O #-) <3 <\3 8-) 8'( B) B-) -_- -<@%
o_o; o.o u_u T_T x_x X-( X( X-o X-O XD DX (=^.^=) (=^..^=) (]:{ ~@~
"""

# A token's kinds, and its size.
_Reader = Callable[[int], tuple[int, int]]
# Its start and end, what is said of it, and where its terminal punctuation is.
_Fragment = tuple[int, int, int, int]


class _Ending(NamedTuple):
    """Terminal punctuation, and then closing brackets."""

    start: int
    brackets: int
    end: int


def _ending_at(start: int, size: int, read: _Reader) -> _Ending:
    brackets = start + size
    while (token := read(brackets))[0] & (_TERMINAL | _EMOTICON):
        brackets += token[1]
    end = brackets
    while (token := read(end))[0] & (_CLOSER | _ELLIPSIS | _EMOTICON):
        end += token[1]
    return _Ending(start, brackets, end)


def _verdict(ending: _Ending, read: _Reader) -> int:
    """What is said of a fragment, apart from whether brackets enclose it."""
    verdict, place = _IS_TERMINATED, ending.start
    while place < ending.brackets:
        kinds, size = read(place)
        if kinds & (_ELLIPSIS | _EMOTICON):
            place += size
            continue
        if kinds & _PUNCTUATION and place > ending.start:
            verdict |= _HAS_SEVERAL_MARKS
        place += 1
    closes = any(read(place)[0] & _CLOSER for place in range(ending.brackets, ending.end))
    return verdict | _CLOSES_BRACKET * closes


def _terminal_mark(ending: _Ending, read: _Reader, lag: int) -> int:
    """The first one, unless others follow an ellipsis or an emoticon."""
    for place in range(ending.brackets, ending.start, -1):
        if read(place - lag)[0] & (_ELLIPSIS | _EMOTICON):
            return ending.start if place == ending.brackets else place
    return ending.start


def _fragments_of_tokens(kinds: list[int]) -> list[_Fragment]:
    def read(place: int) -> tuple[int, int]:
        return kinds[place] if place < len(kinds) else 0, 1

    poll()
    fragments, start, is_bracketed = [], 0, False
    for place, own in enumerate(kinds):
        if place >= start and own & (_TERMINAL | _ACRONYM | _EMOTICON):
            ending = _ending_at(place, 1, read)
            if openers := [x for x in range(start, ending.end) if kinds[x] & _OPENER]:
                is_bracketed = openers[-1] == start
            verdict = _verdict(ending, read)
            verdict |= _IS_BRACKETED * (is_bracketed and bool(verdict & _CLOSES_BRACKET))
            fragments.append((start, ending.end, verdict, _terminal_mark(ending, read, 1)))
            start = ending.end
    return fragments + [(start, len(kinds), 0, -1)] * (start < len(kinds))


class _Patterns(NamedTuple):
    space: Matcher
    ending: Matcher
    # The first that matches gives the size.
    kinds: dict[int, Matcher]


@cache
def _patterns() -> _Patterns:
    texts = {_EMOTICON: "|".join(map(re.escape, _EMOTICONS.split())), _ELLIPSIS: r"\.\.\.|…"}
    for kind in (_TERMINAL, _CLOSER, _PUNCTUATION):
        texts[kind] = _CHARACTERS[kind].as_pattern()
    ending = "|".join([texts[_EMOTICON], r"(?:[A-Z]\.){2,}", texts[_ELLIPSIS], texts[_TERMINAL]])
    kinds = {kind: Matcher(text.encode()) for kind, text in texts.items()}
    space = properties.WHITE_SPACE.as_pattern()
    return _Patterns(Matcher(space.encode()), Matcher(ending.encode()), kinds)


def _fragments_of_text(text: bytes) -> list[_Fragment]:
    poll()
    patterns, known = _patterns(), dict[int, tuple[int, int]]()

    def read(place: int) -> tuple[int, int]:
        if place not in known:
            poll()
            sizes = {kind: x.size_at(text, place) for kind, x in patterns.kinds.items()}
            known[place] = sum(filter(sizes.get, sizes)), next(filter(None, sizes.values()), 1)
        return known[place]

    fragments: list[_Fragment] = []
    start = 0
    while start < len(text):
        if patterns.space.size_at(text, start):
            start += 1  # as in TensorFlow, even if the space has more bytes
        elif (place := patterns.ending.find(text, start)) < 0:
            return [*fragments, (start, len(text), 0, -1)]
        else:
            ending = _ending_at(place, patterns.ending.size_at(text, place), read)
            verdict, mark = _verdict(ending, read), _terminal_mark(ending, read, 0)
            fragments.append((start, ending.end, verdict, mark))
            start = ending.end
            known.clear()
    return fragments


def _as_outputs(rows: list[list[_Fragment]]) -> tuple[Array, ...]:
    table = np.array([fragment for row in rows for fragment in row], np.int64).reshape(-1, 4)
    return *table.T.copy(), np.fromiter(map(len, rows), np.int64)


@op(
    "SentenceFragments(row_lengths: int64, token_start: int64, token_end: int64,"
    f" token_word: string, token_properties: int64){_OUTPUTS}",
    ignores={"errors": "replace", "replacement_char": 0xFFFD, "replace_control_characters": False},
    check=check_encoding,
)
def fragments_of_tokens(
    row_lengths: Array,
    starts: Array,
    ends: Array,
    words: Array,
    given: Array,
    *,
    input_encoding: str,
) -> tuple[Array, ...]:
    require_rank(row_lengths, "row_lengths", 1)
    splits = splits_of(words, splits_of_lengths(row_lengths), "token_word")
    for name, column in {
        "token_start": starts,
        "token_end": ends,
        "token_properties": given,
    }.items():
        sizes_of(column, name, len(words))
    codes, _, bounds = decode_strings(words, input_encoding, "replace", 0xFFFD, False)
    if (lengths := np.diff(bounds)).size and not lengths.all():
        raise invalid(f"token_word {lengths.argmin()} is empty")
    sole_codes = np.where(lengths == 1, codes[bounds[:-1]], -1)
    kinds = sum(kind * ranges.holds(sole_codes) for kind, ranges in _CHARACTERS.items())
    kinds |= (words == b"...") * (_TERMINAL | _ELLIPSIS) | given & _EMOTICON
    kinds |= given & _ACRONYM * np.fromiter((word.endswith(b".") for word in words), bool)
    return _as_outputs(list(map(_fragments_of_tokens, in_rows(kinds.tolist(), splits))))


@op(f"SentenceFragmentsV2(doc: string){_OUTPUTS}")
def fragments_of_text(documents: Array) -> tuple[Array, ...]:
    require_rank(documents, "doc", 1)
    return _as_outputs(list(map(_fragments_of_text, documents)))
