"""From a request's JSON to tensors and Examples."""

import base64
import binascii
import json
from itertools import chain
from typing import Any

import numpy as np
import orjson

from csm.dtypes import MAX_DIMENSIONS, Array, DType
from csm.errors import Error, invalid, listing, unimplemented
from csm.proto import messages
from csm.serving.protocol import quoted
from csm.serving.servable import Endpoint, Servable
from csm.serving.workers import Tensors

_FLOATS = DType.float32, DType.float64, DType.float16, DType.bfloat16
_INTEGERS = [DType[f"{sign}int{bits}"] for sign in ("", "u") for bits in (8, 16, 32, 64)]
_JSON_TYPES: dict[DType, set[type]] = {
    **{dtype: {float, int} for dtype in _FLOATS},
    **{dtype: {int} for dtype in _INTEGERS},
    DType.bool: {bool},
    DType.string: {str, dict},
}
_TYPE_NAMES = {dict: "Object", list: "Array", type(None): "Null"}
_FEATURE_LISTS = {int: "int64", bool: "int64", float: "float", str: "bytes", dict: "bytes"}
_ONLY_LISTS = {list}


def read_prediction(body: bytes, servable: Servable) -> tuple[Endpoint, Tensors, bool]:
    """The signature, its inputs, and whether they came as rows."""
    document, key = _read(body)
    endpoint = servable.endpoint(key)
    if (is_rows := "instances" in document) == ("inputs" in document):
        problem = "Not formatted correctly: both" if is_rows else "Missing"
        raise invalid(f"{problem} 'inputs' {'and' if is_rows else 'or'} 'instances' key")
    if is_rows:
        columns = _columns_of_rows(document["instances"], endpoint)
    elif _is_named(columns := document["inputs"]):
        # The API lets other keys pass, but beside a missing input one is a misspelling.
        if columns.keys() >= endpoint.inputs.keys():
            columns = {name: columns[name] for name in endpoint.inputs}
    else:
        columns = {_only_input(endpoint, "'inputs' must be an object"): columns}
    inputs = {}
    for name, value in columns.items():
        dtype = endpoint.input(name).dtype
        try:
            inputs[name] = _tensor(value, dtype)
        except Error as error:
            raise error.within(f"input {name!r}") from None
    return endpoint, inputs, is_rows


def read_examples(body: bytes) -> tuple[str, list[bytes], bytes]:
    """The signature's key, and the serialised examples and context."""
    document, key = _read(body)
    context = _example(document["context"]) if "context" in document else b""
    if not isinstance(examples := document.get("examples"), list):
        raise invalid("the request needs the key 'examples', whose value is a list/array")
    return key, [_example(example) for example in examples], context


def _read(body: bytes) -> tuple[dict[str, Any], str]:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        document = _read_leniently(body)
    if type(document) is not dict:
        raise invalid(f"the request must be a JSON object, not {_described(document)}")
    if type(key := document.get("signature_name", "")) is not str:
        raise invalid("the 'signature_name' key must be a string value.")
    return document, key


def _read_leniently(body: bytes) -> Any:
    """The API's JSON has NaN and Infinity, which only the slower parser takes."""
    if not body:
        raise invalid("JSON Parse error: The document is empty")
    try:
        return json.loads(body)
    except json.JSONDecodeError as cause:
        problem = cause.msg.replace("Expecting value", "Invalid value").removesuffix(" at")
        raise invalid(f"JSON Parse error: {problem} at offset {cause.pos}") from None
    except ValueError as cause:
        raise invalid(f"JSON Parse error: {cause}") from None
    except RecursionError:
        raise invalid("JSON Parse error: the document is nested too deeply") from None


def _is_named(value: Any) -> bool:
    return type(value) is dict and not _is_binary(value)


def _is_binary(value: dict[str, Any]) -> bool:
    return len(value) == 1 and type(value.get("b64")) is str


def _only_input(endpoint: Endpoint, problem: str) -> str:
    if len(endpoint.inputs) != 1:
        raise invalid(f"{problem} of named inputs, since they are {listing(endpoint.inputs)}")
    (name,) = endpoint.inputs
    return name


def _columns_of_rows(rows: Any, endpoint: Endpoint) -> dict[str, Any]:
    if type(rows) is not list:
        raise invalid(f"'instances' must be a list/array, not {_described(rows)}")
    if not rows:
        raise invalid("No values in 'instances'")
    if not _is_named(first := rows[0]):
        return {_only_input(endpoint, "each instance must be an object"): rows}
    for name in first:
        endpoint.input(name)
    for number, row in enumerate(rows):
        if type(row) is not dict or row.keys() != first.keys():
            raise invalid(f"instance {number} is not an object with the keys {listing(first)}")
    return {name: [row[name] for row in rows] for name in endpoint.inputs if name in first}


def _tensor(value: Any, dtype: DType) -> Array:
    """A level at a time, since NumPy would take true for 1, "1" for 1 and null for NaN."""
    if (allowed := _JSON_TYPES.get(dtype)) is None:
        raise unimplemented(f"JSON cannot carry {dtype}; use gRPC")
    items, types = [value], {type(value)}
    shape: list[int] = []
    while types == _ONLY_LISTS:
        if len(sizes := set(map(len, items))) > 1:
            problem = f"lists at level {len(shape)} differ in size"
            raise invalid(f"{problem}, from {min(sizes)} to {max(sizes)}")
        if len(shape) == MAX_DIMENSIONS:
            raise invalid(f"its lists are nested more than {MAX_DIMENSIONS} deep")
        shape.append(sizes.pop())
        items = items[0] if len(items) == 1 else list(chain.from_iterable(items))
        types = set(map(type, items))
    if list in types:
        raise invalid(f"level {len(shape)} has both lists and single values")
    if not types <= allowed:
        wrong = next(item for item in items if type(item) not in allowed)
        raise invalid(f"{_described(wrong)} is not of expected type: {dtype}")
    if dtype is DType.string:
        items = list(map(_bytes_of, items))
    try:
        with np.errstate(over="ignore"):  # the API makes it infinite
            return np.array(items, dtype.numpy).reshape(shape)
    except (OverflowError, TypeError):
        raise invalid(f"a number is outside the range of {dtype}") from None


def _bytes_of(value: str | dict[str, Any]) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not _is_binary(value):
        raise invalid('an object that stands for a string must be {"b64": "..."}')
    # Encoders may break lines, and may leave out the padding.
    text = "".join(value["b64"].split()).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except (binascii.Error, ValueError):
        raise invalid(f"{quoted(text)} is not in base64") from None


def _example(features: Any) -> bytes:
    if type(features) is not dict:
        raise invalid(f"an Example must be JSON object, not {_described(features)}")
    example = messages.Example()
    for name, given in features.items():
        feature, values = example.features.feature[name], given if type(given) is list else [given]
        if not values:
            continue
        kind = _FEATURE_LISTS.get(type(values[0]))
        for value in values:
            if value is None or type(value) is list or _is_named(value):
                problem = f"has element with unexpected JSON type: {_described(value)}"
                raise invalid(f"feature {quoted(name)} {problem}")
            if _FEATURE_LISTS[type(value)] != kind:
                raise invalid(f"feature {quoted(name)} has {_described(value)} among {kind} values")
        try:
            dtype = {"int64": DType.int64, "float": DType.float32}.get(kind or "", DType.string)
            array = _tensor(list(map(int, values)) if kind == "int64" else values, dtype)
        except Error as error:
            raise error.within(f"feature {quoted(name)}") from None
        getattr(feature, f"{kind}_list").value.extend(array.tolist())
    return bytes(example.SerializeToString())


def _described(value: Any) -> str:
    if type(value) is str:
        return f"the string {quoted(value)}"
    return _TYPE_NAMES.get(type(value)) or json.dumps(value)[:40]
