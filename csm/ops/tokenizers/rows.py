"""Checks and conversions of the ragged rows that these ops take and give."""

from collections.abc import Sequence, Sized
from itertools import pairwise
from typing import TypeVar

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.operands import require_rank
from csm.ops.ragged.partitions import checked_splits, splits_of_lengths

Item = TypeVar("Item")

SPLITS = (DType.int32, DType.int64)


def splits_of(values: Array, row_splits: Array, name: str, rows: int | None = None) -> Array:
    """The splits as int64, provided that they partition the vector `values`, into `rows` rows."""
    require_rank(values, name, 1)
    splits = checked_splits(row_splits, len(values))
    if rows not in (None, len(splits) - 1):
        raise invalid(f"{name} must have {rows} rows, not {len(splits) - 1}")
    return splits


def in_rows(items: list[Item], splits: Array) -> list[list[Item]]:
    return [items[start:end] for start, end in pairwise(splits.tolist())]


def places_in_rows(splits: Array) -> Array:
    """How far each value is from the start of its row."""
    places: Array = np.arange(splits[-1]) - splits[:-1].repeat(np.diff(splits))
    return places


def sizes_of_strings(strings: Array) -> Array:
    return np.fromiter(map(len, strings.flat), np.int64, strings.size)


def string_vector(strings: Sequence[bytes]) -> Array:
    return np.fromiter(strings, object, len(strings))


def splits_of_rows(rows: Sequence[Sized]) -> Array:
    return splits_of_lengths(np.fromiter(map(len, rows), np.int64, len(rows)))
