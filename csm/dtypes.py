"""TensorFlow's element types and shapes, and how NumPy holds them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from csm.errors import invalid, unimplemented
from csm.process.forking import cached_property, delaying_fork

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# None stands for an unknown size, or in place of the tuple for an unknown rank.
Shape: TypeAlias = tuple[int | None, ...] | None

MAX_DIMENSIONS = 64  # NumPy's own limit
_REFERENCE_OFFSET = 100


class DType(IntEnum):
    """Numbered as in the DataType proto, and named as in TensorFlow's Python."""

    float32 = 1
    float64 = 2
    int32 = 3
    uint8 = 4
    int16 = 5
    int8 = 6
    string = 7
    complex64 = 8
    int64 = 9
    bool = 10
    qint8 = 11
    quint8 = 12
    qint32 = 13
    bfloat16 = 14
    qint16 = 15
    quint16 = 16
    uint16 = 17
    complex128 = 18
    float16 = 19
    resource = 20
    variant = 21
    uint32 = 22
    uint64 = 23
    float8_e5m2 = 24
    float8_e4m3fn = 25
    float8_e4m3fnuz = 26
    float8_e4m3b11fnuz = 27
    float8_e5m2fnuz = 28
    int4 = 29
    uint4 = 30
    int2 = 31
    uint2 = 32
    float4_e2m1fn = 33

    def __str__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(self.name, spec)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """Strings (as `bytes`), resources and variants all live in object arrays."""
        if self in (DType.string, DType.resource, DType.variant):
            return np.dtype(object)
        if self is DType.bfloat16 or self >= DType.float8_e5m2:
            with delaying_fork():
                import ml_dtypes

            return np.dtype(getattr(ml_dtypes, self.name))  # type: ignore[no-any-return]
        return np.dtype(self.name.removeprefix("q"))

    @staticmethod
    @cache
    def from_proto(number: int) -> DType:
        """A TF1 reference type gives the type that it refers to."""
        try:
            return DType(number - _REFERENCE_OFFSET if number > _REFERENCE_OFFSET else number)
        except ValueError:
            raise unimplemented(f"dtype number {number} is not supported") from None

    @staticmethod
    @cache
    def from_numpy(dtype: np.dtype[Any]) -> DType:
        """An object array counts as strings."""
        if dtype.kind in "OSUT":
            return DType.string
        if dtype.name not in DType.__members__:
            raise invalid(f"NumPy's {dtype} has no TensorFlow dtype")
        return DType[dtype.name]


def check_rank(rank: int) -> None:
    """Ask before multiplying the sizes of a shape that comes from a model."""
    if rank > MAX_DIMENSIONS:
        raise invalid(f"a tensor has {rank} dimensions; the most is {MAX_DIMENSIONS}")


def nominal_size(shape: Sequence[int]) -> int:
    """The number of elements, but counting a size of 0 as 1: kernels loop over the other axes."""
    return math.prod(filter(None, shape))


def box(item: object) -> Array:
    """A scalar tensor holding one string, resource or variant."""
    scalar = np.empty((), object)
    scalar[()] = item
    return scalar


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Like `np.zeros`, but the zero of strings is the empty string."""
    return np.full(shape, b"", object) if dtype.kind == "O" else np.zeros(shape, dtype)


def shapes_agree(first: Shape, second: Shape) -> bool:
    """Whether some tensor could have both shapes."""
    if first is None or second is None:
        return True
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )


def format_shape(shape: Shape) -> str:
    if shape is None:
        return "[...]"
    return "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"
