"""The dense, sparse and ragged forms in which the Example ops return features."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.operands import require_rank
from csm.ops.parsing._example import Batch, Column
from csm.ops.text._tokens import sparse_layout

FEATURES_FIELD, FEATURE_LISTS_FIELD = 1, 2


class Request(NamedTuple):
    """The features that an op asks for. Its keys are those of the three forms, in this order."""

    keys: list[bytes]
    sparse_types: Sequence[DType]
    dense_types: Sequence[DType]
    dense_shapes: Sequence[Shape]
    ragged_types: Sequence[DType] = ()
    split_types: Sequence[DType] = ()

    def read(self, serialized: Array, map_field: int, *, blank_is_absent: bool) -> Batch:
        if serialized.ndim > 1:
            require_rank(serialized, "serialized", 1)
        count = len(self.sparse_types) + len(self.dense_types) + len(self.ragged_types)
        if len(self.keys) != count:
            raise invalid(f"there are {len(self.keys)} keys for {count} features")
        if len(self.dense_shapes) != len(self.dense_types):
            raise invalid("each dense feature needs one shape")
        if len(self.split_types) != len(self.ragged_types):
            raise invalid("each ragged feature needs one type for its splits")
        dense = range(len(self.sparse_types), count - len(self.ragged_types))
        return Batch(serialized, self.keys, map_field, dense if blank_is_absent else range(0))


class Parsed(NamedTuple):
    sparse_indices: list[Array]
    sparse_values: list[Array]
    sparse_shapes: list[Array]
    dense_values: list[Array]
    ragged_values: list[Array]
    ragged_splits: list[Array]


def parse_features(
    serialized: Array,
    request: Request,
    defaults: list[Array],
    context: Context,
    *,
    blank_is_absent: bool = True,
) -> Parsed:
    """A scalar `serialized` gives results with no batch dimension, and so no row splits.

    `blank_is_absent` lets a dense feature that is listed with no kind take its default.
    """
    batch = request.read(serialized, FEATURES_FIELD, blank_is_absent=blank_is_absent)
    parsed, index, outer = Parsed([], [], [], [], [], []), 0, serialized.shape
    for dtype in request.sparse_types:
        values, splits = batch.column(index, dtype.numpy).ragged()
        indices, shape = sparse_layout(splits)
        parsed.sparse_indices.append(indices if serialized.ndim else indices[:, 1:])
        parsed.sparse_values.append(values)
        parsed.sparse_shapes.append(shape if serialized.ndim else shape[1:])
        index += 1
    for dense_shape, default in zip(request.dense_shapes, defaults, strict=True):
        column = batch.column(index, default.dtype)
        if dense_shape and dense_shape[0] is None:
            values = _padded(column, outer, dense_shape[1:], default, context)
        else:
            values = column.fixed(outer, dense_shape, default, context)
        parsed.dense_values.append(values)
        index += 1
    for dtype, split_dtype in zip(request.ragged_types, request.split_types, strict=True):
        values, splits = batch.column(index, dtype.numpy).ragged()
        parsed.ragged_values.append(values)
        parsed.ragged_splits.append(
            splits[: None if serialized.ndim else 0].astype(split_dtype.numpy)
        )
        index += 1
    return parsed


def pad_rows(values: Array, lengths: Array, padding: Array, context: Context) -> Array:
    """A matrix with the next `lengths[row]` values at the start of each row."""
    shape = (len(lengths), int(lengths.max(initial=0)))
    context.reserve(shape, values.dtype)
    matrix = np.full(shape, padding)
    matrix[np.arange(shape[1]) < lengths[:, None]] = values
    return matrix


def _padded(
    column: Column, batch_shape: tuple[int, ...], shape: Shape, padding: Array, context: Context
) -> Array:
    inner = column.known_shape(shape)
    if padding.size != 1:
        raise invalid(f"the padding of {column.key!r} must be one value, not {padding.size}")
    values, splits = column.ragged()
    lengths, stride = splits[1:] - splits[:-1], math.prod(inner)
    if (uneven := lengths % stride if stride else lengths).any():
        row = (uneven > 0).argmax()
        count = f"{lengths[row]} values, which is not a multiple of {stride}"
        raise invalid(f"feature {column.key!r} of record {row} has {count}")
    matrix = pad_rows(values, lengths, padding.reshape(()), context)
    return matrix.reshape(*batch_shape, matrix.shape[1] // (stride or 1), *inner)
