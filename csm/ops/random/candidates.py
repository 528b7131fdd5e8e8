"""Candidate samplers, which draw the negative classes of sampled softmax and NCE losses."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import numpy.ma  # or NumPy's set functions would import it in the course of a call

from csm.dtypes import Array, Shape
from csm.errors import invalid, unimplemented
from csm.ops.context import Context, Site
from csm.ops.facts import Fact
from csm.ops.operands import sizes_of
from csm.ops.random import philox
from csm.ops.random.streams import Philox
from csm.ops.registry import op
from csm.ops.traits import Effect
from csm.proto.attrs import Attrs

_BLOCKS_PER_CANDIDATE = 512
_ARGUMENTS = (
    "CandidateSampler(true_classes: int64)"
    " -> sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32"
)


class Sampler(NamedTuple):
    """`draw` gives at most the asked number of classes, and more as it is asked for more."""

    draw: Callable[[Philox, int], Array]
    probability: Callable[[Array], Any]
    drawable: int


class Progress:
    """What a sampler's node keeps: its place in the stream, and its table of classes."""

    def __init__(self, seed: int, seed2: int, table: Any = None) -> None:
        self.stream = Philox.from_seeds(seed, seed2)
        self.table = table


def _unbiased(bits: Array, limit: int) -> Array:
    """The draws that are not rejected, reduced to [0, limit)."""
    if limit & (limit - 1):
        bits = bits[bits > np.iinfo(bits.dtype).max % limit]
    return (bits % limit).astype(np.int64)


def _uniform(size: int) -> Sampler:
    def draw(stream: Philox, count: int) -> Array:
        return _unbiased(philox.words(stream, 2 * count).view(np.uint64), size)

    return Sampler(draw, lambda classes: np.full(classes.shape, 1 / size), size)


def _log_uniform(size: int) -> Sampler:
    span = math.log1p(size)

    def draw(stream: Philox, count: int) -> Array:
        fractions = np.empty(count)
        philox.fill_uniform(stream, fractions)
        return (np.exp(fractions * span).astype(np.int64) - 1) % size

    return Sampler(draw, lambda classes: np.log((classes + 2) / (classes + 1)) / span, size)


def _counted(counts: Array) -> Sampler:
    totals = counts.cumsum()

    def draw(stream: Philox, count: int) -> Array:
        return totals.searchsorted(_unbiased(philox.words(stream, count), int(totals[-1])), "right")

    return Sampler(draw, lambda classes: counts[classes] / totals[-1], len(counts))


def _weighted(weights: Array) -> Sampler:
    total = weights.sum(dtype=np.float64)
    if not 0 < total < np.inf or weights.min() < 0:
        raise invalid("the unigram weights must be finite, not negative and not all zero")
    chances, aliases = philox.alias_table(weights * np.float32(len(weights)) / total)

    def draw(stream: Philox, count: int) -> Array:
        pairs = philox.words(stream, 2 * count).reshape(count, 2)
        classes = (pairs[:, 1] % len(weights)).astype(np.int64)
        kept = pairs[:, 0] % (1 << 23) / (1 << 23) < chances[classes]
        return np.where(kept, classes, aliases[classes])

    return Sampler(draw, lambda classes: weights[classes] / total, int(np.count_nonzero(weights)))


def _sample(
    sampler: Sampler, progress: Progress, truths: Array, count: int, unique: bool, context: Context
) -> tuple[Array, Array, Array]:
    if unique and count > sampler.drawable:
        raise invalid(f"cannot draw {count} different classes out of {sampler.drawable}")
    stream = progress.stream
    progress.stream = stream.skipped(count * _BLOCKS_PER_CANDIDATE)
    attempts, kept = count, np.arange(0)
    while len(kept) < count:
        attempts *= 2
        context.poll()
        context.reserve((attempts,), truths.dtype)
        drawn = sampler.draw(stream, attempts)
        kept = np.sort(np.unique(drawn, return_index=True)[1]) if unique else np.arange(len(drawn))
    candidates, tries = drawn[kept[:count]], kept[count - 1] + 1

    def expected_counts(classes: Array) -> Array:
        chance = sampler.probability(classes)
        counts = chance * count if tries == count else -np.expm1(tries * np.log1p(-chance))
        return np.asarray(counts, np.float32)

    return candidates, expected_counts(truths), expected_counts(candidates)


def _shapes(truths: Fact | Array, *, num_true: int, num_sampled: int) -> list[Shape]:
    if num_sampled < 1:
        raise invalid(f"num_sampled must be positive, not {num_sampled}")
    return [(num_sampled,), sizes_of(truths, "true_classes", None, num_true), (num_sampled,)]


def _check(truths: Array, num_true: int, num_sampled: int, range_max: int) -> None:
    _shapes(truths, num_true=num_true, num_sampled=num_sampled)
    if range_max < 1 or ((truths < 0) | (truths >= range_max)).any():
        raise invalid(f"true_classes must be in [0, {range_max})")


def _register(name: str, create: Callable[[int], Sampler] | None) -> None:
    """Without `create`, the sampler learns its distribution from the true classes it is shown."""

    @op(name + _ARGUMENTS, shape=_shapes, effect=Effect.ACTS)
    def kernel(
        truths: Array,
        *,
        context: Context,
        site: Site,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        seed2: int = 0,
    ) -> tuple[Array, Array, Array]:
        _check(truths, num_true, num_sampled, range_max)
        with context.resources.lock:
            progress = site.state = site.state or Progress(seed, seed2)
            if create:
                return _sample(create(range_max), progress, truths, num_sampled, unique, context)
            if progress.table is None:
                context.reserve((range_max,), truths.dtype)
                progress.table = np.ones(range_max, np.int64)
            result = _sample(
                _counted(progress.table), progress, truths, num_sampled, unique, context
            )
            np.add.at(progress.table, truths, 1)
            return result


_register("Uniform", _uniform)
_register("LogUniform", _log_uniform)
_register("LearnedUnigram", None)
_register("ThreadUnsafeUnigram", None)


_UNSHARDED = {"vocab_file": "", "num_shards": 1, "shard": 0}


def _check_unsharded(attrs: Attrs) -> None:
    if any(attrs[name] != value for name, value in _UNSHARDED.items()):
        raise unimplemented("the attributes vocab_file, num_shards and shard are not supported")


@op(
    "FixedUnigram" + _ARGUMENTS,
    shape=_shapes,
    effect=Effect.ACTS,
    ignores=_UNSHARDED,
    check=_check_unsharded,
)
def fixed_unigram(
    truths: Array,
    *,
    context: Context,
    site: Site,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    unigrams: tuple[float, ...] = (),
    seed: int = 0,
    seed2: int = 0,
) -> tuple[Array, Array, Array]:
    if num_reserved_ids + len(unigrams) != range_max:
        raise invalid(f"range_max {range_max} is not the number of reserved ids and unigrams")
    _check(truths, num_true, num_sampled, range_max)
    with context.resources.lock:
        if site.state is None:
            context.reserve((range_max,), truths.dtype)
            weights = np.zeros(range_max, np.float32)
            weights[num_reserved_ids:] = np.array(unigrams, np.float32) ** distortion
            site.state = Progress(seed, seed2, _weighted(weights))
        return _sample(site.state.table, site.state, truths, num_sampled, unique, context)


@op(
    "All" + _ARGUMENTS,
    shape=_shapes,
    effect=Effect.ACTS,
    ignores={"unique": ..., "seed": 0, "seed2": 0},
)
def all_candidates(
    truths: Array, *, context: Context, num_true: int, num_sampled: int
) -> tuple[Array, Array, Array]:
    _check(truths, num_true, num_sampled, num_sampled)
    context.reserve((num_sampled,), truths.dtype)
    candidates = np.arange(num_sampled, dtype=np.int64)
    return candidates, np.ones(truths.shape, np.float32), np.ones(num_sampled, np.float32)


@op(
    "ComputeAccidentalHits(true_classes: int64, sampled_candidates: int64)"
    " -> indices: int32, ids: int64, weights: float32",
    ignores={"seed": 0, "seed2": 0},
)
def accidental_hits(truths: Array, candidates: Array, *, num_true: int) -> tuple[Array, ...]:
    """Each true class that was also sampled: its row, and its last place among the candidates."""
    sizes_of(truths, "true_classes", None, num_true)
    sizes_of(candidates, "sampled_candidates", None)
    rows, columns = np.isin(truths, candidates).nonzero()
    order = candidates.argsort(kind="stable")
    places = order[candidates[order].searchsorted(truths[rows, columns], "right") - 1]
    return rows.astype(np.int32), places, np.full(len(rows), np.finfo(np.float32).min)
