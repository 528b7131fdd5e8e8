"""Read tensors from .npy, .npz and JSON files. Nothing is ever unpickled."""

import base64
import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from csm.cli.array_files import LENGTHS_SUFFIX, lengths_file
from csm.dtypes import Array
from csm.errors import Error, data_loss, invalid
from csm.model_files.formats import refuse_lfs_pointer

_NPY, _NPZ = b"\x93NUMPY", b"PK"
# Strict JSON, which csm prints, has these as strings.
SPECIAL_FLOATS = ("NaN", "Infinity", "-Infinity")
_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def read(file: Path) -> Any:
    """An array, a dict of arrays, or any JSON value: by what the file holds, whatever its name."""
    with file.open("rb") as stream:
        head = stream.read(64)
        is_mappable = head.startswith(_NPY) and file.is_file()
        data = head if is_mappable else head + stream.read()
    refuse_lfs_pointer(file, head)
    if not head.startswith((_NPY, _NPZ)):
        if file.suffix.lower() not in ("", ".json") and not head.lstrip().startswith((b"[", b"{")):
            problem = f"{file} is not in one of the formats .npy, .npz and JSON"
            raise invalid(
                f"{problem}, nor named as a table: .csv, .tsv, .jsonl, .parquet, .tfrecord"
            )
        return parse_json(data, str(file))
    try:
        # Mapped, so that a batch at a time is in memory.
        content = np.load(file, mmap_mode="r") if is_mappable else np.load(io.BytesIO(data))
        if head.startswith(_NPZ):
            return _named_arrays(dict(content))
        if content.dtype.kind == "S" and lengths_file(file).is_file():
            return _with_lengths(np.asarray(content), np.load(lengths_file(file)))
        return np.asarray(content)
    except Error as error:
        raise error.within(str(file)) from None
    except _DAMAGE as cause:
        if "object" in str(cause).lower():
            advice = 'save text as array.astype(str), and binary strings in JSON, as {"b64": ...}'
            raise invalid(f"{file} holds pickled objects, which are not safe; {advice}") from None
        raise data_loss(f"{file} is damaged or cut short: {cause}") from None


def parse_json(text: str | bytes, source: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_json_object, parse_float=_finite)
    except Error as error:
        raise error.within(source) from None
    except (ValueError, TypeError, RecursionError) as cause:
        raise invalid(f"{source} is not valid JSON: {cause}") from None


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise invalid(f"no float can hold {text[:60]}")
    return number


def _json_object(pairs: list[tuple[str, Any]]) -> Any:
    """Bytes and complex numbers are spelled as `to_json` spells them."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key {max(fields, key=names.count)!r} is given twice")
    if fields.keys() == {"b64"}:
        return base64.b64decode(fields["b64"], validate=True)
    if fields.keys() == {"real", "imag"} and not isinstance(fields["real"], list):
        return complex(_part(fields["real"]), _part(fields["imag"]))
    return fields


def _part(number: Any) -> float:
    is_special = isinstance(number, float) or number in SPECIAL_FLOATS
    return float(number) if is_special else _finite(str(number))


def _named_arrays(arrays: dict[str, Array]) -> dict[str, Array]:
    for name in list(arrays):
        if name + LENGTHS_SUFFIX in arrays and arrays[name].dtype.kind == "S":
            arrays[name] = _with_lengths(arrays[name], arrays.pop(name + LENGTHS_SUFFIX))
    return arrays


def _with_lengths(strings: Array, lengths: Array) -> Array:
    """Give back the trailing NULs that NumPy took for padding."""
    fits = lengths.dtype.kind in "iu" and lengths.shape == strings.shape
    if not fits or ((lengths < np.char.str_len(strings)) | (lengths > strings.itemsize)).any():
        raise invalid(f"the array that ends in {LENGTHS_SUFFIX!r} does not fit its strings")
    restore = np.frompyfunc(lambda text, length: text.ljust(length, b"\0"), 2, 1)
    return np.array(restore(strings, lengths), object)
