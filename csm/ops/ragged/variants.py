"""Ragged tensors as variant values, which is how `tf.map_fn` carries their rows."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from csm.dtypes import Array, DType, box
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.operands import sizes_of
from csm.ops.ragged.partitions import (
    checked_nested_splits,
    checked_splits,
    narrowed,
    splits_of_lengths,
    uniform_splits,
)
from csm.ops.registry import op
from csm.ops.sparse.entries import INT64, sizes_in
from csm.ops.variants import add, zeros_like


@dataclass(frozen=True, eq=False)
class RaggedVariant:
    nested_splits: tuple[Array, ...]
    values: Array

    def __len__(self) -> int:
        return len(self.nested_splits[0]) - 1 if self.nested_splits else len(self.values)

    def __add__(self, other: "RaggedVariant") -> "RaggedVariant":
        own, others = ([s.tolist() for s in x.nested_splits] for x in (self, other))
        if own != others:
            raise invalid("cannot add ragged tensors whose rows differ in length")
        return RaggedVariant(self.nested_splits, add(self.values, other.values))

    def zeros_like(self) -> "RaggedVariant":
        return RaggedVariant(self.nested_splits, zeros_like(self.values))

    def row(self, index: int) -> "RaggedVariant":
        if not self.nested_splits:
            return RaggedVariant((), self.values[index, ...])
        start, stop = self.nested_splits[0][index : index + 2]
        inner = []
        for splits in self.nested_splits[1:]:
            inner.append(splits[start : stop + 1] - splits[start])
            start, stop = splits[start], splits[stop]
        return RaggedVariant(tuple(inner), self.values[start:stop])


@op(
    "RaggedTensorToVariant(rt_nested_splits: RAGGED_RANK*Tsplits=int64, rt_dense_values: Tvalues)"
    " -> encoded_ragged: variant"
)
def ragged_to_variant(nested_splits: list[Array], values: Array, *, batched_input: bool) -> Array:
    if nested_splits or batched_input:
        nested_splits = checked_nested_splits(nested_splits, values)
    whole = RaggedVariant(tuple(nested_splits), values)
    if not batched_input:
        return box(whole)
    return np.fromiter(map(whole.row, range(len(whole))), object, len(whole))


def _components(encoded: Array, ragged_rank: int, dtype: DType) -> list[RaggedVariant]:
    components: list[RaggedVariant] = encoded.ravel().tolist()
    for part in components:
        if not isinstance(part, RaggedVariant):
            raise invalid(f"expected a ragged tensor in the variant, not a {type(part).__name__}")
        if len(part.nested_splits) != ragged_rank or part.values.dtype != dtype.numpy:
            raise invalid(
                f"expected a {dtype} tensor of ragged rank {ragged_rank} in the variant,"
                f" not a {part.values.dtype} one of ragged rank {len(part.nested_splits)}"
            )
    return components


def _stack(parts: list[RaggedVariant], ragged_rank: int, dtype: DType) -> RaggedVariant:
    if any(not part.values.ndim for part in parts):
        raise invalid("scalars cannot be the rows of a ragged tensor")
    nested = [splits_of_lengths([len(part) for part in parts])]
    for level in range(ragged_rank):
        lengths = [np.diff(part.nested_splits[level]) for part in parts]
        nested.append(splits_of_lengths(np.concatenate([np.empty(0, INT64), *lengths])))
    # An empty part may have lost its inner shape.
    values = [part.values for part in parts if len(part.values)] or [p.values for p in parts[:1]]
    return RaggedVariant(tuple(nested), np.concatenate(values or [np.empty(0, dtype.numpy)]))


@op(
    "RaggedTensorFromVariant(encoded_ragged: variant)"
    " -> output_nested_splits: output_ragged_rank*Tsplits=int64, output_dense_values: Tvalues"
)
def ragged_from_variant(
    encoded: Array,
    *,
    input_ragged_rank: int,
    output_ragged_rank: int,
    Tvalues: DType,
    Tsplits: DType,
) -> tuple[list[Array], Array]:
    if input_ragged_rank == -1:
        input_ragged_rank = max(output_ragged_rank - encoded.ndim, 0)
    parts = _components(encoded, input_ragged_rank, Tvalues)
    if (input_ragged_rank, output_ragged_rank, encoded.ndim) == (0, 0, 1):
        return [], np.stack([part.values for part in parts]) if parts else np.empty(
            0, Tvalues.numpy
        )
    if output_ragged_rank != encoded.ndim + input_ragged_rank:
        raise invalid(
            f"a variant of rank {encoded.ndim} with elements of ragged rank {input_ragged_rank}"
            f" does not give ragged rank {output_ragged_rank}"
        )
    whole = _stack(parts, input_ragged_rank, Tvalues) if encoded.ndim else parts[0]
    nested = [*uniform_splits(encoded.shape), *whole.nested_splits]
    return [narrowed(splits, Tsplits.numpy) for splits in nested], whole.values


@op(
    "RaggedTensorToVariantGradient(encoded_ragged_grad: variant, row_splits: Tsplits=int64,"
    " dense_values_shape: int32) -> dense_values_grad: Tvalues"
)
def ragged_to_variant_gradient(
    encoded: Array, splits: Array, shape: Array, *, Tvalues: DType, context: Context
) -> Array:
    """A variant that holds no ragged tensor stands for a gradient of zeros."""
    sizes_of(shape, "dense_values_shape", None)
    sizes = sizes_in(shape)
    context.reserve(sizes, Tvalues.numpy)
    grads = np.zeros(sizes, Tvalues.numpy)
    targets = [grads]
    if encoded.ndim:
        bounds = checked_splits(splits, sizes[0]).tolist()
        targets = [grads[start:stop] for start, stop in pairwise(bounds)]
    for target, part in zip(targets, encoded.flat, strict=True):
        if isinstance(part, RaggedVariant):
            target[...] = part.values.reshape(target.shape)
    return grads
