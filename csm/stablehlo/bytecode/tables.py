"""A module's types and attributes, each decoded when it is first asked for.

A tuple's type is a list. Attributes become numbers, strings, arrays, lists and dicts; the members
of enumerations are numbers, and what has no bearing on results is None.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array, DType, Shape, check_rank, format_shape, nominal_size
from csm.errors import unimplemented
from csm.stablehlo.bytecode.cursor import Cursor, damaged, entry

_MOST_NESTING = 50
_MOST_ELEMENTS = 1 << 56
# In the order of their codes. Where csm has the type, this is its name there.
_TYPE_NAMES = """
bool complex bfloat16 float16 float32 float64 float8_e4m3fn float8_e5m2 function int64 int4 int8
int16 int32 int64 uint4 uint8 uint16 uint32 uint64 tensor tensor token tuple quant.uniform tensor
witness float8_e4m3fnuz float8_e5m2fnuz float8_e4m3b11fnuz quant.uniform int2 uint2 none tf32 f8E4M3
f8E3M4 float4_e2m1fn f6E2M3FN f6E3M2FN f8E8M0FNU buffer future
"""
_TYPES = dict(enumerate(_TYPE_NAMES.split()))
_COMPLEX, _RANKED, _BOUNDED, _TOKEN, _TUPLE, _UNRANKED = 1, 20, 21, 22, 23, 25
_QUANTIZED, _QUANTIZED_BY_SLICE = 24, 30
_ARRAY, _DICTIONARY, _FLOAT, _INTEGER, _STRING, _TENSOR = 1, 6, 8, 9, 14, 15
_ENUMERATIONS = {2, 3, 4, 5, 7, 11, 12, 13, 16}
_BUILTIN_DICTIONARY, _BUILTIN_STRING = 1, 2


class Quantization(NamedTuple):
    """A stored integer stands for `(stored - zero_point) * scale`, by tensor or by slice."""

    storage: DType
    expressed: DType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None
    limits: tuple[int, int]


class TensorType(NamedTuple):
    """A token only orders effects. It is held as a boolean that nothing reads."""

    dtype: DType
    shape: Shape
    is_token: bool = False
    quantization: Quantization | None = None


class Encoded(NamedTuple):
    dialect: str
    # None if it is MLIR's text, which no VHLO type or attribute is.
    cursor: Cursor | None


class Tables:
    def __init__(self, strings: list[str], attributes: list[Encoded], types: list[Encoded]) -> None:
        self._strings, self._attributes, self._types = strings, attributes, types
        self._decoded_attributes: dict[int, Any] = {}
        self._decoded_types: dict[int, Any] = {}
        self._depth = 0
        self.has_met_quantization = False

    def type(self, index: int) -> Any:
        if index not in self._decoded_types:
            self._decoded_types[index] = self._nested(self._type, entry(self._types, index))
        return self._decoded_types[index]

    def attribute(self, index: int) -> Any:
        if index not in self._decoded_attributes:
            encoded = entry(self._attributes, index)
            self._decoded_attributes[index] = self._nested(self._attribute, encoded)
        return self._decoded_attributes[index]

    def names(self, index: int) -> dict[str, int]:
        """The number of each attribute in an op's dictionary."""
        dialect, cursor = entry(self._attributes, index)
        cursor = cursor and cursor.copy()
        if dialect != "builtin" or not cursor or cursor.number() != _BUILTIN_DICTIONARY:
            raise damaged("an op's attributes are not a dictionary")
        return {self._name(cursor): cursor.number() for _ in cursor.items()}

    def _name(self, cursor: Cursor) -> str:
        if not isinstance(name := self.attribute(cursor.number()), str):
            raise damaged("an attribute's name is not a string")
        return name

    def _nested(self, decode: Callable[[str, Cursor | None], Any], encoded: Encoded) -> Any:
        if self._depth == _MOST_NESTING:
            raise damaged(f"a type or an attribute is nested more than {_MOST_NESTING} deep")
        self._depth += 1
        try:
            return decode(encoded.dialect, encoded.cursor and encoded.cursor.copy())
        finally:
            self._depth -= 1

    def _type(self, dialect: str, cursor: Cursor | None) -> Any:
        if dialect != "vhlo" or cursor is None:
            raise unimplemented(f"types of the MLIR dialect {dialect!r} are not supported")
        code = cursor.number()
        if code == _TOKEN:
            return TensorType(DType.bool, (), True)
        if code == _TUPLE:
            return [self.type(index) for index in cursor.numbers()]
        if code == _COMPLEX:
            return DType.complex128 if self._element(cursor) is DType.float64 else DType.complex64
        if code == _UNRANKED:
            return self._tensor_type(cursor, None)
        if code in (_QUANTIZED, _QUANTIZED_BY_SLICE):
            return self._quantization(cursor, code == _QUANTIZED_BY_SLICE)
        if code in (_RANKED, _BOUNDED):
            if code == _BOUNDED:
                cursor.number()
            sizes = [cursor.signed() for _ in cursor.items()]
            check_rank(len(sizes))
            if nominal_size([max(size, 0) for size in sizes]) > _MOST_ELEMENTS:
                raise damaged(f"a tensor has the shape {sizes}")
            return self._tensor_type(cursor, tuple(None if n < 0 else n for n in sizes))
        if (name := _TYPES.get(code, f"number {code}")) not in DType.__members__:
            raise unimplemented(f"the StableHLO type {name} is not supported")
        return DType[name]

    def _tensor_type(self, cursor: Cursor, shape: Shape) -> TensorType:
        if isinstance(element := self.type(cursor.copy().number()), Quantization):
            return TensorType(element.storage, shape, quantization=element)
        return TensorType(self._element(cursor), shape)

    def _quantization(self, cursor: Cursor, is_by_slice: bool) -> Quantization:
        is_signed, storage, expressed = cursor.number() & 1, *map(self._element, [cursor] * 2)
        if "int" not in storage.name:
            raise unimplemented(f"a quantised type that is stored as {storage} is not supported")
        storage = DType[("" if is_signed else "u") + storage.name.removeprefix("u")]
        self.has_met_quantization = True
        axis = cursor.number() if is_by_slice else None
        if is_by_slice:
            limits = cursor.signed(), cursor.signed()
            bits, zero_points = [[cursor.signed() for _ in cursor.items()] for _ in range(2)]
        else:
            bits, zero_points = [cursor.signed()], [cursor.signed()]
            limits = cursor.signed(), cursor.signed()
        scales = np.array(bits, np.int64).view(np.float64).tolist()
        return Quantization(storage, expressed, tuple(scales), tuple(zero_points), axis, limits)

    def _element(self, cursor: Cursor) -> DType:
        if not isinstance(dtype := self.type(cursor.number()), DType):
            raise damaged("the type of an element is not a number's")
        return dtype

    def _attribute(self, dialect: str, cursor: Cursor | None) -> Any:
        if cursor is None:
            return None
        code = cursor.number()
        if (dialect, code) in (("builtin", _BUILTIN_STRING), ("vhlo", _STRING)):
            return entry(self._strings, cursor.number())
        if dialect != "vhlo":
            return None
        if code in _ENUMERATIONS:
            return cursor.number()
        if code == _ARRAY:
            return [self.attribute(index) for index in cursor.numbers()]
        if code == _DICTIONARY:
            return {self._name(cursor): self.attribute(cursor.number()) for _ in cursor.items()}
        if code in (_FLOAT, _INTEGER):
            dtype = self._element(cursor).numpy
            bits = cursor.byte() if dtype.itemsize == 1 else cursor.signed() % (1 << 64)
            return np.frombuffer(bits.to_bytes(16, "little"), dtype)[0].item()
        if code == _TENSOR:
            return _tensor(self.type(cursor.number()), cursor.take(cursor.number()))
        return None


def _tensor(kind: Any, data: bytes) -> Array:
    """One element stands for all of them, and gives a view."""
    if not isinstance(kind, TensorType) or kind.shape is None or None in kind.shape:
        raise damaged("a constant has no fixed shape")
    shape: Any = kind.shape
    dtype, size = kind.dtype.numpy, math.prod(shape)
    if kind.dtype is DType.bool:
        flags = np.frombuffer(data, np.uint8)
        if len(data) == -(-size // 8) != size and data != b"\xff":
            flags = np.unpackbits(flags, count=size, bitorder="little")
        data = (flags != 0).tobytes()
    if len(data) == dtype.itemsize:
        return np.broadcast_to(np.frombuffer(data, dtype).reshape(()), shape)
    if len(data) != size * dtype.itemsize:
        raise damaged(f"a constant of {kind.dtype}{format_shape(shape)} has {len(data)} bytes")
    return np.frombuffer(data, dtype).reshape(shape)
