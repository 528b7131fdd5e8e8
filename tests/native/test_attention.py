import tracemalloc

import numpy as np
import pytest

from csm.dtypes import DType
from tests.runtime.sketch import Compiled, check, normal, sizes


def attend(g, q, k, v, weigh):
    return g.BatchMatMulV2(g.Softmax(weigh(g.BatchMatMulV2(q, k, adj_y=True))), v)


@pytest.mark.parametrize("queries", [1, 3, 7, 97, 203])
@pytest.mark.parametrize("mask", ["none", "added", "selected", "dense"])
def test_masks(rng, queries, mask):
    keys, depth, width = sizes(rng, 3, 70)
    q, k, v = [normal(rng, 2, 3, *x) for x in ((queries, depth), (keys, depth), (keys, width))]
    m = normal(rng, *{"added": (2, 1, 1, keys), "dense": (2, 3, queries, keys)}.get(mask, (keys,)))

    def build(g, q, k, v, m):
        weighers = {
            "none": lambda x: g.Mul(x, 0.125),
            "selected": lambda x: g.SelectV2(g.Greater(m, -0.5), x, -1e9),
        }
        return attend(g, q, k, v, weighers.get(mask, lambda x: g.AddV2(x, m)))

    assert check(build, q, k, v, m)[-1] == "Attention"


@pytest.mark.parametrize(("batch", "queries", "heads"), [(2, 130, 3), (1, 1, 4), (3, 5, 1)])
def test_heads_are_merged_as_they_are_written(rng, batch, queries, heads):
    q, k, v = [normal(rng, batch, n, heads, 20) for n in (queries, 37, 37)]

    def build(g, q, k, v):
        weights = g.Softmax(g.Einsum([q, k], equation="bqhd,bkhd->bhqk"))
        mixed = g.Einsum([weights, v], equation="bhqk,bkhd->bqhd")
        return g.Reshape(mixed, [batch, queries, heads * 20])

    assert check(build, q, k, v) == ["Attention"]


@pytest.mark.parametrize(("keys", "depth"), [(2100, 24), (1100, 2000)])
def test_many_keys(rng, keys, depth):
    q, k, v = normal(rng, 2, 200, depth), *normal(rng, 2, 2, keys, depth)
    kernels = check(lambda g, *qkv: attend(g, *qkv, lambda x: g.Mul(x, 0.02)), q, k, v)
    assert kernels == ["Attention"]


@pytest.mark.parametrize("shared", [(2, 2, 1), (1, 1, 1)])
def test_heads_share_keys_and_values(rng, shared):
    q, k, v = normal(rng, 2, 2, 3, 40, 16), normal(rng, *shared, 9, 16), normal(rng, *shared, 9, 8)
    assert check(lambda g, *qkv: attend(g, *qkv, lambda x: x), q, k, v) == ["Attention"]


def test_weights_need_not_be_a_softmax(rng):
    def build(g, q, k, v):
        return g.AddV2(g.BatchMatMulV2(g.Tanh(g.BatchMatMulV2(q, k, adj_y=True)), v), q)

    assert check(build, *[normal(rng, 2, n, 11) for n in (120, 33, 33)]) == ["Attention"]


def test_weights_that_are_also_a_result_stay_whole(rng):
    def build(g, x):
        weights = g.Softmax(g.BatchMatMulV2(x, x, adj_y=True))
        return [g.BatchMatMulV2(weights, x), weights]

    assert check(build, normal(rng, 2, 9, 4)) == ["Product", "Chain", "Product"]


def test_a_row_that_is_wholly_masked_is_nan_and_spares_the_others(rng):
    x, mask = normal(rng, 2, 9, 4), np.zeros((9, 1), np.float32)
    mask[4] = -np.inf
    check(lambda g, x, m: attend(g, x, x, x, lambda scores: g.AddV2(scores, m)), x, mask)


def causal_by_comparison(g, n):
    places = g.Range(0, n, 1)
    return g.GreaterEqual(g.ExpandDims(places, 1), places)


def causal_by_band(g, n):
    return g.MatrixBandPart(g.Fill([1, n, n], True), -1, 0)


def causal_by_band_of_floats(g, n):
    return g.Cast(g.MatrixBandPart(g.Fill([n, n], 1.0), -1, 0), DstT=DType.bool)


def causal_by_sums(g, n):
    ones = g.Fill([1, n, n], 1)
    return g.GreaterEqual(g.Cumsum(ones, -2), g.Cumsum(ones, -1))


CAUSAL = [causal_by_comparison, causal_by_band, causal_by_band_of_floats, causal_by_sums]


def causal_attention(mask, n):
    return lambda g, x: attend(g, x, x, x, lambda scores: g.SelectV2(mask(g, n), scores, -1e9))


@pytest.mark.parametrize("mask", CAUSAL)
def test_causal_masks(rng, mask):
    assert check(causal_attention(mask, 1100), normal(rng, 2, 1100, 4))[-1] == "Attention"


@pytest.mark.parametrize("mask", CAUSAL)
def test_memory_grows_with_the_length_and_not_its_square(rng, mask):
    n = 8200
    x = normal(rng, 2, n, 1)
    compiled = Compiled(causal_attention(mask, n), [x], threads=2)
    tracemalloc.start()
    try:
        (y,) = compiled(x)
        assert tracemalloc.get_traced_memory()[1] < n * n // 4
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(y[:, 0], x[:, 0], 1e-6)
