import gzip
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from csm import Code, Error
from csm.dtypes import DType
from csm.ops.file_gate import FileGate
from csm.ops.registry import find_op
from tests.ops.array_kernels import Context, kernel


def strings(items):
    return np.array(items, object)


def code_of(function, *arguments, **attrs):
    with pytest.raises(Error) as caught:
        function(*arguments, **attrs)
    return caught.value.code


def test_hash_buckets_match_tensorflows_documentation():
    words = strings([b"Hello", b"TensorFlow", b"2.x"])
    assert kernel("StringToHashBucket")(words, num_buckets=3).tolist() == [2, 0, 1]
    assert kernel("StringToHashBucketFast")(words, num_buckets=3).tolist() == [0, 2, 2]


def test_siphash_reference_vector():
    key = (0x0706050403020100, 0x0F0E0D0C0B0A0908)
    bucket = kernel("StringToHashBucketStrong")(
        strings(bytes(range(15))), num_buckets=2**62, key=key
    )
    assert bucket == 0xA129CA6149BE45E5 % 2**62


def test_ngrams_of_many_short_tokens_are_not_confused():
    rng = np.random.default_rng(0)
    tokens = [bytes(rng.integers(0, 3, rng.integers(4)).tolist()) for _ in range(20_000)]
    ngrams, _ = kernel("StringNGrams")(
        strings(tokens),
        np.array([0, len(tokens)]),
        context=Context(),
        separator="|",
        ngram_widths=(1, 2, 3),
        left_pad="",
        right_pad="",
        pad_width=0,
        preserve_short_sequences=False,
    )
    assert ngrams.tolist() == [
        b"|".join(tokens[i : i + n]) for n in (1, 2, 3) for i in range(len(tokens) - n + 1)
    ]


def test_an_empty_match_may_not_touch_the_one_before():
    replaced = kernel("StaticRegexReplace")(strings("baaé".encode()), pattern="a*", rewrite="-")
    assert replaced.item().decode() == "-b-é-"


def test_float32_is_rounded_once():
    just_above_a_tie = strings(b"1.00000005960464477539063")
    assert kernel("StringToNumber")(just_above_a_tie, out_type=DType.float32) > 1


def test_each_string_has_its_own_byte_order_mark():
    texts = strings(["\ufeffab".encode(order) for order in ("utf-16-le", "utf-16-be")])
    result = kernel("UnicodeTranscode")(texts, input_encoding="UTF-16", output_encoding="UTF-8")
    assert result.tolist() == [b"ab", b"ab"]


def test_decompression_asks_for_its_memory():
    class Small(Context):
        def reserve(self, shape, dtype):
            if shape[0] > 2_000_000:
                raise Error(Code.RESOURCE_EXHAUSTED, "too large")

    packed = strings(gzip.compress(bytes(9_000_000)))
    code = code_of(kernel("DecodeCompressed"), packed, context=Small(), compression_type="GZIP")
    assert code == Code.RESOURCE_EXHAUSTED


def test_file_ops_stay_inside_the_allowed_folder(tmp_path):
    (inside := tmp_path / "inside/folder").mkdir(parents=True)
    (tmp_path / "outside.txt").write_text("text")
    (inside / "link").symlink_to(tmp_path)
    context = Context()
    context.files = FileGate([inside.parent], [inside.parent])
    for name in ("../../outside.txt", "link/outside.txt"):
        path = strings(bytes(inside / name))
        assert code_of(kernel("ReadFile"), path, context=context) == Code.PERMISSION_DENIED
        assert code_of(kernel("WriteFile"), path, path, context=context) == Code.PERMISSION_DENIED
    for name in ("../../*", "link/*", "../*/../../*"):
        with pytest.raises(Error, match="PERMISSION_DENIED") as caught:
            kernel("MatchingFiles")(strings(bytes(inside / name)), context=context)
        assert "outside.txt" not in str(caught.value)


@pytest.mark.parametrize("dtype", [DType.float32, DType.float64])
def test_numbers_are_read_to_the_nearest(dtype):
    rng, wide = np.random.default_rng(0), dtype.numpy.type
    below = (rng.standard_normal(3000) * 10.0 ** rng.integers(-25, 25, 3000)).astype(wide)
    above = np.nextafter(below, wide(np.inf))
    ties = [(Decimal(float(x)) + Decimal(float(y))) / 2 for x, y in zip(below, above, strict=True)]
    texts = [f"{tie:.{rng.integers(22)}{'ef'[n % 2]}}" for n, tie in enumerate(ties)]
    texts += ["16777217", "9007199254740993", "-0", "1.", ".5", "0e22", "00000000000000000000001"]
    got = kernel("StringToNumber")(strings([x.encode() for x in texts]), out_type=dtype)
    for text, number in zip(texts, got, strict=True):
        others = np.nextafter(number, wide([-np.inf, np.inf]))
        error, *errors = [abs(Fraction(text) - Fraction(float(x))) for x in (number, *others)]
        is_even = number.view(f"i{number.itemsize}") % 2 == 0
        assert error < min(errors) or (error == min(errors) and is_even), text
        assert np.signbit(number) == text.startswith("-")


@pytest.mark.parametrize(
    "text", [b"", b"-", b".", b"e1", b"1e", b"1e+", b"1.2.3", b"1e1.0", b"--1"]
)
def test_what_only_starts_like_a_number_is_refused(text):
    read = kernel("StringToNumber")
    assert code_of(read, strings([text]), out_type=DType.float32) is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("precision", [-1, 0, 2, 12, 19, 25])
def test_numbers_are_printed_as_c_prints_them(precision):
    rng, spell = np.random.default_rng(0), partial(kernel("AsString"), context=Context())
    values = rng.standard_normal(2000) * 10.0 ** rng.integers(-12, 22, 2000)
    values = np.concatenate(
        [values, np.arange(-999, 999) / 8, np.arange(999) / 200, [-0.0, np.inf]]
    )
    template = b"%f" if precision < 0 else b"%%.%df" % precision
    got = spell(values, T=DType.float64, precision=precision)
    assert got.tolist() == [template % x for x in values]
    integers = np.int64([0, -1, 10, 2**63 - 1, -(2**63)])
    assert spell(integers, T=DType.int64).tolist() == [b"%d" % x for x in integers]


def test_crosses_go_through_each_rows_product_in_order():
    indices, shape = np.int64([[0, 0], [0, 1], [2, 0]]), np.int64([3, 2])
    values, dense = strings([b"a", b"b", b"c"]), np.int64([[1, 2], [3, 4], [5, -6]])
    attrs = {"num_buckets": 1000, "hash_key": 7, "out_type": DType.int64}
    cross = partial(kernel("SparseCross"), [indices], [values], [shape], [dense], context=Context())
    places, spelled, _ = cross(**attrs | {"out_type": DType.string})
    assert spelled.tolist() == [b"a_X_1", b"a_X_2", b"b_X_1", b"b_X_2", b"c_X_5", b"c_X_-6"]
    assert places.tolist() == [[0, 0], [0, 1], [0, 2], [0, 3], [2, 0], [2, 1]]
    shortcut = find_op("SparseCross").shortcut(attrs | {"N": 1})
    got = shortcut(Context(), indices, values, shape, dense)
    assert [x.tolist() for x in got] == [x.tolist() for x in cross(**attrs)]
