"""JSON for many rows at once, as `to_json` spells it. It is quicker with `csm[tables]`."""

import json
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from json.encoder import encode_basestring_ascii
from typing import Any

import numpy as np

from csm.cli.output import to_json
from csm.dtypes import Array

_encode = json.JSONEncoder(separators=(",", ":")).encode


@cache
def _orjson() -> Any:
    return find_spec("orjson") and import_module("orjson")


def is_plain(array: Array) -> bool:
    """Whether each element is spelled without a comma or a bracket."""
    return array.dtype.kind not in "Oc"


def item_json(value: object) -> bytes:
    return _encode(value if type(value) is str else to_json(value)).encode()


def items_json(array: Array) -> bytes:
    """Its rows, with commas between them."""
    if array.dtype.kind == "O":
        return b",".join(rows_json(array))
    is_usual = array.dtype.kind in "biu" or array.dtype in (np.float32, np.float64)
    if not (is_usual and array.size and (orjson := _orjson())):
        return item_json(array)[1:-1]
    text: bytes = orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY)
    if array.dtype.kind == "f" and (odd := array[~np.isfinite(array)]).size:
        names = np.where(np.isnan(odd), b'"NaN"', np.where(odd > 0, b'"Infinity"', b'"-Infinity"'))
        text = text.replace(b"null", b"%b") % tuple(names.tolist())
    return text[1:-1]


def rows_json(array: Array) -> list[bytes]:
    if array.dtype.kind == "O" and array.size:
        if (kinds := set(map(type, values := array.tolist()))) == {int}:
            return [b"%d" % value for value in values]
        with suppress(UnicodeDecodeError):
            if kinds in ({str}, {bytes}):
                texts = values if kinds == {str} else map(bytes.decode, values)
                return "\n".join(map(encode_basestring_ascii, texts)).encode().split(b"\n")
    if not (is_plain(array) and array.size):
        return list(map(item_json, array))
    opening, closing = b"[" * (array.ndim - 1), b"]" * (array.ndim - 1)
    between = b"%b,%b" % (closing, opening)
    return items_json(array).replace(between, between.replace(b",", b"\n")).split(b"\n")
