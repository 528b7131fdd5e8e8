import gzip
import itertools
import zlib

import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from tests.oracle.samples import COMPLEXES, FLOATS, INDICES, SIGNED, UNSIGNED, random_shape, sample

TEXT_PIECES = [text.encode() for text in "aab, \t\nZé€😀ΣİßX"]
PIECES = [*TEXT_PIECES, b"\xff", b"\x80", b"\xe2\x82", b"\0"]


def words(rng, shape, pieces=PIECES, longest=8):
    picks = (rng.integers(len(pieces), size=rng.integers(longest)) for _ in np.ndindex(shape))
    return strings([b"".join(pieces[i] for i in pick) for pick in picks]).reshape(shape)


def strings(items):
    return np.array(items, object)


def test_length_strip_and_case(ops, rng):
    for shape in [(), (0, 2), (60, 3)]:
        x = words(rng, shape)
        ops.StringStrip(input=x)
        for unit in ("BYTE", "UTF8_CHAR"):
            ops.StringLength(input=x, unit=unit)
        for encoding in ("", "utf-8", "latin1"):
            ops.StringLower(input=x, encoding=encoding)
            ops.StringUpper(input=x, encoding=encoding)
    ops.StringStrip(input=strings([bytes([code, 65, code]) for code in range(256)]))


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substr(ops, rng, unit):
    for _ in range(300):
        position, size = rng.integers(-5, 6, 2).astype(rng.choice(INDICES))
        ops.Substr(input=words(rng, (1,), TEXT_PIECES), pos=position, len=size, unit=unit)
    x = words(rng, (2, 3)) + b"abc"
    for shape in [(), (3,), (2, 3), (2, 1), (2,)]:
        positions, sizes = rng.integers(-3, 3, (2, *shape))
        ops.Substr(input=x, pos=positions, len=sizes, unit=unit)
        ops.Substr(input=b"abcdef", pos=positions, len=sizes, unit=unit)
    ops.Substr(input=x, pos=[0], len=1, unit=unit)


def test_joins(ops, rng):
    for _ in range(60):
        shape = random_shape(rng)
        x, separator = words(rng, shape), str(rng.choice(["", "-", ", "]))
        ops.StringJoin(inputs=[x, words(rng, ()), words(rng, shape)], separator=separator)
        axes = rng.permutation(len(shape))[: rng.integers(4)] - len(shape) * rng.integers(2)
        ops.ReduceJoin(
            inputs=x,
            reduction_indices=axes.astype(np.int32),
            keep_dims=bool(rng.integers(2)),
            separator=separator,
        )
    ops.StringJoin(inputs=[words(rng, (2,)), words(rng, (1,))])
    for axes in (0, [0, 0], [2]):
        ops.ReduceJoin(inputs=words(rng, (2, 2)), reduction_indices=axes)


def test_unsorted_segment_join(ops, rng):
    for _ in range(40):
        shape = random_shape(rng, rng.integers(1, 4), smallest=1)
        ids = rng.integers(0, 4, shape[: rng.integers(1, 3)])
        count = int(rng.integers(3, 6))
        ops.UnsortedSegmentJoin(
            inputs=words(rng, shape), segment_ids=ids, num_segments=count, separator="+"
        )
    for ids in ([-1, 0], [0], 0):
        ops.UnsortedSegmentJoin(inputs=words(rng, (2,)), segment_ids=ids, num_segments=2)


def test_splitting(ops, rng):
    for x in (words(rng, (80,)), words(rng, (80,), [b"a", b" ", b","]), words(rng, (0,)), b"a"):
        for separator in (b"", b" ", b", ", b"aa", "é".encode()):
            for skip_empty in (False, True):
                ops.StringSplit(input=x, delimiter=separator, skip_empty=skip_empty)
            for maxsplit in (-2, -1, 0, 1, 2):
                ops.StringSplitV2(input=x, sep=separator, maxsplit=maxsplit)


def test_ngrams(ops, rng):
    def ngrams(tokens, splits, widths):
        ops.StringNGrams(
            data=tokens,
            data_splits=splits,
            separator=str(rng.choice(["", " ", "--"])),
            ngram_widths=widths,
            left_pad="<",
            right_pad=">>",
            pad_width=int(rng.integers(-1, 4)),
            preserve_short_sequences=bool(rng.integers(2)),
        )

    for _ in range(200):
        splits = np.cumsum([0, *rng.integers(0, 5, rng.integers(4))]).astype(rng.choice(INDICES))
        ngrams(words(rng, (splits[-1],)), splits, rng.integers(1, 9, rng.integers(1, 3)).tolist())
    for splits, widths in [([1, 3], [1]), ([0, 2], [1]), ([0, 4, 3], [1]), ([0, 3], [0])]:
        ngrams(words(rng, (3,)), np.array(splits), widths)


PATTERNS = [
    *(
        r"[^a-z ]+",
        r"\W",
        r"\S+",
        r"[a+]",
        r"[ab]+",
        r"[^]a]",
        r"[^]",
        r"[a\]",
        r"[a]\+",
        r"[\d,]+?",
    ),
    *(r"[!-/,\]\[]", r"[^a]", r"[a-z\s]", r"[[:upper:]]", r"[\W]", r"[a][b]", r"[é]", r"[]a]"),
    *("", "a*", "a|", r"\b", "^", "$", "(a)(b)?", r"\p{Greek}", "(?i)z", ".", ".*", r"\s+", "("),
]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_regex(ops, rng, pattern):
    x = words(rng, (30, 2), longest=5)
    ops.RegexFullMatch(input=x, pattern=pattern)
    ops.StaticRegexFullMatch(input=x, pattern=pattern)
    rewrites = ["", "<>", r"\0\0", r"[\2\1]", r"\\n", r"a\qb", "a\\"]
    for rewrite, everywhere in itertools.product(rewrites, (True, False)):
        for replace in (ops.RegexReplace, ops.StaticRegexReplace):
            replace(input=x, pattern=pattern, rewrite=rewrite, replace_global=everywhere)


def test_string_to_number(ops, rng):
    texts = [
        *(
            "0x10",
            "-0x1p3",
            "1e",
            "1e400",
            "1e-400",
            "-Infinity",
            "nan",
            "+1",
            "+-1",
            "- 1",
            " 1\n",
        ),
        *("1.", ".5", ".", "1f", "1\0", "1_0", "0" * 40 + "1", "-0", "", " ", "-", "1,5", "1 2"),
        *(
            str(sign * 2**bits - step)
            for sign in (1, -1)
            for bits in (31, 32, 63, 64)
            for step in (0, 1)
        ),
    ]
    for dtype in (tf.float32, tf.float64, tf.int32, tf.int64, tf.uint32, tf.uint64):
        for text in texts:
            ops.StringToNumber(string_tensor=text, out_type=dtype)
    digits = strings([b"%.17g" % x for x in rng.normal(size=200)] + [b"1.00000005960464477539063"])
    ops.StringToNumber(string_tensor=digits, compare=np.testing.assert_array_equal)


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEXES, *SIGNED, *UNSIGNED, bool, object])
def test_as_string(ops, rng, dtype):
    x = words(rng, (4,), PIECES[:-1]) if dtype is object else sample(rng, (2, 4), dtype)
    if dtype in FLOATS:
        x[0] = [np.nan, -np.inf, -0.0, 60000]
    for fill, width in itertools.product(["", " ", "+", "-", "0", "#", "x"], [-1, 0, 12]):
        ops.AsString(input=x, fill=fill, width=width)
    for precision, scientific, shortest in itertools.product([-1, 0, 3], *[[False, True]] * 2):
        ops.AsString(input=x, precision=precision, scientific=scientific, shortest=shortest)
    ops.AsString(input=x.ravel()[:1].reshape(()))
    ops.AsString(input=np.array([-1.7e308, 5e-300]))


def test_base64(ops, rng):
    for pad in (False, True):
        ops.DecodeBase64(input=ops.EncodeBase64(input=sample(rng, (40, 2), object), pad=pad))
    for text in ["YQ=", "YQ===", "Y", "YR", "Y Q", "+/+/", "YQ==YQ==", "====", "YQ\n", "YW=j"]:
        ops.DecodeBase64(input=text)


def test_decode_compressed(ops, rng):
    data = rng.bytes(300) + bytes(3_000_000)
    for kind, compress in [("ZLIB", zlib.compress), ("GZIP", gzip.compress), ("", bytes)]:
        small = compress(data[:300])
        for packed in (compress(data), compress(b""), b"", small[:100], b"garbage!" * 4):
            ops.DecodeCompressed(bytes=strings([packed]), compression_type=kind)
    ops.DecodeCompressed(bytes=gzip.compress(b"a") + gzip.compress(b"b"), compression_type="GZIP")
    ops.DecodeCompressed(bytes=b"", compression_type="LZ4")


def test_files(ops, tmp_path):
    for name in ("a/x.txt", "a/y.txt", "b/x.txt", "b/.z"):
        ops.WriteFile(filename=str(tmp_path / name), contents=name.encode() + b"\0\r\n")
    for name in ("a/x.txt", "a", "missing"):
        ops.ReadFile(filename=str(tmp_path / name))
    assert ops.ReadFile(filename=[str(tmp_path / "a/x.txt")]) == Code.INVALID_ARGUMENT
    for pattern in ("*", "*/x.*", "b/*", "a/[^x].txt", "?/?.txt", "a/x.txt", "c/*", "c"):
        ops.MatchingFiles(pattern=str(tmp_path / pattern))
    ops.MatchingFiles(pattern=[str(tmp_path / "b/*"), str(tmp_path / "*/x*")])
