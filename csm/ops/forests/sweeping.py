"""Lay shallow trees out for `_sweeper`, where that would be faster than walking down them."""

import numpy as np

from csm.dtypes import Array
from csm.ops.forests._sweeper import MOST_DEPTH, MOST_ROWS, Sweeper
from csm.ops.forests.parts import Feature, Kind, Scores, Sweep, Trees

# Rough costs in cycles: of a step of a walk; and in a sweep, of a mask and of a row in a tree.
_STEP, _MASK, _LEAF = 4, 5, 3


def sweeper_for(features: list[Feature], trees: Trees, scores: Scores) -> Sweeper | None:
    if trees.has_tests or scores.values.shape[1] > 1 or trees.depths.max(initial=0) > MOST_DEPTH:
        return None
    saving = _STEP * int(trees.depths.sum()) - (_LEAF - 1) * len(trees.roots)  # for each row
    categories = np.array([x.categories + 1 if x.kind is Kind.CATEGORY else 0 for x in features])
    sizes = 1 << trees.depths.astype(np.int64)
    masks = int(sizes.sum()) + len(trees.nodes) // 2 + int(categories.sum())
    if _MASK * (masks + len(trees.words)) >= saving * MOST_ROWS:
        return None
    starts = np.cumsum(sizes) - sizes
    splits, places, leaves = _complete(trees, starts, int(sizes.sum()))
    is_number = categories[splits["slot"] // 2] == 0

    # Mask 0 holds no row. Each slot then has a run of masks, and each bitmap one more.
    keys = splits["slot"][is_number].astype(np.int64) << 32 | splits["threshold"][is_number]
    ordered = np.sort(keys)
    ordered = ordered[np.diff(ordered, prepend=-1) != 0]
    thresholds = np.bincount(ordered >> 32, minlength=2 * len(features))
    runs = np.where(thresholds, thresholds + 1, 0)
    runs[::2] += categories
    firsts = 1 + np.cumsum(runs) - runs
    ranks = ordered.searchsorted(keys) - (np.cumsum(thresholds) - thresholds)[keys >> 32]
    counts, members = _members(splits[~is_number], trees.words, categories, firsts)
    unions = np.argsort(counts, kind="stable")  # so that the loop over members is predictable
    conditions = np.zeros(len(leaves), int)
    conditions[places[is_number]] = firsts[keys >> 32] + ranks + 1
    conditions[places[~is_number][unions]] = 1 + runs.sum() + np.arange(len(unions))
    sweep = Sweep(
        runs=np.stack([firsts, runs, thresholds], 1),
        thresholds=ordered & 0xFFFFFFFF,
        unions=np.stack([np.cumsum(counts) - counts, counts], 1)[unions],
        members=members,
        depths=trees.depths,
        conditions=conditions,
        columns=scores.columns[leaves],
        values=scores.values[leaves, 0],
    )
    return Sweeper(sweep, fewest_rows=(_MASK * masks + 2 * len(members)) / saving)


def _complete(trees: Trees, starts: Array, size: int) -> tuple[Array, Array, Array]:
    """The splits and their places in complete trees, and the leaf at the end of each path."""
    splits, places, leaves = [], [], np.zeros(size, int)
    at, paths = trees.roots, starts
    for depth in range(MOST_DEPTH + 1):
        nodes = trees.nodes[at]
        is_leaf = nodes["child"] == at
        leaves[paths[is_leaf]] = nodes["threshold"][is_leaf] - 1
        nodes, paths = nodes[~is_leaf], paths[~is_leaf]
        splits.append(nodes)
        places.append(paths + (1 << depth))
        at = np.concatenate([nodes["child"], nodes["child"] + 1])
        paths = np.concatenate([paths, paths + (1 << depth)])
    return np.concatenate(splits), np.concatenate(places), leaves


def _members(splits: Array, words: Array, categories: Array, firsts: Array) -> tuple[Array, Array]:
    """How many categories each split's bitmap holds, and the masks of them all."""
    sizes = categories[splits["slot"] // 2]
    lengths = (sizes + 31) // 32
    starts = np.cumsum(lengths) - lengths
    bitmaps = words[np.repeat(splits["mask"] - starts, lengths) + np.arange(lengths.sum())]
    bits = np.flatnonzero(np.unpackbits(bitmaps.astype("<u4").view(np.uint8), bitorder="little"))
    owners = np.repeat(np.arange(len(splits)), lengths)[bits // 32]
    bits -= 32 * starts[owners]
    is_real = bits < sizes[owners]
    owners, bits = owners[is_real], bits[is_real]
    return np.bincount(owners, minlength=len(splits)), firsts[splits["slot"][owners]] + bits
