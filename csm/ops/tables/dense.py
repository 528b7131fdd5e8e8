"""The table whose checkpoint is its raw buckets."""

import math

import numpy as np

from csm.dtypes import Array, DType, format_shape, zeros
from csm.errors import invalid
from csm.ops.tables._buckets import Buckets
from csm.ops.tables.table import Table


class DenseTable(Table):
    """Lays out and grows its buckets just as TensorFlow does, so each can load the other's."""

    def __init__(
        self,
        empty_key: Array,
        deleted_key: Array,
        value_dtype: DType,
        value_shape: tuple[int, ...],
        bucket_count: int,
        max_load: float,
    ) -> None:
        super().__init__(DType.from_numpy(empty_key.dtype), value_dtype, value_shape)
        if empty_key.ndim > 1 or empty_key.size == 0 or empty_key.shape != deleted_key.shape:
            raise invalid("empty_key and deleted_key must be scalars, or vectors of one length")
        if (empty_key == deleted_key).all():
            raise invalid("empty_key and deleted_key must differ")
        if not 0 < max_load < 1:
            raise invalid(f"max_load_factor must lie between 0 and 1, not {max_load}")
        if bucket_count < 4:
            raise invalid(f"there must be at least 4 buckets, not {bucket_count}")
        self.key_shape = empty_key.shape
        self._markers = np.stack([empty_key.ravel(), deleted_key.ravel()])
        self._value_size = math.prod(value_shape)
        self._max_load = np.float32(max_load)
        self._buckets, self._values = self._allocate(bucket_count)

    @property
    def size(self) -> int:
        return self._buckets.size

    def find(self, keys: Array, default: Array) -> Array:
        self.check_default(keys, default)
        buckets = self._buckets.find(self._key_rows(keys))
        found = self._values.take(buckets, axis=0)
        if found.size:
            found[buckets < 0] = default.ravel()[: self._value_size]  # TensorFlow reads no other
        return found.reshape(self.values_shape(keys))

    def insert(self, keys: Array, values: Array) -> None:
        self.check_values(keys, values)
        rows = self._key_rows(keys)
        self._make_room(self.size + len(rows))
        self._values[self._buckets.insert(rows)] = values.reshape(len(rows), self._value_size)

    def remove(self, keys: Array) -> None:
        self._buckets.remove(self._key_rows(keys))

    def export(self) -> tuple[Array, Array]:
        return self._buckets.keys.astype(self.key_dtype.numpy), self._values.copy()

    def keys(self) -> Array:
        keys = self.export()[0][self._buckets.are_entries(self._buckets.keys)]
        return keys.reshape(-1, *self.key_shape)

    def load(self, keys: Array, values: Array) -> None:
        if keys.ndim != 2 or values.shape != (len(keys), self._value_size):
            shapes = f"{format_shape(keys.shape)} and {format_shape(values.shape)}"
            raise invalid(f"keys and values of shapes {shapes} are not this table's buckets")
        self._buckets, self._values = Buckets(keys, self._markers), values.copy()

    def _key_rows(self, keys: Array) -> Array:
        self.values_shape(keys)
        return keys.reshape(-1, self._markers.shape[1])

    def _allocate(self, count: int) -> tuple[Buckets, Array]:
        buckets = Buckets(self._markers[:1].repeat(count, axis=0), self._markers)
        return buckets, zeros((count, self._value_size), self.value_dtype.numpy)

    def _make_room(self, entries: int) -> None:
        count = len(self._values)
        while entries > count * self._max_load:
            count *= 2
        if count > len(self._values):
            buckets, values = self._allocate(count)
            kept = self._buckets.are_entries(self._buckets.keys)
            values[buckets.insert(self._buckets.keys[kept])] = self._values[kept]
            self._buckets, self._values = buckets, values
