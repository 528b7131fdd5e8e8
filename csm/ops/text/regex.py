"""Matching and replacing with RE2, whose dialect is TensorFlow's."""

import re
from functools import lru_cache

from csm.dtypes import Array
from csm.ops.facts import unchanged
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.text.patterns import compile_with_program
from csm.proto.attrs import attr_bytes


@op("RegexFullMatch(input: string, pattern: string) -> output: bool", shape=unchanged)
def regex_full_match(strings: Array, pattern: Array) -> Array:
    return compile_with_program(scalar_of(pattern, "pattern")).matches_whole(strings)


@op("StaticRegexFullMatch(input: string) -> output: bool", shape=unchanged)
def static_regex_full_match(strings: Array, *, pattern: str) -> Array:
    return compile_with_program(attr_bytes(pattern)).matches_whole(strings)


@op(
    "RegexReplace(input: string, pattern: string, rewrite: string) -> output: string",
    shape=unchanged,
)
def regex_replace(
    strings: Array, pattern: Array, rewrite: Array, *, replace_global: bool = True
) -> Array:
    return _replace(
        strings, scalar_of(pattern, "pattern"), scalar_of(rewrite, "rewrite"), replace_global
    )


@op("StaticRegexReplace(input: string) -> output: string", shape=unchanged)
def static_regex_replace(
    strings: Array, *, pattern: str, rewrite: str, replace_global: bool = True
) -> Array:
    return _replace(strings, attr_bytes(pattern), attr_bytes(rewrite), replace_global)


def _replace(strings: Array, pattern: bytes, rewrite: bytes, everywhere: bool) -> Array:
    matcher = compile_with_program(pattern)
    parts, last_group, is_sound = _parse_rewrite(rewrite)
    if last_group > matcher.groups or not (is_sound or everywhere):
        return strings  # RE2 gives up, and TensorFlow does not report it
    if everywhere and matcher.classes:
        return matcher.replace_classes(strings, parts)
    return matcher.replace(strings, parts, everywhere)


@lru_cache(maxsize=128)
def _parse_rewrite(rewrite: bytes) -> tuple[list[bytes | int], int, bool]:
    """The parts before any bad escape, the highest group named, and whether all are good."""
    tokens = re.findall(rb"(?s)\\.?|[^\\]+", rewrite)
    groups = {b"\\%d" % number: number for number in range(10)}
    last_group = max((groups.get(token, 0) for token in tokens), default=0)
    parts: list[bytes | int] = []
    for token in tokens:
        if token in groups:
            parts.append(groups[token])
        elif token == b"\\\\" or not token.startswith(b"\\"):
            parts.append(token.removeprefix(b"\\"))
        else:
            return parts, last_group, False
    return parts, last_group, True
