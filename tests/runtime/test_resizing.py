"""A plan that a tape gives is the one that the planner would make."""

import itertools
from unittest import mock

import numpy as np
import pytest

import csm
from csm.runtime.ir.tape import Tape
from csm.runtime.planner import Planner
from tests.runtime.random_programs import random_program
from tests.runtime.sketch import Compiled, counted, normal

LENGTHS = [5, 9, 30, 17, 8, 1, 4, 2, 64, 33, 0, 21, 130, 6, 7, 3]


def taped(function, given, hint):
    tape = Tape(given, hint)
    return tape.finish(function(tape.given))


def test_arithmetic_is_replayed_for_as_long_as_comparisons_agree():
    result, replay = taped(lambda n: [n * n - 1, max(n, 10) // 2, "text"], 12, 15)
    assert (result, replay(20), replay(9)) == ([143, 6, "text"], [399, 10, "text"], None)


@pytest.mark.parametrize(
    "learn",
    [int, float, hash, repr, range, np.zeros, np.array, lambda n: f"{n:3}", lambda n: n in {12}],
)
def test_a_value_that_the_code_has_seen_is_fixed(learn):
    _, replay = taped(lambda n: (learn(n), n)[1], 12, 15)
    assert (replay(12), replay(13)) == (12, None)


def test_what_did_not_vary_is_guarded():
    result, replay = taped(lambda n: n // 100, 12, 15)
    assert (result, replay(99), replay(100)) == (0, 0, None)


def sizes_of(g, x):
    return g.Unpack(g.Shape(x), num=3)


def transformer(g, x):
    rng = np.random.default_rng(0)
    batch, length, _ = sizes_of(g, x)
    x = g.AddV2(x, g.GatherV2(g.weight(normal(rng, 200, 8)), g.Range(0, length, 1), 0))
    mask = g.MatrixBandPart(g.Fill(g.Pack([length, length]), True), -1, 0)
    for _ in range(5):
        q, k, v = [
            g.Reshape(
                g.BatchMatMulV2(x, g.weight(normal(rng, 8, 8))), g.Pack([batch, length, 2, 4])
            )
            for _ in range(3)
        ]
        scores = g.SelectV2(mask, g.Einsum([q, k], equation="bqhd,bkhd->bhqk"), -1e9)
        mixed = g.Einsum([g.Softmax(scores), v], equation="bhqk,bkhd->bqhd")
        x = g.Tanh(g.AddV2(x, g.Reshape(mixed, g.Shape(x))))
    return g.Mean(x, [1])


def recurrent(g, x):
    def step(g, i, x, state):
        return [x, g.Tanh(g.AddV2(state, g.GatherV2(x, i, 1)))]

    return counted(g, sizes_of(g, x)[1], step, x, g.Sum(x, [1]))[1]


def sliced(g, x):
    half = g.FloorDiv(sizes_of(g, x)[1], 2)
    return g.Neg(g.StridedSlice(x, g.Pack([0, half]), [0, -1], [1, 1], end_mask=1))


def by_parity(g, x):
    parity = g.FloorMod(sizes_of(g, x)[1], 2)
    y = g.branch(g.Equal(parity, 0), lambda g, x: g.Abs(x), lambda g, x: g.Neg(x), x)[0]
    return g.Sum(y, g.Mul(parity, 2))


def with_a_segment(g, x):
    rows = g.GatherNd(x, g.Where(g.Greater(g.Sum(x, [2]), 0.0)))
    factor = g.Cast(g.Size(x), DstT=csm.DType.float32)
    return g.Mul(g.MatMul(rows, rows, transpose_a=True), factor)


def in_numpy(g, x):
    return g.Atan2(g.Tile(x, g.Pack([1, 1, sizes_of(g, x)[0]])), 2.0)


def compare(build, examples):
    """Gives how often the planner itself ran."""
    used, lower, plannings = Compiled(build, examples[:1]), Planner._lower, itertools.count()

    def counting(*given):
        next(plannings)
        return lower(*given)

    with mock.patch.object(Planner, "_lower", counting):
        answers = [used(x) for x in examples]
    fresh = Compiled(build, examples[:1])
    with mock.patch.object(Planner, "_resized", return_value=None):
        for x, answer in zip(examples, answers, strict=True):
            np.testing.assert_array_equal(answer[0], fresh(x)[0], strict=True)
            assert used.kernels(x) == fresh.kernels(x)
    return next(plannings)


@pytest.mark.parametrize(
    "build", [transformer, recurrent, sliced, by_parity, with_a_segment, in_numpy]
)
def test_any_size_gives_what_a_fresh_plan_would(rng, build):
    compare(build, [normal(rng, rng.integers(1, 4), n, 8) for n in LENGTHS * 2])


@pytest.mark.parametrize("build", [transformer, recurrent, sliced, in_numpy])
def test_most_new_lengths_need_no_planning(rng, build):
    assert compare(build, [normal(rng, 2, n, 8) for n in rng.permutation(range(70, 100))]) <= 10


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(rng, seed):
    shapes = [(batch, size, size, 32) for size in (9, 13, 17, 11) for batch in (2, 3)]
    compare(random_program(seed, 32), [normal(rng, *shape) for shape in shapes])


def test_a_tape_goes_with_the_shapes_of_the_weights(rng):
    model = Compiled(lambda g, x: g.MatMul(x, g.weight(normal(rng, 3, 2))), [normal(rng, 1, 3)])
    for rows in range(2, 8):
        model(normal(rng, rows, 3))
    model.variables["weight0"].assign(weights := normal(rng, 3, 5))
    x = normal(rng, 9, 3)
    np.testing.assert_allclose(model(x)[0], x @ weights, 1e-5, 1e-5)


def test_a_size_that_is_refused_is_refused_in_the_same_words(rng):
    model = Compiled(lambda g, x: g.Reshape(x, [-1, 2]), [normal(rng, 2)])
    for size in range(4, 20, 2):
        model(normal(rng, size))
    with pytest.raises(csm.Error, match=r"Reshape node .*\[21\]"):
        model(normal(rng, 21))
