"""Turn what a caller passes into tensors, losing nothing but a float's precision."""

import sys
from typing import Any

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import Error, invalid, unimplemented
from csm.ops.shortcuts import compiled

_BOOL, _INTEGER, _FLOAT, _COMPLEX = range(4)
_KINDS = {"b": _BOOL, "i": _INTEGER, "u": _INTEGER, "f": _FLOAT, "c": _COMPLEX}
# What TensorFlow makes of a Python number of each kind, left to itself.
_NATURAL = (DType.bool, DType.int32, DType.float32, DType.complex128)
# Halfway from its largest number, 6, to the next that it would have. It saturates from there on.
_FLOAT4_OVERFLOW = 7


def to_tensor(value: Any, dtype: DType) -> Array:
    if dtype is DType.string:
        return _to_strings(value)
    if dtype in (DType.resource, DType.variant):
        raise unimplemented(f"an argument of dtype {dtype} cannot be passed in")
    if type(value) is np.ndarray and value.dtype == dtype.numpy:
        return value
    array = _to_numbers(value, dtype)
    is_typeless = array.size == 0 and not hasattr(value, "dtype")
    if _kind(array.dtype) > _kind(dtype.numpy) and not is_typeless:
        raise invalid(f"expected {dtype}, but got {array.dtype.name}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype.numpy)
        if _kind(dtype.numpy) >= _FLOAT:
            if (changed := _out_of_range(array, converted)) is not None and changed.any():
                raise _cannot_hold(dtype, array[changed].flat[0])
        elif _kind(array.dtype) == _INTEGER:
            changed = (converted.astype(array.dtype) != array) | ((converted < 0) != (array < 0))
            if changed.any():
                raise _cannot_hold(dtype, array[changed].flat[0])
    return converted


def _out_of_range(array: Array, converted: Array) -> Array | None:
    """Where rounding to a float made a number infinite, or else lost more than its precision."""
    if converted.dtype.kind == "c":
        if np.isfinite(converted).all():
            return None
        parts = (array.real, converted.real), (array.imag, converted.imag)
        return np.asarray(np.logical_or(*[np.isfinite(x) != np.isfinite(y) for x, y in parts]))
    if converted.itemsize > 1 and np.isfinite(converted).all():
        return None
    # The narrowest floats have no infinity, and one has no NaN either.
    changed = (np.isnan(array) != np.isnan(converted)) | (np.isinf(array) != np.isinf(converted))
    if converted.dtype.name == "float4_e2m1fn":
        changed |= np.abs(array.astype(np.float64)) >= _FLOAT4_OVERFLOW
    return np.asarray(changed)


def _cannot_hold(dtype: DType, number: Any) -> Error:
    is_long = isinstance(number, int) and number.bit_length() > 256
    shown = f"an integer of {number.bit_length()} bits" if is_long else str(number)
    return invalid(f"expected {dtype}, which cannot hold {shown}")


def conversion_cost(value: Any, dtype: DType) -> int:
    """0 for an array of that dtype, and more the further a convertible value is from one."""
    if dtype is DType.string:
        return 0 if hasattr(value, "dtype") else 1
    source = _to_numbers(value, dtype).dtype
    if hasattr(value, "dtype") and source == dtype.numpy:
        return 0
    if not hasattr(value, "dtype") and _NATURAL[_kind(source)] is dtype:
        return 1
    is_lossless = np.can_cast(source, dtype.numpy)
    return 3 + 2 * abs(_kind(dtype.numpy) - _kind(source)) - is_lossless


def _kind(dtype: np.dtype[Any]) -> int:
    if dtype.kind in _KINDS:
        return _KINDS[dtype.kind]
    return _INTEGER if "int" in dtype.name else _FLOAT  # one of ml_dtypes


def _to_numbers(value: Any, dtype: DType) -> Array:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as cause:
        raise invalid(f"expected {dtype}, but this is not a rectangular array: {cause}") from None
    # NumPy makes objects of integers past 64 bits, and floats of those past int64 beside others.
    is_mixed = array.dtype.kind == "f" and _kind(dtype.numpy) == _INTEGER
    if array.size and (array.dtype.kind == "O" or (is_mixed and not hasattr(value, "dtype"))):
        items = np.array(value, object).ravel().tolist()
        if all(isinstance(item, int | float | complex | np.number) for item in items):
            array = _from_items(items, dtype).reshape(array.shape)
    if array.dtype.kind in "OSUTMm" or array.dtype.fields:
        item = array.flat[0] if array.size else value
        found = "text" if isinstance(item, str | bytes) else repr(item)[:60]
        raise invalid(f"expected {dtype}, but got {found}")
    return array


def _from_items(items: list[Any], dtype: DType) -> Array:
    if _kind(dtype.numpy) == _INTEGER and all(isinstance(x, int | np.integer) for x in items):
        widest = np.iinfo(np.uint64 if dtype is DType.uint64 else np.int64)
        for item in map(int, items):
            if not widest.min <= item <= widest.max:
                raise _cannot_hold(dtype, item)
        return np.array(items, widest.dtype)
    if (array := np.array(items)).dtype.kind != "O":
        return array
    for item in items:
        if isinstance(item, int) and abs(item) > sys.float_info.max:
            raise _cannot_hold(dtype, item)
    return np.array([float(item) if isinstance(item, int) else item for item in items])


def _to_strings(value: Any) -> Array:
    if isinstance(value, bytearray | memoryview):
        value = bytes(value)
    # As objects from the start, since NumPy's own strings lose their trailing NULs.
    array = value if type(value) is np.ndarray else np.array(value, object)
    if array.dtype.kind == "O" and compiled("csm.ops.text._strings", "are_all_bytes")(array):
        return array
    items = array.ravel().tolist()
    strings = np.empty(len(items), object)
    strings[:] = [_to_bytes(item) for item in items]
    return strings.reshape(array.shape)


def _to_bytes(item: object) -> bytes:
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    if not isinstance(item, str):
        found = "rows of unequal length" if isinstance(item, list | tuple) else type(item).__name__
        raise invalid(f"expected string, but got {found}")
    try:
        return item.encode()
    except UnicodeEncodeError as cause:
        raise invalid(f"the text cannot be encoded: {cause}") from None
