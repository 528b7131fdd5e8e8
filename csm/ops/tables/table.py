"""The lookup table resources that keep their entries in rows."""

from abc import ABC, abstractmethod

import numpy as np

from csm.dtypes import Array, DType, format_shape
from csm.errors import Code, Error, failed_precondition, invalid, unimplemented
from csm.ops.tables._index import KeyIndex


class Table(ABC):
    """A map from keys to values. Callers hold the lock of its resource store."""

    key_shape: tuple[int, ...] = ()

    def __init__(
        self, key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...] = ()
    ) -> None:
        self.key_dtype = key_dtype
        self.value_dtype = value_dtype
        self.value_shape = value_shape

    @property
    @abstractmethod
    def size(self) -> int: ...
    @abstractmethod
    def find(self, keys: Array, default: Array) -> Array: ...
    @abstractmethod
    def insert(self, keys: Array, values: Array) -> None: ...
    @abstractmethod
    def remove(self, keys: Array) -> None: ...

    @abstractmethod
    def export(self) -> tuple[Array, Array]:
        """Keys and values that belong to the caller, in the form that `load` takes."""

    @abstractmethod
    def load(self, keys: Array, values: Array) -> None: ...

    def keys(self) -> Array:
        """Those that have an entry."""
        return self.export()[0]

    def check_dtypes(self, key_dtype: DType, value_dtype: DType) -> None:
        if (key_dtype, value_dtype) != (self.key_dtype, self.value_dtype):
            raise invalid(
                f"the table maps {self.key_dtype} to {self.value_dtype},"
                f" not {key_dtype} to {value_dtype}"
            )

    def values_shape(self, keys: Array) -> tuple[int, ...]:
        """The shape of the values that go with `keys`."""
        batch_rank = keys.ndim - len(self.key_shape)
        if keys.shape[max(batch_rank, 0) :] != self.key_shape:
            raise invalid(
                f"keys of shape {format_shape(keys.shape)} do not end with"
                f" the table's key shape, {format_shape(self.key_shape)}"
            )
        return (*keys.shape[:batch_rank], *self.value_shape)

    def check_values(self, keys: Array, values: Array, name: str = "values") -> None:
        if values.shape != (shape := self.values_shape(keys)):
            raise invalid(
                f"{name} must have shape {format_shape(shape)}, not {format_shape(values.shape)}"
            )

    def check_default(self, keys: Array, default: Array) -> None:
        """There is either one default, or one for each key."""
        if default.shape != self.value_shape:
            self.check_values(keys, default, "default_value")


class StaticTable(Table):
    """Filled once. Filling it again with as many entries changes nothing."""

    _index: KeyIndex | None = None
    _keys: Array
    _values: Array
    _count_given: int

    @property
    def is_initialized(self) -> bool:
        return self._index is not None

    @property
    def size(self) -> int:
        return self._index.size if self._index else 0

    def find(self, keys: Array, default: Array) -> Array:
        if default.ndim:
            self.check_default(keys, default)
        if self._index is None:
            raise failed_precondition("the table is not initialized")
        return self._index.look_up(keys, self._values, default)  # TensorFlow reads one default

    def insert(self, keys: Array, values: Array) -> None:
        raise unimplemented("a static table cannot take more entries")

    def remove(self, keys: Array) -> None:
        raise unimplemented("a static table cannot lose entries")

    def export(self) -> tuple[Array, Array]:
        if self._index is None:
            raise Error(Code.ABORTED, "the table is not initialized")
        return self._keys.copy(), self._values.copy()

    def load(self, keys: Array, values: Array) -> None:
        self.check_values(keys, values)
        if keys.size == 0:
            raise invalid("a static table needs at least one entry")
        if self._index is not None:
            if keys.size not in (self.size, self._count_given):
                raise failed_precondition("the table was already initialized with different data")
            return
        keys, values = keys.ravel(), values.ravel()
        index = KeyIndex(self.key_dtype is DType.string)
        rows = index.add(keys)
        # A new key is one whose row exceeds all those before it.
        firsts = np.maximum.accumulate(rows).searchsorted(np.arange(index.size))
        repeats = np.flatnonzero(firsts[rows] != np.arange(keys.size))
        if len(clashes := repeats[values[repeats] != values[firsts[rows[repeats]]]]):
            key, first = keys.item(clashes[0]), values.item(firsts[rows[clashes[0]]])
            raise failed_precondition(
                f"the key {key!r} is given two values, {first!r} and {values.item(clashes[0])!r}"
            )
        self._keys, self._values = keys[firsts], values[firsts]
        self._index, self._count_given = index, keys.size


class MutableTable(Table):
    """A removed entry keeps its row until such rows outnumber the others."""

    def __init__(
        self, key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...] = ()
    ) -> None:
        super().__init__(key_dtype, value_dtype, value_shape)
        self._clear()

    @property
    def size(self) -> int:
        return self._size

    def find(self, keys: Array, default: Array) -> Array:
        self.check_default(keys, default)
        rows = self._index.find(keys).ravel()
        found = self._values.take(rows, axis=0).reshape(keys.shape + self.value_shape)
        missing = ~self._is_live.take(rows)
        np.copyto(found, default, where=missing.reshape(keys.shape + (1,) * len(self.value_shape)))
        return found

    def insert(self, keys: Array, values: Array) -> None:
        self.check_values(keys, values)
        self._make_room(self._index.size + keys.size)
        rows = self._index.add(keys).ravel()
        self._size += _count_distinct(rows[~self._is_live[rows]])
        self._keys[rows], self._is_live[rows] = keys.ravel(), True
        self._values[rows] = values.reshape(len(rows), *self.value_shape)

    def remove(self, keys: Array) -> None:
        rows = self._index.find(keys).ravel()
        self._size -= _count_distinct(rows[self._is_live[rows]])
        self._is_live[rows] = False
        if self._index.size > 2 * self._size:
            self.load(*self.export())

    def export(self) -> tuple[Array, Array]:
        return self._keys[self._is_live], self._values[self._is_live]

    def load(self, keys: Array, values: Array) -> None:
        self.check_values(keys, values)
        self._clear()
        self.insert(keys, values)

    def _clear(self) -> None:
        self._index, self._size = KeyIndex(self.key_dtype is DType.string), 0
        # The last row is never live, and is where row -1 lands.
        self._keys = np.zeros(1, self.key_dtype.numpy)
        self._values = np.zeros((1, *self.value_shape), self.value_dtype.numpy)
        self._is_live = np.zeros(1, bool)

    def _make_room(self, rows: int) -> None:
        if rows >= len(self._keys):
            extra = max(rows + 1 - len(self._keys), len(self._keys) // 2)
            self._keys, self._values, self._is_live = (
                np.concatenate([column, np.zeros((extra, *column.shape[1:]), column.dtype)])
                for column in (self._keys, self._values, self._is_live)
            )


def _count_distinct(rows: Array) -> int:
    """`np.unique` would import `numpy.ma`, in the course of a call."""
    return int(np.count_nonzero(np.diff(np.sort(rows), prepend=-1)))
