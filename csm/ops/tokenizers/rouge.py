"""ROUGE-L, which scores a text by the longest subsequence that it shares with a reference."""

from collections import defaultdict

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.tokenizers.rows import SPLITS, in_rows, splits_of
from csm.process.limits import poll

_TINY = np.float32(1e-12)


def _longest_common(first: list[object], second: list[object]) -> int:
    """Bit-parallel: a zero marks each place in `first` at which the usual table's row steps up."""
    poll(len(first) * len(set(first)) // 8)
    places: dict[object, int] = defaultdict(int)
    for place, token in enumerate(first):
        places[token] |= 1 << place
    row = everywhere = (1 << len(first)) - 1
    for token in second:
        poll()
        matches = row & places[token]
        row = (row + matches | row - matches) & everywhere
    return len(first) - row.bit_count()


@op(
    "RougeL(hyp_values: Tvalues, hyp_splits: Tsplits=int64, ref_values: Tvalues,"
    " ref_splits: Tsplits, alpha: float32)"
    " -> f_measure: float32, p_measure: float32, r_measure: float32",
    dtypes={"Tvalues": (DType.int32, DType.int64, DType.string), "Tsplits": SPLITS},
)
def rouge_l(
    guesses: Array, guess_splits: Array, truths: Array, truth_splits: Array, alpha: Array
) -> tuple[Array, Array, Array]:
    if not (weight := scalar_of(alpha, "alpha")) <= 1:
        raise invalid(f"alpha must be at most 1, not {weight}")
    guess_splits = splits_of(guesses, guess_splits, "hyp_values")
    truth_splits = splits_of(truths, truth_splits, "ref_values", len(guess_splits) - 1)
    rows = in_rows(guesses.tolist(), guess_splits), in_rows(truths.tolist(), truth_splits)
    common = np.fromiter(map(_longest_common, *rows), np.float32)
    precision = common / (np.diff(guess_splits).astype(np.float32) + _TINY)
    recall = common / (np.diff(truth_splits).astype(np.float32) + _TINY)
    if weight < 0:  # Tensor2Tensor's variant
        weight = 1 / (1 + (precision / (recall + _TINY)) ** 2)
    mean = weight * recall + (1 - weight) * precision
    return precision * recall / np.where(mean > 0, mean, 1), precision, recall
