"""The forms in which the SequenceExample ops return feature lists."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, zeros
from csm.ops.context import Context
from csm.ops.parsing.features import FEATURE_LISTS_FIELD, Request, pad_rows
from csm.ops.text._tokens import sparse_layout


class ParsedLists(NamedTuple):
    sparse_indices: list[Array]
    sparse_values: list[Array]
    sparse_shapes: list[Array]
    dense_values: list[Array]
    dense_lengths: list[Array]
    ragged_values: list[Array]
    ragged_outer_splits: list[Array]
    ragged_inner_splits: list[Array]


def parse_feature_lists(
    serialized: Array, request: Request, may_be_missing: Sequence[bool], context: Context
) -> ParsedLists:
    """A scalar `serialized` gives results with no batch dimension."""
    batch = request.read(serialized, FEATURE_LISTS_FIELD, blank_is_absent=False)
    parsed = ParsedLists([], [], [], [], [], [], [], [])
    index, first_axis = 0, 1 - serialized.ndim
    for dtype in request.sparse_types:
        column, outer = batch.steps(index, dtype.numpy)
        values, inner = column.ragged()
        (steps, outer_shape), (places, inner_shape) = sparse_layout(outer), sparse_layout(inner)
        indices = np.column_stack([steps[places[:, 0], first_axis:], places[:, 1]])
        parsed.sparse_indices.append(indices)
        parsed.sparse_values.append(values)
        parsed.sparse_shapes.append(np.append(outer_shape[first_axis:], inner_shape[1]))
        index += 1
    dense = zip(request.dense_types, request.dense_shapes, may_be_missing, strict=True)
    for dtype, declared_shape, is_optional in dense:
        if not is_optional:
            batch.require(index)
        column, outer = batch.steps(index, dtype.numpy)
        shape, lengths = column.known_shape(declared_shape), outer[1:] - outer[:-1]
        shape_of_steps = (int(lengths.max(initial=0)), *shape)
        context.reserve((serialized.size, *shape_of_steps), dtype.numpy)
        width = math.prod(shape)
        values = column.fixed((outer.item(-1),), (width,), None, context).ravel()
        matrix = pad_rows(values, lengths * width, zeros((), dtype.numpy), context)
        parsed.dense_values.append(matrix.reshape(serialized.shape + shape_of_steps))
        parsed.dense_lengths.append(lengths.reshape(serialized.shape))
        index += 1
    for dtype, split_dtype in zip(request.ragged_types, request.split_types, strict=True):
        column, outer = batch.steps(index, dtype.numpy)
        values, inner = column.ragged()
        parsed.ragged_values.append(values)
        parsed.ragged_outer_splits.append(outer.astype(split_dtype.numpy, copy=False))
        parsed.ragged_inner_splits.append(inner.astype(split_dtype.numpy, copy=False))
        index += 1
    return parsed
