import numpy as np
import pytest
import tensorflow_text as text
from tensorflow_text.python.ops import bert_tokenizer

from csm import Code
from tests.oracle.companions.text.samples import (
    SPACES,
    all_characters,
    splits,
    strings,
    text_op,
    texts,
)

PATTERNS = [
    (
        f"({bert_tokenizer._DELIM_REGEX_PATTERN})",
        f"({bert_tokenizer._KEEP_DELIM_NO_WHITESPACE_PATTERN})",
    ),
    (r"(\s)", ""),
    (r"(\s+)", "()"),
    (r"(\s+|[^a-z]+|a)", r"( +|\PL|\pN+)"),
    (r"(a|[a-z]+|.)", r"([[:alpha:]]+|é)"),
    (r"(\pL+|\d|好)", r"(..|the)"),
    (r"('s|'t|\[UNK\]| ?\pL+)", r"(\pL+)"),
    (r"(^.|\bt)", r"(.)"),
    (r"a(n?)", "()"),
    (r"\s", r"\s"),
    (r"( ?[^\s\pL]+|'s)",) * 2,
    (r"(a\B|\B#)",) * 2,
    (r"(a)(?:n)", r"((a)|b)"),
    (r"((?i)t(he)?)", r"(?:t)"),
    (r"(a)|(b)x{1000}", "a"),
    (r"(a", ""),
    (r"(a)", "("),
]


@pytest.mark.parametrize(("pattern", "kept"), PATTERNS, ids=range(len(PATTERNS)))
def test_regex_split(ops, rng, pattern, kept):
    ops.RegexSplitWithOffsets(
        input=texts(rng).reshape(2, -1),
        delim_regex_pattern=np.array(pattern.encode(), object),
        keep_delim_regex_pattern=np.array(kept.encode(), object),
    )


@pytest.mark.parametrize("pattern", [r"\p{Mn}", r"\p{Cc}|\p{Cf}", r"([^a]+|a)", r"\s+|\x{4e16}|."])
def test_replacing_classes(ops, rng, pattern):
    for rewrite in ("", " ", r" \0 ", r"\1\\\1", r"x\y"):
        ops.StaticRegexReplace(input=texts(rng), pattern=pattern, rewrite=rewrite)


def test_whitespace(ops, rng):
    config = np.array(text.WhitespaceTokenizer()._config, object)
    for given in (texts(rng), strings([])):
        text_op(ops, "WhitespaceTokenizeWithOffsetsV2")(input_values=given, input_config=config)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_code_points(ops, rng, dtype):
    row_splits, codes = ops.UnicodeDecode(input=texts(rng), input_encoding="UTF-8")
    codes[rng.integers(len(codes), size=20)] = rng.choice([-1, 0x110000], 20)
    everything = np.array([*map(ord, all_characters())], np.int32)
    for values, rows in [(codes, row_splits), (everything, [0, len(everything)])]:
        given = {"input_values": values, "input_splits": np.array(rows, dtype)}
        ops.WhitespaceTokenizeWithOffsets(**given)
        for keeps in (False, True):
            ops.UnicodeScriptTokenizeWithOffsets(**given, keep_whitespace=keeps)


def test_bytes(ops, rng):
    given = texts(rng)
    text_op(ops, "ByteSplitWithOffsets")(input_values=given)
    counts = rng.integers(4, size=len(given))
    sizes = np.repeat([len(x) for x in given], counts)
    starts, ends = np.sort(rng.integers(sizes + 1, size=(2, len(sizes)), dtype=np.int32), axis=0)

    def split(starts, ends):
        return text_op(ops, "ByteSplitByOffsets")(
            input_values=given,
            input_start_offsets=starts,
            input_end_offsets=ends,
            input_row_splits=splits(counts),
        )

    split(starts, ends)
    for strays in [(ends, starts), (starts - 1, ends), (starts, ends + 1)]:
        assert split(*strays) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("forced", [False, True])
def test_split_and_merge(ops, rng, forced):
    # TensorFlow reads past the end of a string whose last character is cut short.
    given = strings([b"", *(x + b"ab" + rng.choice(SPACES).encode() for x in texts(rng))])
    lengths = [len(x) + 1 for x in given]
    labels = rng.integers(3, size=sum(lengths), dtype=np.int32)
    logits = rng.integers(3, size=(len(given), max(lengths), 2)).astype(np.float32)
    for enough in (True, False):
        rows = splits(lengths if enough else [1] * len(given), np.int32)
        ops.SplitMergeTokenizeWithOffsets(
            input_values=given,
            labels=labels[: rows[-1]],
            row_splits=rows,
            force_split_at_break_character=forced,
        )
        ops.TokenizerFromLogits(
            strings=given,
            logits=logits if enough else logits[:, :2],
            force_split_at_break_character=np.array(forced),
        )
