"""The best sequence of states under constraints, by Viterbi's method or greedily."""

from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.operands import check_indices, require_rank, sizes_of
from csm.ops.ragged.partitions import narrowed, splits_of_lengths
from csm.ops.registry import op
from csm.ops.tokenizers.rows import SPLITS

_LOWEST = np.finfo(np.float32).min
_NO_STATE = -1


class _Transitions(NamedTuple):
    """By source and then target. The last of each is the outside, before and after a sequence."""

    allowed: Array
    weights: Array
    combine: np.ufunc


def _padded(given: Array, name: str, states: int, has_outside: bool, neutral: object) -> Array:
    table = np.full((states + 1, states + 1), neutral, given.dtype)
    if given.size:
        size = states + has_outside
        sizes_of(given, name, size, size)
        table[:size, :size] = given
    return table


def _best(scores: Array, allowed: Array) -> tuple[Array, Array]:
    """Along the second axis, the last that is highest, and its score."""
    scores = np.where(allowed & (scores >= _LOWEST), scores, -np.inf)
    best = scores.max(axis=1)
    choice = scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1)
    return np.where(best > -np.inf, choice, _NO_STATE), np.maximum(best, _LOWEST)


def _greedy(scores: Array, lengths: Array, moves: _Transitions, context: Context) -> Array:
    path = np.empty(scores.shape[:2], np.int32)
    state = np.full(len(scores), scores.shape[2])
    for step in range(scores.shape[1]):
        context.poll()
        is_last = (lengths == step + 1)[:, None]
        totals = moves.combine(scores[:, step], moves.weights[state, :-1])
        totals = np.where(is_last, moves.combine(totals, moves.weights[:-1, -1]), totals)
        allowed = moves.allowed[state, :-1] & (moves.allowed[:-1, -1] | ~is_last)
        state = path[:, step] = _best(totals, allowed & (state != _NO_STATE)[:, None])[0]
    return path


def _viterbi(scores: Array, lengths: Array, moves: _Transitions, context: Context) -> Array:
    """Totals are rounded to float32 where TensorFlow rounds them, so that ties fall alike."""
    sources = np.empty(scores.shape, np.int32)
    sources[:, 0] = np.where(moves.allowed[-1, :-1], 0, _NO_STATE)
    totals = moves.combine(scores[:, 0], moves.weights[-1, :-1])
    totals = np.where(moves.allowed[-1, :-1], totals, _LOWEST)
    state = np.full(len(scores), _NO_STATE)
    for step in range(scores.shape[1]):
        context.poll()
        totals, is_reached = totals.astype(np.float64), sources[:, step] != _NO_STATE
        if moves.combine is np.multiply:  # against underflow
            highest = totals.max(axis=1, keepdims=True)
            totals /= np.where(highest > 0, highest, 1)
        if (ends := lengths == step + 1).any():
            final = moves.combine(totals.astype(np.float32), moves.weights[:-1, -1])
            state[ends] = _best(final, is_reached & moves.allowed[:-1, -1])[0][ends]
        if step + 1 < scores.shape[1]:
            ways = moves.combine(totals[..., None], scores[:, step + 1, None]).astype(np.float32)
            allowed = is_reached[..., None] & moves.allowed[:-1, :-1]
            sources[:, step + 1], totals = _best(
                moves.combine(ways, moves.weights[:-1, :-1]), allowed
            )
    path, rows = np.empty(scores.shape[:2], np.int32), np.arange(len(scores))
    for step in reversed(range(scores.shape[1])):
        path[:, step] = state
        state = np.where((step < lengths) & (state != _NO_STATE), sources[rows, step, state], state)
    return path


@op(
    "ConstrainedSequence(scores: float32, sequence_lengths: Tin, allowed_transitions: bool,"
    " transition_weights: float32) -> states: int32, states_splits: Tsplits=int64",
    dtypes={"Tin": SPLITS, "Tsplits": SPLITS},
)
def constrained_sequence(
    scores: Array,
    lengths: Array,
    allowed: Array,
    weights: Array,
    *,
    context: Context,
    Tsplits: DType,
    use_viterbi: bool,
    use_log_space: bool,
    use_start_and_end_states: bool,
) -> tuple[Array, Array]:
    require_rank(scores, "scores", 3, 2)
    scores, lengths = scores if scores.ndim == 3 else scores[None], lengths.ravel()
    rows, steps, states = scores.shape
    sizes_of(lengths, "sequence_lengths", rows)
    check_indices(lengths, steps + 1, "sequence_lengths")
    if not use_log_space and not (weights >= 0).all():
        raise invalid("transition_weights must not be negative")
    context.reserve((rows + 1, states + 1, states + 1), np.dtype(np.float64))
    moves = _Transitions(
        _padded(allowed, "allowed_transitions", states, use_start_and_end_states, True),
        _padded(weights, "transition_weights", states, use_start_and_end_states, not use_log_space),
        np.add if use_log_space else np.multiply,
    )
    splits = narrowed(splits_of_lengths(lengths), Tsplits.numpy)
    scores = scores[:, : lengths.max(initial=0)]
    if not scores.size:
        context.reserve((splits[-1],), np.dtype(np.int32))
        return np.full(splits[-1], _NO_STATE, np.int32), splits
    path = (_viterbi if use_viterbi else _greedy)(scores, lengths, moves, context)
    return path[np.arange(path.shape[1]) < lengths[:, None]], splits
