"""Trimming several segments to one length, by taking from each in turn."""

from functools import partial

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.operands import scalar_of
from csm.ops.ragged.partitions import splits_of_lengths
from csm.ops.registry import op
from csm.ops.tokenizers.rows import SPLITS, places_in_rows, splits_of

_INPUTS = "(max_sequence_length: int32, input_values: N*T, input_row_splits: N*Tsplits)"
_op = partial(op, dtypes={"Tsplits": SPLITS})


def _shares(lengths: Array, budget: int) -> Array:
    """What is kept of each segment (the first axis) of each row."""
    ordered = np.sort(lengths, axis=0)
    # If the shortest k segments are whole, the others can have this many each.
    sharers = np.arange(len(lengths), 0, -1)[:, None]
    level = ((budget - ordered.cumsum(axis=0) + ordered) // sharers).max(axis=0)
    shares: Array = np.minimum(lengths, level)
    wants_more = shares < lengths
    shares += wants_more & (wants_more.cumsum(axis=0) <= budget - shares.sum(axis=0))
    return shares


def _trim(most: Array, segments: list[Array], row_splits: list[Array]) -> tuple[list[Array], Array]:
    """A mask for each segment, and the lengths that are left."""
    if not segments:
        raise invalid("there must be at least one segment")
    splits = [
        splits_of(values, own, "input_values", row_splits[0].size - 1)
        for values, own in zip(segments, row_splits, strict=True)
    ]
    lengths = np.diff(splits)
    shares = _shares(lengths, max(scalar_of(most, "max_sequence_length"), 0))
    masks = [places_in_rows(x) < shares[n].repeat(lengths[n]) for n, x in enumerate(splits)]
    return masks, shares


@_op(f"TFText>RoundRobinGenerateMasks{_INPUTS} -> masks: N*bool")
def round_robin_masks(most: Array, segments: list[Array], row_splits: list[Array]) -> list[Array]:
    return _trim(most, segments, row_splits)[0]


@_op(f"TFText>RoundRobinTrim{_INPUTS} -> values: N*T, row_splits: N*Tsplits")
def round_robin_trim(
    most: Array, segments: list[Array], row_splits: list[Array]
) -> tuple[list[Array], list[Array]]:
    masks, shares = _trim(most, segments, row_splits)
    kept = [values[mask] for values, mask in zip(segments, masks, strict=True)]
    return kept, [splits_of_lengths(row).astype(row_splits[0].dtype) for row in shares]
