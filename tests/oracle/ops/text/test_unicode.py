import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.oracle.ops.text.test_strings import PIECES, strings, words

ERRORS = ("replace", "ignore", "strict")
OUTPUTS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
UTFS = ("UTF-8", "utf8", "UTF-16", "UTF-16-BE", "UTF-16LE", "UTF-32", "UTF-32BE", "UTF-32-LE")
ONE_BYTE = (
    *("US-ASCII", "latin1", "koi8-r", "koi8-u", "bogus"),
    *(f"ISO-8859-{part}" for part in (*range(1, 10), 10, 13, 14, 15)),
    *(f"windows-125{part}" for part in "0124678"),
)


@pytest.mark.parametrize("encoding", UTFS)
def test_decoding(ops, rng, encoding):
    clean = [text.encode(encoding) for text in ("aé€😀\x01", "b", "\ufffd\uffff", "\ufeffa")]
    damage = [*PIECES, *clean, b"\xd8\x00", b"\xdc\x00", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90"]
    batches = [strings([*clean, b""]), words(rng, (50, 2), damage), words(rng, (0,))]
    if encoding in ("UTF-16", "UTF-32"):  # TensorFlow heeds only the first mark in a batch
        batches = [*clean, "\ufeffa".encode(f"{encoding}-BE"), *words(rng, (12,), damage)]
    for x in batches:
        for errors, controls in itertools.product(ERRORS, (False, True)):
            options = {
                "input": x,
                "input_encoding": encoding,
                "errors": errors,
                "replacement_char": 63,
                "replace_control_characters": controls,
            }
            ops.UnicodeDecode(**options, Tsplits=tf.int32)
            ops.UnicodeDecodeWithOffsets(**options)
            ops.UnicodeTranscode(**options, output_encoding=str(rng.choice(OUTPUTS)))


@pytest.mark.parametrize("encoding", ONE_BYTE)
def test_one_byte_encodings(ops, encoding):
    ops.UnicodeDecodeWithOffsets(input=bytes(range(256)), input_encoding=encoding)


def test_encoding(ops):
    codes = [0, 0x7F, 0x80, 0x7FF, 0x800, 0xFEFF, 0xFFFF, 0x10000, 0x10FFFF, -1, 0xD800, 0x110000]
    for encoding, errors, count in itertools.product(OUTPUTS, ERRORS, (9, 12)):
        for replacement in (63, 0x1F600, -1):
            ops.UnicodeEncode(
                input_values=codes[:count],
                input_splits=[0, 0, 1, 2, 3, 4, 5, 7, 8, count],
                output_encoding=encoding,
                errors=errors,
                replacement_char=replacement,
            )
    for splits in ([1, 2], [0, 1], [0, 3, 2]):
        ops.UnicodeEncode(input_values=[97, 98], input_splits=splits, output_encoding="UTF-8")


def test_script_of_every_code_point(ops):
    ops.UnicodeScript(input=np.arange(-2, 0x110002, dtype=np.int32).reshape(-1, 2))
    ops.UnicodeScript(input=np.int32(97))
