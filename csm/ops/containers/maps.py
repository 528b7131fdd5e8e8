"""Immutable maps from tensors to tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops import variants
from csm.ops.facts import scalar
from csm.ops.registry import op


class _Key(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    elements: tuple[Any, ...]

    @staticmethod
    def of(tensor: Array, dtype: DType) -> _Key:
        return _Key(dtype, tensor.shape, tuple(tensor.ravel().tolist()))


@dataclass(frozen=True, eq=False)
class TensorMap:
    entries: dict[_Key, Array]

    def zeros_like(self) -> TensorMap:
        return TensorMap({})

    def __add__(self, other: object) -> TensorMap:
        if not isinstance(other, TensorMap):
            raise invalid("a map can be added only to another map")
        shared = self.entries.keys() & other.entries.keys()
        sums = {key: variants.add(self.entries[key], other.entries[key]) for key in shared}
        return TensorMap(self.entries | other.entries | sums)


def _entries(handle: Array) -> dict[_Key, Array]:
    return variants.unbox(handle, TensorMap).entries


def _present_key(handle: Array, tensor: Array, dtype: DType) -> _Key:
    key = _Key.of(tensor, dtype)
    if key not in _entries(handle):
        raise invalid(f"the map has no key {tensor.tolist()!r}")
    return key


@op("EmptyTensorMap() -> handle: variant", shape=scalar)
def empty() -> TensorMap:
    return TensorMap({})


@op("TensorMapSize(input_handle: variant) -> size: int32", shape=scalar)
def size(handle: Array) -> Array:
    return np.array(len(_entries(handle)), np.int32)


@op("TensorMapHasKey(input_handle: variant, key: key_dtype) -> has_key: bool", shape=scalar)
def has_key(handle: Array, key: Array, *, key_dtype: DType) -> Array:
    return np.array(_Key.of(key, key_dtype) in _entries(handle))


@op("TensorMapLookup(input_handle: variant, key: key_dtype) -> value: value_dtype")
def lookup(handle: Array, key: Array, *, key_dtype: DType, value_dtype: DType) -> Array:
    value = _entries(handle)[_present_key(handle, key, key_dtype)]
    if value.dtype != value_dtype.numpy:
        raise invalid(f"the map holds {value.dtype} under this key, not {value_dtype}")
    return value


@op(
    "TensorMapInsert(input_handle: variant, key: key_dtype, value: value_dtype)"
    " -> output_handle: variant",
    shape=scalar,
)
def insert(handle: Array, key: Array, value: Array, *, key_dtype: DType) -> TensorMap:
    return TensorMap(_entries(handle) | {_Key.of(key, key_dtype): value})


@op(
    "TensorMapErase(input_handle: variant, key: key_dtype) -> output_handle: variant",
    shape=scalar,
    ignores={"value_dtype": ...},
)
def erase(handle: Array, key: Array, *, key_dtype: DType) -> TensorMap:
    entries = _entries(handle).copy()
    del entries[_present_key(handle, key, key_dtype)]
    return TensorMap(entries)


@op("TensorMapStackKeys(input_handle: variant) -> keys: key_dtype")
def stack_keys(handle: Array, *, key_dtype: DType) -> Array:
    keys = list(_entries(handle))
    if not keys or any((key.dtype, key.shape) != (key_dtype, keys[0].shape) for key in keys):
        raise invalid(f"the map must have keys, all of {key_dtype} and of one shape")
    return np.array([key.elements for key in keys], key_dtype.numpy).reshape(
        len(keys), *keys[0].shape
    )
