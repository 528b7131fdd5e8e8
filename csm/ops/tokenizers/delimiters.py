"""Splitting at the matches of a pattern."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from csm.dtypes import Array
from csm.errors import Error
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.text._batches import Tokens
from csm.ops.text._matcher import Matcher
from csm.ops.text.patterns import compile_pattern, compile_with_program

_NOWHERE = rb"\b\B"
_LOOKS_AROUND = re.compile(rb"(?<!\[)\^|\\\[\^|\$|\\[bBAz]")


def _compile(pattern: bytes) -> Matcher:
    matcher = compile_pattern(pattern)
    return matcher if matcher.classes else compile_with_program(pattern)


def _ungrouped(pattern: bytes) -> Matcher | None:
    """The pattern within a sole group that holds it all. Groups need RE2's slower engines."""
    if pattern.startswith(b"(") and pattern.endswith(b")") and not pattern.startswith(b"(?"):
        with suppress(Error):  # if the two brackets are not a pair
            inner = _compile(pattern[1:-1])
            return None if inner.groups else inner
    return None


@lru_cache(maxsize=128)
def _splitter(pattern: bytes, kept_pattern: bytes) -> Callable[[Array], Tokens]:
    whole = _ungrouped(pattern)
    delimiter = whole or _compile(pattern)
    if not (whole or delimiter.groups):  # TensorFlow then finds nothing
        delimiter = _compile(_NOWHERE)
    kept = _ungrouped(kept_pattern) or _compile(kept_pattern)
    keeps_none = not kept_pattern or (kept_pattern == b"()" and delimiter.classes)
    keeps_all = bool(whole) and kept_pattern == pattern and not _LOOKS_AROUND.search(pattern)
    return lambda strings: delimiter.split(strings, None if keeps_none else kept, keeps_all)


@op(
    "RegexSplitWithOffsets(input: string, delim_regex_pattern: string,"
    " keep_delim_regex_pattern: string)"
    " -> tokens: string, begin_offsets: int64, end_offsets: int64, row_splits: int64"
)
def regex_split(strings: Array, pattern: Array, kept_pattern: Array) -> tuple[Array, ...]:
    tokens = _splitter(
        scalar_of(pattern, "delim_regex_pattern"),
        scalar_of(kept_pattern, "keep_delim_regex_pattern"),
    )(strings)
    starts, ends, _, splits = tokens.columns()
    return tokens.spelled(), starts, ends, splits
