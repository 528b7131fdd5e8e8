"""Ops that hash strings and tensors."""

import math

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.facts import Fact, unchanged
from csm.ops.numeric import DATA
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.text._decoder import cut
from csm.ops.text._hashes import farm_hashes, murmur_hashes, sip_hashes, to_buckets


def row_bytes(matrix: Array) -> Array:
    """The bytes of each row, as a string."""
    return cut(matrix.tobytes(), np.arange(len(matrix) + 1) * (matrix.shape[1] * matrix.itemsize))


@op("StringToHashBucket(string_tensor: string) -> output: int64", shape=unchanged)
def to_hash_bucket(strings: Array, *, num_buckets: int) -> Array:
    return to_buckets(murmur_hashes(strings), num_buckets)


@op("StringToHashBucketFast(input: string) -> output: int64", shape=unchanged)
def to_hash_bucket_fast(strings: Array, *, num_buckets: int) -> Array:
    return to_buckets(farm_hashes(strings), num_buckets)


@op("StringToHashBucketStrong(input: string) -> output: int64", shape=unchanged)
def to_hash_bucket_strong(strings: Array, *, num_buckets: int, key: tuple[int, ...]) -> Array:
    if len(key) != 2:
        raise invalid(f"the key must have 2 elements, not {len(key)}")
    return to_buckets(sip_hashes(strings, *key), num_buckets)


def _fingerprint_shape(data: Fact, method: Fact) -> Shape:
    return (data.shape[0] if data.shape else None, 8)


@op(
    "Fingerprint(data: T, method: string) -> fingerprint: uint8",
    shape=_fingerprint_shape,
    dtypes=DATA,
)
def fingerprint(data: Array, method: Array, *, T: DType) -> Array:
    if scalar_of(method, "method") != b"farmhash64":
        raise invalid(f"the only method is farmhash64, not {method.item()!r}")
    if data.ndim == 0:
        raise invalid("data must not be a scalar")
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if T is DType.string:
        rows = farm_hashes(rows)
    is_final = T is DType.string and rows.shape[1] == 1
    hashes = rows if is_final else farm_hashes(row_bytes(rows))
    return hashes.reshape(len(data), 1).view(np.uint8)
