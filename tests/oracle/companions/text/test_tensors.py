"""The ops that work on tokens, or on scores."""

import itertools

import numpy as np
import pytest

from csm import Code
from tests.oracle.companions.text.samples import splits, strings, text_op, texts


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_trimming(ops, rng, count):
    lengths = rng.integers(9, size=(count, 40))
    for most, dtype in [
        (-1, np.int32),
        (0, np.int64),
        (7, np.int32),
        (12, np.int64),
        (99, np.int64),
    ]:
        values = [texts(rng, n, 2) if most == 7 else np.arange(n) for n in lengths.sum(axis=1)]
        for name in ("RoundRobinTrim", "RoundRobinGenerateMasks"):
            text_op(ops, name)(
                max_sequence_length=np.int32(most),
                input_values=values,
                input_row_splits=[splits(row, dtype) for row in lengths],
            )


@pytest.mark.parametrize("width", [1, 2, 4])
def test_ngrams(ops, rng, width):
    lengths = rng.integers(7, size=12)
    tokens, nested = texts(rng, lengths.sum(), 3), [splits([5, 0, 7]), splits(lengths)]
    for values, rows in [
        (tokens, nested),
        (tokens, nested[1:]),
        (tokens[:24].reshape(2, 3, 4), []),
    ]:
        text_op(ops, "NgramsStringJoin")(
            input_values=values, input_row_splits=rows, width=width, axis=-1, string_separator="é"
        )


@pytest.mark.parametrize(("length", "bits"), [(16, 24), (1, 3), (3, 40)])
def test_binarize(ops, rng, length, bits):
    text_op(ops, "Utf8Binarize")(
        input_tokens=texts(rng, 80, 4), word_length=length, bits_per_char=bits, replacement_char=63
    )


def intervals(rng, lengths, name):
    rows = [np.cumsum(rng.integers(4, size=2 * n)) for n in lengths]
    bounds = np.concatenate(rows).astype(np.int32)
    return {
        f"input_{name}_{side}_{part}": value
        for side, offsets in {"begin": bounds[::2], "end": bounds[1::2]}.items()
        for part, value in {"offsets": offsets, "row_splits": splits(lengths)}.items()
    }


def test_tags(ops, rng):
    token_counts, span_counts = rng.integers(7, size=(2, 400))
    tokens = intervals(rng, token_counts, "token")
    for strict in (False, True):
        text_op(ops, "OffsetsToBoiseTags")(
            **tokens,
            **intervals(rng, span_counts, "span"),
            input_span_type=texts(rng, span_counts.sum(), 3),
            input_span_type_row_splits=splits(span_counts),
            input_use_strict_boundary_mode=np.array(strict),
        )
    tags = rng.choice(strings(["O", "O", "B-", "I-", "E-", "S-", "x"]), token_counts.sum())
    text_op(ops, "BoiseTagsToOffsets")(
        **tokens,
        input_boise_tags=tags + texts(rng, len(tags), 3),
        input_boise_tags_row_splits=splits(token_counts),
    )


@pytest.mark.parametrize("flags", [*itertools.product([False, True], repeat=3)], ids=str)
def test_constrained_sequence(ops, rng, flags):
    names = ["use_viterbi", "use_log_space", "use_start_and_end_states"]
    size = 4 + flags[2]
    for restricts, weighs, has_ties in itertools.product([False, True], repeat=3):
        draw = (lambda shape: rng.integers(3, size=shape)) if has_ties else rng.random
        given = {
            "scores": draw((30, 7, 4)).astype(np.float32),
            "sequence_lengths": rng.integers(8, size=30),
            "allowed_transitions": rng.random((size * restricts, size)) < 0.55,
            "transition_weights": draw((size * weighs, size)).astype(np.float32),
            **dict(zip(names, flags, strict=True)),
        }
        ops.ConstrainedSequence(**given)
    ops.ConstrainedSequence(
        **given | {"scores": given["scores"][0], "sequence_lengths": np.int32(5)}
    )
    too_short = given | {"scores": given["scores"][:, :2]}
    assert ops.ConstrainedSequence(**too_short) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("forest", [False, True])
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_spanning_trees(ops, rng, forest, dtype):
    scores = (rng.normal(size=(40, 12, 12)) * 3).astype(dtype)
    sizes = rng.integers(1, 13, 40, np.int32)
    ops.MaxSpanningTree(num_nodes=sizes, scores=scores, forest=forest)
    assert ops.MaxSpanningTree(num_nodes=sizes + 12, scores=scores) == Code.INVALID_ARGUMENT
    for row in scores[:20, None, :4, :4] if dtype != np.int32 else ():
        row[rng.random(row.shape) < 0.5] = -np.inf
        ops.MaxSpanningTree(num_nodes=np.int32([4]), scores=row, forest=forest)


@pytest.mark.parametrize("alpha", [-1, 0, 0.3, 1, 2])
def test_rouge(ops, rng, alpha):
    lengths = np.append(rng.integers(8, size=(2, 60)), [[150], [90]], axis=1)
    for choices in (np.arange(4), strings([*"abc", b"\xff"])):
        ops.RougeL(
            hyp_values=rng.choice(choices, lengths[0].sum()),
            hyp_splits=splits(lengths[0]),
            ref_values=rng.choice(choices, lengths[1].sum()),
            ref_splits=splits(lengths[1]),
            alpha=np.float32(alpha),
        )
