"""Seeded random text, with what tokenizers find hard in it."""

import numpy as np

ILL_FORMED = [
    *(b"\x80", b"\xff", b"\xc3", b"\xc0\xaf", b"\xe2\x82", b"\xe0\x80\x80", b"\xed\xa0\x80"),
    *(b"\xf0\x9f\x98", b"\xf4\x90\x80\x80"),
]
SPACES = [*" " * 12, *"\t\n\r\x0b\x85\xa0\u2003\u2028\u3000"]
WORDS = [
    *"the The a an un ##able able play ing s ed it's I'm don't new york city".split(),  # noqa: SIM905
    *("café", "CAFÉ", "naïve", "Straße", "İstanbul", "ΟΔΟΣ", "привет", "你好", "世界", "😀"),
    *("こんにちは", "한국어", "##", *"#.,!?-()", "12", "3.5", "[UNK]"),
]
ODD = "\0\x01\x7f\xad\u200b\u200d\ufeff\u0301\u0323\u0345\ufb01\u212b\u1100\u1161\u11a8—“”。、$+<"


def strings(items):
    return np.array([x.encode() if isinstance(x, str) else x for x in items], object)


def any_character(rng):
    code = rng.integers(rng.choice([0x80, 0x600, 0x3400, 0x20000, 0x110000]))
    return chr(code).encode("utf-8", "surrogatepass")


def mixed(rng, choices, count=150, longest=12):
    """Strings that are each some of the choices, joined."""
    choices = strings(choices)
    return strings(b"".join(rng.choice(choices, rng.integers(longest))) for _ in range(count))


def texts(rng, count=150, longest=24):
    others = [any_character(rng) for _ in range(25)]
    return mixed(rng, [*WORDS * 2, *SPACES * 3, *ODD, *ILL_FORMED, *others], count, longest)


def all_characters():
    """Of the planes in which anything but ideographs is assigned."""
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0x2F800, 0x30000)]
    return [chr(code) for code in [*codes, *range(0xE0000, 0xE1100)]]


def splits(lengths, dtype=np.int64):
    return np.append(0, np.cumsum(lengths)).astype(dtype)


def text_op(ops, name):
    return getattr(ops, f"TFText>{name}")
