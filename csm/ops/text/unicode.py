"""Ops that convert between encoded strings and code points."""

import codecs
import re
from functools import lru_cache

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid, unimplemented
from csm.ops.facts import Fact, unchanged
from csm.ops.operands import check_choice, require_rank
from csm.ops.registry import op
from csm.ops.text._decoder import cut, decode
from csm.ops.text.rows import row_splits_for
from csm.process.forking import delaying_fork
from csm.proto.attrs import Attrs

_REPLACEMENT = 0xFFFD
_LAST_CONTROL = 0x1F
# For each output encoding: the size of its units, and the codes at which one more is needed.
_GROWTH = {
    "UTF-8": (1, (0, 0x80, 0x800, 0x10000)),
    "UTF-16-BE": (2, (0, 0x10000)),
    "UTF-32-BE": (4, (0,)),
}
# Looking one up imports it, which is not to happen in the course of a call.
_CODECS = {name: codecs.lookup(name) for name in (*_GROWTH, "UTF-32-LE")}


@lru_cache(maxsize=32)
def _input_form(encoding: str) -> tuple[int, str, Array | None]:
    """The arguments with which `decode` reads an encoding."""
    if utf := re.fullmatch(r"utf(8|16|32)(be|le|)", re.sub(r"[-_ ]", "", encoding.lower())):
        return int(utf[1]) // 8, utf[2], None
    try:
        with delaying_fork():
            name = codecs.lookup(encoding).name
    except LookupError:
        raise invalid(f"the encoding {encoding!r} is unknown") from None
    if not re.fullmatch(r"ascii|iso8859-([1-9]|1[0345])|cp125[0124678]|koi8-[ru]", name):
        raise unimplemented(f"the input encoding {encoding!r} is not supported")
    table = np.array([ord(character) for character in bytes(range(256)).decode(name, "replace")])
    if name.startswith("cp"):  # ICU fills these gaps with the control characters
        gaps = 0x80 + np.flatnonzero(table[0x80:0xA0] == _REPLACEMENT)
        table[gaps] = gaps
    return 1, "", np.where(table == _REPLACEMENT, -1, table)


def check_encoding(attrs: Attrs) -> None:
    _input_form(attrs["input_encoding"])


def _is_unencodable(codes: Array) -> Array:
    result: Array = (codes < 0) | (codes > 0x10FFFF) | ((codes >= 0xD800) & (codes < 0xE000))
    return result


def _check_policy(errors: str, replacement: int) -> None:
    check_choice(errors, ("strict", "replace", "ignore"), "errors")
    if not 0 <= replacement <= 0x10FFFF:
        raise invalid(f"replacement_char {replacement} is not a code point")


def _splits_without(dropped: Array, splits: Array) -> Array:
    return splits - np.flatnonzero(dropped).searchsorted(splits)


def decode_strings(
    strings: Array, encoding: str, errors: str, replacement: int, replace_controls: bool
) -> tuple[Array, Array, Array]:
    _check_policy(errors, replacement)
    codes, offsets, splits = decode(strings, *_input_form(encoding))
    unwanted = codes <= (_LAST_CONTROL if replace_controls else -1)
    if not unwanted.any():
        return codes, offsets, splits
    if errors == "strict" and codes.min() < 0:
        index = splits.searchsorted(codes.argmin(), "right") - 1
        raise invalid(f"string {index} is not valid {encoding} at byte {offsets[codes.argmin()]}")
    if errors == "ignore":
        return codes[~unwanted], offsets[~unwanted], _splits_without(unwanted, splits)
    codes[unwanted] = replacement
    return codes, offsets, splits


def _encode(codes: Array, splits: Array, encoding: str) -> Array:
    check_choice(encoding, tuple(_GROWTH), "output_encoding")
    unit_size, thresholds = _GROWTH[encoding]
    codes = np.where(_is_unencodable(codes), _REPLACEMENT, codes)
    ends = np.zeros(len(codes) + 1, np.int64)
    np.array(thresholds).searchsorted(codes, "right").cumsum(out=ends[1:])
    text = _CODECS["UTF-32-LE"].decode(codes.astype("<u4").tobytes())[0]
    return cut(_CODECS[encoding].encode(text)[0], ends[splits] * unit_size)


@op(
    "UnicodeDecodeWithOffsets(input: string)"
    " -> row_splits: Tsplits=int64, char_values: int32, char_to_byte_starts: int64",
    check=check_encoding,
)
def unicode_decode_with_offsets(
    strings: Array,
    *,
    Tsplits: DType,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> tuple[Array, Array, Array]:
    codes, offsets, splits = decode_strings(
        strings, input_encoding, errors, replacement_char, replace_control_characters
    )
    return splits.astype(Tsplits.numpy, copy=False), codes, offsets


@op(
    "UnicodeDecode(input: string) -> row_splits: Tsplits=int64, char_values: int32",
    check=check_encoding,
)
def unicode_decode(
    strings: Array,
    *,
    Tsplits: DType,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> tuple[Array, Array]:
    codes, _, splits = decode_strings(
        strings, input_encoding, errors, replacement_char, replace_control_characters
    )
    return splits.astype(Tsplits.numpy, copy=False), codes


def _one_per_row(codes: Fact, splits: Fact) -> Shape:
    return (splits.shape[0] - 1 if splits.shape and splits.shape[0] else None,)


@op(
    "UnicodeEncode(input_values: int32, input_splits: Tsplits=int64) -> output: string",
    shape=_one_per_row,
)
def unicode_encode(
    codes: Array,
    input_splits: Array,
    *,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
) -> Array:
    _check_policy(errors, replacement_char)
    require_rank(codes, "input_values", 1)
    splits, unwanted = row_splits_for(codes, input_splits), _is_unencodable(codes)
    if errors == "strict" and unwanted.any():
        raise invalid(f"{codes[unwanted][0]} is a surrogate or lies outside Unicode")
    if errors == "ignore":
        return _encode(codes[~unwanted], _splits_without(unwanted, splits), output_encoding)
    return _encode(np.where(unwanted, replacement_char, codes), splits, output_encoding)


@op("UnicodeTranscode(input: string) -> output: string", shape=unchanged, check=check_encoding)
def unicode_transcode(
    strings: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Array:
    if errors == "strict" and replace_control_characters:
        codes = decode(strings, *_input_form(input_encoding))[0]
        if (codes <= _LAST_CONTROL).any():
            raise invalid(f"a string holds a control character, or is not valid {input_encoding}")
    codes, _, splits = decode_strings(
        strings, input_encoding, errors, replacement_char, replace_control_characters
    )
    return _encode(codes, splits, output_encoding).reshape(strings.shape)
