"""From tensors to a response's JSON, in which floats may be NaN or Infinity."""

import base64
from itertools import chain
from typing import Any

import numpy as np
import orjson

from csm.dtypes import Array, DType, format_shape
from csm.errors import invalid
from csm.serving.workers import Tensors

_NUMPY = orjson.OPT_SERIALIZE_NUMPY
_NOT_FINITE = {"nan": b"NaN", "inf": b"Infinity", "-inf": b"-Infinity"}


def write_columns(outputs: Tensors) -> bytes:
    columns = {name: _whole(name, array) for name, array in outputs.items()}
    return orjson.dumps({"outputs": columns.popitem()[1] if len(columns) == 1 else columns})


def write_rows(outputs: Tensors) -> bytes:
    rows = None
    for name, array in outputs.items():
        if not array.ndim or rows not in (None, len(array)):
            problem = "an inconsistent batch size" if array.ndim else "no rows"
            shape = format_shape(array.shape)
            raise invalid(f"output {name!r}, of shape {shape}, has {problem}; use 'inputs'")
        rows = len(array)
    if len(outputs) == 1:
        return orjson.dumps({"predictions": _whole(name, array)})
    columns = [_each_row(name, array) for name, array in outputs.items()]
    objects = [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]
    return orjson.dumps({"predictions": objects})


def write_classes(labels: Array, scores: Array) -> bytes:
    pairs = [
        list(zip(names, map(_numbers, row), strict=True))
        for names, row in zip(_whole("classes", labels), scores, strict=True)
    ]
    return orjson.dumps({"results": pairs})


def write_values(values: Array) -> bytes:
    return orjson.dumps({"results": _whole("outputs", values)})


def _whole(name: str, array: Array) -> Any:
    if array.dtype.hasobject:
        return _strings(name, array)
    array = _plain(name, array)
    return _numbers(array if array.ndim else array[()])


def _each_row(name: str, array: Array) -> Any:
    return _strings(name, array) if array.dtype.hasobject else map(_numbers, _plain(name, array))


def _plain(name: str, array: Array) -> Array:
    """In a dtype and layout that orjson takes."""
    if array.dtype.kind == "c":
        dtype = DType.from_numpy(array.dtype)
        raise invalid(f"output {name!r}: JSON cannot carry the tensor type: {dtype}; use gRPC")
    if array.dtype.char in "?bBhHiIlLfd":
        return np.asarray(array, order="C")
    return array.astype(np.float32 if "float" in array.dtype.name else np.int64, order="C")


def _numbers(array: Any) -> orjson.Fragment:
    text = orjson.dumps(array, option=_NUMPY)
    if b"null" in text:  # which is how orjson spells each number that is not finite
        flat = np.ravel(array)
        words = [_NOT_FINITE[str(x)] for x in flat[~np.isfinite(flat)].tolist()]
        text = b"".join(chain.from_iterable(zip(text.split(b"null"), [*words, b""], strict=True)))
    return orjson.Fragment(text)


def _strings(name: str, array: Array) -> Any:
    if not set(map(type, array.flat)) <= {bytes}:
        raise invalid(f"output {name!r} is a resource or a variant, which JSON cannot carry")
    spelled = np.empty(array.size, object)
    spelled[:] = list(map(_binary if name.endswith("_bytes") else _text, array.flat))
    return spelled.reshape(array.shape).tolist()


def _text(data: bytes) -> str | dict[str, str]:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _binary(data)


def _binary(data: bytes) -> dict[str, str]:
    return {"b64": base64.b64encode(data).decode()}
