"""Feature crosses: for each row, every way to pick one value from each input."""

from itertools import repeat

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.shortcuts import Fast
from csm.ops.text._crossing import (
    Column,
    dense_column,
    hash_sparsely,
    hashed,
    joined,
    ragged_column,
    sparse_column,
)
from csm.ops.text._hashes import sip_hashes
from csm.ops.text.hashing import row_bytes
from csm.ops.text.splitting import as_sparse, sparse_matrix_shapes

_SEPARATOR = b"_X_"
_INPUTS = "indices: N*int64, values: *sparse_types, shapes: N*int64, dense_inputs: *dense_types"
_OUTPUTS = "output_indices: int64, output_values: {}, output_shape: int64"


def _columns(
    sparse: tuple[list[Array], list[Array], list[Array]], dense: list[Array], context: Context
) -> list[Column]:
    return [*map(sparse_column, *sparse, repeat(context)), *map(dense_column, dense)]


@op(
    f"SparseCross({_INPUTS}) -> {_OUTPUTS.format('out_type')}",
    shape=sparse_matrix_shapes,
    ignores={"internal_type": ..., "hashed_output": ...},  # out_type alone decides
    fast=Fast(hash_sparsely, "N", "hash_key", "num_buckets", shares=True, out_type=[DType.int64]),
)
def sparse_cross(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    *,
    context: Context,
    num_buckets: int,
    hash_key: int,
    out_type: DType,
) -> tuple[Array, Array, Array]:
    columns = _columns((indices, values, shapes), dense, context)
    if out_type is DType.string:
        return as_sparse(*joined(columns, _SEPARATOR, context))
    return as_sparse(*hashed(columns, hash_key, num_buckets, context))


@op(
    f"SparseCrossV2({_INPUTS}, sep: string) -> {_OUTPUTS.format('string')}",
    shape=sparse_matrix_shapes,
)
def sparse_cross_v2(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    separator: Array,
    *,
    context: Context,
) -> tuple[Array, Array, Array]:
    columns = _columns((indices, values, shapes), dense, context)
    return as_sparse(*joined(columns, scalar_of(separator, "sep"), context))


@op(
    f"SparseCrossHashed({_INPUTS}, num_buckets: int64, strong_hash: bool, salt: int64)"
    f" -> {_OUTPUTS.format('int64')}",
    shape=sparse_matrix_shapes,
)
def sparse_cross_hashed(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    num_buckets: Array,
    strong_hash: Array,
    salt: Array,
    *,
    context: Context,
) -> tuple[Array, Array, Array]:
    is_strong = scalar_of(strong_hash, "strong_hash")
    if salt.size != 2:
        raise invalid(f"salt must have 2 elements, not {salt.size}")
    columns = _columns((indices, values, shapes), dense, context)
    for position, column in enumerate(columns):
        features = column.values.ravel()
        if not features.dtype.hasobject and (is_strong or position < len(values)):
            # TensorFlow hashes only the low four bytes of such an integer.
            features = row_bytes(features.astype("<i4")[:, None])
        if is_strong:
            features = sip_hashes(features, *salt.ravel().tolist())
        columns[position] = column.with_values(features)
    return as_sparse(*hashed(columns, None, scalar_of(num_buckets, "num_buckets"), context))


def _ragged_shapes(*_: object) -> list[Shape]:
    return [(None,), (None,)]


@op(
    "RaggedCross(ragged_values: *ragged_values_types, ragged_row_splits: *ragged_splits_types,"
    " sparse_indices: Nsparse*int64, sparse_values: *sparse_values_types,"
    " sparse_shape: Nsparse*int64, dense_inputs: *dense_types)"
    " -> output_values: out_values_type, output_row_splits: out_row_splits_type",
    shape=_ragged_shapes,
    ignores={"hashed_output": ...},  # out_values_type alone decides
)
def ragged_cross(
    ragged_values: list[Array],
    ragged_splits: list[Array],
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    *,
    context: Context,
    input_order: str,
    num_buckets: int,
    hash_key: int,
    out_values_type: DType,
    out_row_splits_type: DType,
) -> tuple[Array, Array]:
    by_kind = {
        "D": list(map(dense_column, dense)),
        "R": [ragged_column(*pair) for pair in zip(ragged_values, ragged_splits, strict=True)],
        "S": _columns((indices, values, shapes), [], context),
    }
    if sorted(input_order) != [kind for kind, columns in by_kind.items() for _ in columns]:
        raise invalid(f"input_order {input_order!r} does not list the inputs")
    columns = [by_kind[kind].pop(0) for kind in input_order]
    if out_values_type is DType.string:
        crosses, row_splits = joined(columns, _SEPARATOR, context)
    else:
        crosses, row_splits = hashed(columns, hash_key, num_buckets, context)
    return crosses, row_splits.astype(out_row_splits_type.numpy, copy=False)
