"""Ops that undo or apply base64 and compression."""

import zlib
from binascii import a2b_base64, b2a_base64
from functools import partial

import numpy as np

from csm.dtypes import Array
from csm.errors import data_loss, invalid
from csm.ops.context import Context
from csm.ops.facts import unchanged
from csm.ops.operands import check_choice
from csm.ops.registry import op
from csm.ops.text._strings import map_strings

_TO_WEB_SAFE = bytes.maketrans(b"+/", b"-_")
_FROM_WEB_SAFE = bytes.maketrans(b"-_", b"+/")
_WEB_SAFE_DIGITS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
_PIECE_SIZE = 1 << 11  # which inflates to 2 MiB at most


@op("EncodeBase64(input: string) -> output: string", shape=unchanged)
def encode_base64(strings: Array, *, pad: bool = False) -> Array:
    unwanted = b"\n" if pad else b"\n="
    return map_strings(lambda data: b2a_base64(data).translate(_TO_WEB_SAFE, unwanted), strings)


@op("DecodeBase64(input: string) -> output: string", shape=unchanged)
def decode_base64(strings: Array) -> Array:
    return map_strings(_decode_base64, strings)


def _decode_base64(text: bytes) -> bytes:
    digits = text if len(text) % 4 else text.removesuffix(b"=").removesuffix(b"=")
    if len(digits) % 4 == 1 or digits.translate(None, _WEB_SAFE_DIGITS):
        raise invalid(f"{text[:60]!r} is not web-safe base64, which has - and _ for + and /")
    return a2b_base64(digits.translate(_FROM_WEB_SAFE) + b"==")


@op("DecodeCompressed(bytes: string) -> output: string", shape=unchanged)
def decode_compressed(strings: Array, *, context: Context, compression_type: str = "") -> Array:
    check_choice(compression_type, ("", *_WINDOW_BITS), "compression_type")
    if not compression_type:
        return strings
    return map_strings(partial(inflate, compression_type, context), strings)


def inflate(kind: str, context: Context, data: bytes | memoryview) -> bytes:
    """As in TensorFlow, a stream that is cut short gives what it holds."""
    stream, output = zlib.decompressobj(_WINDOW_BITS[kind]), bytearray()
    for start in range(0, len(data), _PIECE_SIZE):
        piece = data[start : start + _PIECE_SIZE]
        while piece:
            if stream.eof and kind != "GZIP":
                return bytes(output)
            if stream.eof:  # another member follows
                stream = zlib.decompressobj(_WINDOW_BITS[kind])
            try:
                output += stream.decompress(piece)
            except zlib.error as cause:
                raise data_loss(f"the {kind} data is damaged: {cause}") from None
            piece = stream.unused_data
        context.poll()
        context.reserve((len(output),), np.dtype(np.uint8))
    return bytes(output)
