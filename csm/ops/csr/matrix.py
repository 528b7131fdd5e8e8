"""A sparse matrix, or a batch of them, as a variant value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.sparse.entries import INT64, group
from csm.ops.variants import unbox

DTYPES = DType.float32, DType.float64, DType.complex64, DType.complex128


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Each entry's row is counted through the whole batch, and `rows` never decreases."""

    shape: tuple[int, ...]
    rows: Array
    columns: Array
    values: Array

    @property
    def batch(self) -> int:
        return math.prod(self.shape[:-2])

    @property
    def height(self) -> int:
        return self.shape[-2]

    @property
    def width(self) -> int:
        return self.shape[-1]

    @property
    def places(self) -> tuple[Array, Array]:
        """For each entry, its matrix and its row in that."""
        return np.divmod(self.rows, max(self.height, 1))

    @property
    def coordinates(self) -> Array:
        return np.stack([self.rows, self.columns], 1)

    def member(self, index: int) -> SparseMatrix:
        first = index * self.height
        own = slice(*self.rows.searchsorted([first, first + self.height]))
        return SparseMatrix(
            self.shape[-2:], self.rows[own] - first, self.columns[own], self.values[own]
        )

    def with_values(self, values: Array) -> SparseMatrix:
        return replace(self, values=values)

    def conjugate(self) -> SparseMatrix:
        return self.with_values(self.values.conj())

    def transposed(self) -> SparseMatrix:
        members, columns = self.places
        rows = members * self.width + self.columns
        order, shape = rows.argsort(kind="stable"), (*self.shape[:-2], self.width, self.height)
        return SparseMatrix(shape, rows[order], columns[order], self.values[order])

    def zeros_like(self) -> SparseMatrix:
        return empty(self.shape, self.values.dtype)

    def __add__(self, other: object) -> SparseMatrix:
        if not isinstance(other, SparseMatrix) or other.values.dtype != self.values.dtype:
            raise invalid("a sparse matrix can be added only to another of its dtype")
        if other.shape != self.shape:
            raise invalid(f"cannot add shapes {list(self.shape)} and {list(other.shape)}")
        return summed(self.shape, [self, other])


def checked_shape(sizes: list[int]) -> tuple[int, ...]:
    if len(sizes) not in (2, 3) or min(sizes) < 0:
        raise invalid(f"a sparse matrix must have rank 2 or 3, and cannot have shape {sizes}")
    if max(math.prod(sizes[:-2]) * max(sizes[-2:]), *sizes) >= 1 << 62:
        raise invalid(f"the shape {sizes} is too large")
    return tuple(sizes)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> SparseMatrix:
    return SparseMatrix(shape, np.empty(0, INT64), np.empty(0, INT64), np.empty(0, dtype))


def summed(shape: tuple[int, ...], parts: Sequence[SparseMatrix]) -> SparseMatrix:
    """The parts' entries may be in any order. An entry that comes to zero is still stored."""
    places, targets = group(np.concatenate([x.coordinates for x in parts]))
    values = np.zeros(len(places), parts[0].values.dtype)
    np.add.at(values, targets, np.concatenate([x.values for x in parts]))
    return SparseMatrix(shape, places[:, 0], places[:, 1], values)


def joined(
    shape: tuple[int, ...], dtype: np.dtype[Any], parts: Sequence[tuple[int, SparseMatrix]]
) -> SparseMatrix:
    """Each part, after the number of its matrix, has the rows that follow those before it."""
    parts = [(0, empty(shape, dtype)), *parts]
    fields = [(x.rows + index * shape[-2], x.columns, x.values) for index, x in parts]
    return SparseMatrix(shape, *map(np.concatenate, zip(*fields, strict=True)))


def matrix_in(tensor: Array, dtype: DType) -> SparseMatrix:
    matrix = unbox(tensor, SparseMatrix)
    if matrix.values.dtype != dtype.numpy:
        raise invalid(f"the sparse matrix holds {matrix.values.dtype}, not {dtype}")
    return matrix
