"""Turn what a caller wants saved into a tensor, without changing any value."""

import numpy as np

from csm.checkpoint.index import encode_key
from csm.checkpoint.records import Record, dtype_of
from csm.dtypes import Array, DType
from csm.errors import invalid, unimplemented


def as_tensor(value: object, dtype: DType | str | None = None) -> tuple[Array, DType]:
    """`dtype` labels the value, as a quantized type does its integers. It never converts it."""
    array = _as_array(value)
    if dtype is None:
        dtype = dtype_of(array)
    elif isinstance(dtype, str) and dtype in DType.__members__:
        dtype = DType[dtype]
    elif not isinstance(dtype, DType):
        raise invalid(f"{dtype!r} is not a dtype")
    if dtype is DType.resource:
        raise unimplemented("a resource handle cannot be saved")
    if not array.size:
        return np.empty(array.shape, dtype.numpy), dtype
    if array.dtype != dtype.numpy:
        raise invalid(f"a {dtype} tensor needs an array of {dtype.numpy}, not of {array.dtype}")
    if dtype is DType.string and not all(type(item) is bytes for item in array.flat):
        array = np.array(list(map(_as_bytes, array.flat)), object).reshape(array.shape)
    if dtype is DType.variant and not all(isinstance(item, Record) for item in array.flat):
        raise unimplemented("a variant tensor can be saved only if each element is a Record")
    return array, dtype


def _as_array(value: object) -> Array:
    try:
        array = np.asarray(value)
    except ValueError:
        raise invalid("the value is not rectangular") from None
    if array.dtype.kind in "SUT":
        # From the value again: NumPy's own strings drop trailing NULs, and make text of numbers.
        return np.array(value, object)
    if array.dtype.kind == "f" and not hasattr(value, "dtype") and (abs(array) >= 1 << 63).any():
        # NumPy makes floats of a list that mixes small integers with ones past int64.
        items = np.array(value, object).ravel().tolist()
        if all(isinstance(item, int | np.integer) for item in items):
            if min(items) < 0:
                raise invalid(f"no integer dtype holds both {min(items)} and {max(items)}")
            return np.array(value, np.uint64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _as_bytes(item: object) -> bytes:
    if not isinstance(item, str | bytes):
        raise invalid(f"a tensor holds numbers, strings or records, not {type(item).__name__}")
    return encode_key(item) if isinstance(item, str) else bytes(item)
