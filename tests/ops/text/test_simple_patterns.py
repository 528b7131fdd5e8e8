"""A translated pattern gives RE2's answers."""

import random

import numpy as np
import pytest

from csm import Error
from csm.ops.text._matcher import Matcher
from csm.ops.text.patterns import compile_with_program

ATOMS = [*"aabbk1. é]-", r"\w", r"\W", r"\s", r"\.", "[ab]", "[^a]", "[]a]", r"[\]a-c]", r"\x61"]
ATOMS += ["[[:alpha:]]", "[[:^digit:]]", r"\pL", "[é1]", "^", "$", r"\b", r"\B", r"\z", "{", r"\C"]
REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{1,}", "{1,3}?", "{0}", "{01}"]
PIECES = [*[x.encode() for x in "aaabbbAk1 .\n]-é\u212a"], b"\xff"]


def pattern(rng, depth=0):
    def item():
        is_group = depth < 2 and rng.random() < 0.25
        text = rng.choice(["(%s)", "(%s)", "(?:%s)"]) % pattern(rng, depth + 1) if is_group else ""
        return (text or rng.choice(ATOMS)) + rng.choice(REPEATS) * (rng.random() < 0.35)

    branches = range(rng.choice([1, 1, 1, 2, 3]))
    return "|".join("".join(item() for _ in range(rng.randrange(4))) for _ in branches)


def agrees(source, texts):
    ours, theirs = compile_with_program(source), Matcher(source)
    rewrite = [b"<", *[part for n in range(min(ours.groups, 9) + 1) for part in (n, b"|")]]
    assert ours.matches_whole(texts).tolist() == theirs.matches_whole(texts).tolist(), source
    got, want = (matcher.replace(texts, rewrite, True).tolist() for matcher in (ours, theirs))
    assert got == want, source
    return ours.program is not None


def test_random_patterns(count=600):
    rng, translated = random.Random(0), 0
    for _ in range(count):
        source = (rng.choice(["", "", "", "(?i)", "(?s)", "(?m)"]) + pattern(rng)).encode()
        texts = [b"".join(rng.choices(PIECES[: 6 + n], k=rng.randrange(8))) for n in range(20)]
        try:
            Matcher(source)
        except Error:
            continue
        translated += agrees(source, np.array(texts, object))
    assert translated > count / 3


@pytest.mark.parametrize("source", [b"(a+)+b", b"(?:a|aa)*c", b"a*a*a*a*b", b"(ab?)*"])
def test_re2_takes_over_where_backtracking_would_take_long(source):
    assert agrees(source, np.array([b"a" * 100_000, b"a" * 60 + b"b"], object))
