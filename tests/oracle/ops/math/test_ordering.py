import itertools

import numpy as np
import pytest
import tensorflow as tf

from csm.ops.context import Site
from csm.ops.registry import find_op
from tests.oracle.edges import edges
from tests.oracle.lockstep import COMPARED
from tests.oracle.samples import FLOATS, INDICES, SIGNED, UNSIGNED, random_shape, sample

REAL = FLOATS + SIGNED + UNSIGNED


@pytest.mark.parametrize("dtype", REAL)
def test_ranking(ops, rng, dtype):
    for shape in ((), (0,), (0, 4), (5,), (2, 3, 40)):
        x = sample(rng, shape, dtype)
        for k in (-1, 0, 1, 3, 5, 40):
            ops.TopKV2(input=x, k=np.int32(k), index_type=rng.choice([np.int16, *INDICES]))
            ops.NthElement(input=x, n=np.int32(k), reverse=bool(rng.integers(2)))


def test_approx_top_k(ops, rng):
    for k in (0, 3, 7):
        ops.ApproxTopK(input=sample(rng, (4, 5, 6)), k=k)


def test_in_top_k(ops, rng):
    for k, dtype in itertools.product((0, 1, 2, 9), INDICES):
        predictions = rng.choice(edges(), (60, 4))
        targets = rng.integers(-1, 5, 60).astype(dtype)
        ops.InTopK(predictions=predictions, targets=targets, k=k)
        ops.InTopKV2(predictions=predictions, targets=targets, k=dtype(k))
    for shape in ((2, 0), (3, 2), (2,)):
        ops.InTopK(predictions=sample(rng, shape), targets=np.int32([0, 1]), k=1)


@pytest.mark.parametrize("name", ["LowerBound", "UpperBound"])
def test_bounds(ops, rng, name):
    run = getattr(ops, name)
    for dtype in REAL * 3:
        batch, length, count = random_shape(rng, 3, largest=6)
        rows, values = np.sort(sample(rng, (batch, length), dtype)), (batch, count)
        run(sorted_inputs=rows, values=sample(rng, values, dtype), out_type=rng.choice(INDICES))
    run(sorted_inputs=np.sort(edges()[None, :-1]), values=edges()[None])
    run(sorted_inputs=np.zeros((2, 2)), values=np.zeros((3, 2)))
    run(sorted_inputs=np.zeros(2), values=np.zeros(2))


def test_bucketize(ops, rng):
    for dtype, boundaries in itertools.product(FLOATS[:2] + INDICES, ([], [-1, 0, 0, 2.5], [1, 0])):
        ops.Bucketize(input=sample(rng, random_shape(rng), dtype), boundaries=boundaries)
    ops.Bucketize(input=edges(), boundaries=[0.0, 1.5])
    ops.Bucketize(input=np.float64([0.1, 0.7]), boundaries=[0.1, 0.7])
    ops.Bucketize(input=np.int64([2**25 - 1]), boundaries=[2.0**25])


def test_boosted_trees_bucketize(ops, rng):
    """TensorFlow has dropped its kernel, which was a LowerBound that stops at the last bucket."""
    features = [sample(rng, (9,)), edges(), sample(rng, (4, 1)), sample(rng, (3,)), edges()[:0]]
    boundaries = [np.float32(x) for x in ([-1, 0, 0, 2.5], [0, 1.5], [0.5], [], [1])]
    op = find_op("BoostedTreesBucketize")
    buckets = op.bind({"num_features": 5}, Site(op.name))(ops.context, [*features, *boundaries])
    for ours, values, limits in zip(buckets, features, boundaries, strict=True):
        places = tf.searchsorted(limits, values.ravel()).numpy()
        np.testing.assert_array_equal(ours, places.clip(0, max(len(limits) - 1, 0)), strict=True)
    COMPARED.add(op.name)


def test_histogram(ops, rng):
    for dtype, count in itertools.product(FLOATS[:2] + INDICES, (0, 1, 3, 7, 10)):
        for bounds in ([-2, 5], [0, 1], [-9, 9], [1, 1], [1]):
            values, bounds = sample(rng, (9, 9), dtype), np.array(bounds, dtype)
            ops.HistogramFixedWidth(values=values, value_range=bounds, nbins=np.int32(count))
    for values in (edges(), edges()[:-1], edges()[:0]):
        ops.HistogramFixedWidth(values=values, value_range=np.float32([0, 3]), nbins=np.int32(6))


def test_isotonic_regression(ops, rng):
    for dtype, shape in itertools.product((np.float64, np.int32), [(1,), (30,), (2, 9, 9)]):
        ops.IsotonicRegression(input=sample(rng, shape, dtype), output_dtype=np.float64)
