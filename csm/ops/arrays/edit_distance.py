"""The Levenshtein distance between the sequences of two sparse tensors."""

import numpy as np
import numpy.ma  # or NumPy's set functions would import it in the course of a call

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.arrays._levenshtein import distances
from csm.ops.arrays.gather import valid_coordinates
from csm.ops.arrays.selection import number_distinct
from csm.ops.context import Context
from csm.ops.facts import known
from csm.ops.operands import sizes, sizes_of
from csm.ops.registry import op


def _sequence_numbers(indices: Array, batch_shape: tuple[int, ...]) -> Array:
    """For each element, the flat position of its sequence."""
    coordinates = indices[:, :-1]
    valid_coordinates(coordinates, batch_shape, "ERROR")
    numbers = np.asarray(np.ravel_multi_index(tuple(coordinates.T), batch_shape))
    if (numbers[1:] < numbers[:-1]).any():
        raise invalid("the sparse indices are not in order")
    return numbers


def _spans(numbers: Array, wanted: Array) -> Array:
    return numbers.searchsorted(wanted[:, None] + [0, 1]).astype(np.int64)


@op(
    "EditDistance(hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64,"
    " truth_indices: int64, truth_values: T, truth_shape: int64) -> output: float32"
)
def edit_distance(
    guess_indices: Array,
    guess: Array,
    guess_shape: Array,
    truth_indices: Array,
    truth: Array,
    truth_shape: Array,
    *,
    context: Context,
    normalize: bool = True,
) -> Array:
    shapes = known(sizes(guess_shape, "hypothesis_shape")), known(sizes(truth_shape, "truth_shape"))
    rank = len(shapes[0])
    if rank < 2 or len(shapes[1]) != rank:
        raise invalid("hypothesis and truth must have the same rank, of 2 or more")
    sizes_of(guess_indices, "hypothesis_indices", *sizes_of(guess, "hypothesis_values", None), rank)
    sizes_of(truth_indices, "truth_indices", *sizes_of(truth, "truth_values", None), rank)
    shape = tuple(map(max, *shapes))[:-1]
    if 0 in shape:
        raise invalid("hypothesis and truth hold no sequence")
    context.reserve(shape, np.dtype(np.float32))
    guessed, true = (_sequence_numbers(x, shape) for x in (guess_indices, truth_indices))
    present = np.union1d(guessed, true)
    guess_spans, truth_spans = _spans(guessed, present), _spans(true, present) + len(guess)
    _, symbols = number_distinct(guess.tolist() + truth.tolist(), len(guess) + len(truth))
    edits = distances(symbols.astype(np.int64), guess_spans, truth_spans, context.poll)
    result = np.zeros(shape, np.float32)
    result.flat[present] = edits / np.diff(truth_spans)[:, 0] if normalize else edits
    return result
