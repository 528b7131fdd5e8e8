import numpy as np

from csm.ops.tokenizers import properties, sentences
from tests.oracle.companions.text.samples import (
    ILL_FORMED,
    all_characters,
    mixed,
    splits,
    strings,
    texts,
)

TOKENS = [
    *"..!?()()[]<>\"'`-…。」\uff1ba",
    "...",
    "''",
    "word",
    "U.S.",
    "A.",
    ":)",
    ":-)))",
    "D:",
    ">_<",
]


def of_tokens(ops, words, lengths, given):
    places = np.arange(len(words))
    return ops.SentenceFragments(
        row_lengths=np.array(lengths, np.int64),
        token_start=places,
        token_end=places + 1,
        token_word=words,
        token_properties=given,
        input_encoding="UTF-8",
    )


def test_tokens(ops, rng):
    lengths = rng.integers(14, size=1500)
    words = rng.choice(strings([*TOKENS * 3, *ILL_FORMED]), splits(lengths)[-1])
    of_tokens(ops, words, lengths, rng.choice([0] * 9 + [0x80, 0x100, 0x101], len(words)))
    of_tokens(ops, words[:0], [], np.int64([]))


def test_each_character_as_a_token(ops):
    """Letters are left out, for speed."""
    marks = [x for x in all_characters() if not x.isalpha() and not "\ue000" <= x < "\uf900"]
    marks = [x for x in marks if x.isprintable() or ord(x) in properties.PUNCTUATION or x == "\xad"]
    words = strings(word for x in marks for word in (x, "a", ".", x, ")"))
    given = np.zeros(len(words), np.int64)
    of_tokens(ops, words, [5] * len(marks), given)


def test_text(ops, rng):
    ops.SentenceFragmentsV2(doc=texts(rng))
    ops.SentenceFragmentsV2(doc=mixed(rng, [*TOKENS, *" " * 5, "\u3000", b"\xe2\x80"], 1500))
    ops.SentenceFragmentsV2(doc=strings([]))


def test_emoticons(ops, rng):
    known = sentences._EMOTICONS.split()
    ops.SentenceFragmentsV2(doc=strings(f"a {x}{rest} b" for x in known for rest in ("", *";)(|")))
    ops.SentenceFragmentsV2(doc=mixed(rng, sorted({*"".join(known), *":;=-" * 2}), 3000, 9))
