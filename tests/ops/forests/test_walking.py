"""However the rows go down the trees, they get what a plain evaluator gives."""

import numpy as np
import pytest

from csm import Code, Error
from csm.ops.forests import loading
from tests.ops.forests.growing import Forest, as_inputs, draw_rows, message
from tests.ops.forests.running import Loaded

SHAPES = {
    "shallow": {},
    "deep": {"trees": 3, "depth": 10},
    "stumps": {"trees": 20, "depth": 1},
    "only leaves": {"depth": 0},
    "no trees": {"trees": 0},
    "tested": {"columns": range(10), "obliques": True},
    "shares": {"classes": 3},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_reach_their_leaves(rng, shape):
    forest, rows = Forest(rng, **SHAPES[shape]), draw_rows(rng, 77)
    leaves, predictions = forest.leaves(rows), forest.predictions(rows)
    loaded = Loaded(forest.files(shards=3, compressed=True))
    for count in (0, 1, 8, 77):
        inputs = as_inputs(rows[:count])
        np.testing.assert_array_equal(loaded.leaves(inputs), leaves[:count], strict=True)
        np.testing.assert_array_equal(loaded.predict(inputs), predictions[:count], strict=True)


@pytest.mark.parametrize("shape", [(60, 3), (30, 5), (6, 8, [0, 2, 3, 6])], ids=str)
def test_a_sweep_gives_the_bits_of_a_walk(rng, monkeypatch, shape):
    forest, rows, sweepers = Forest(rng, *shape), draw_rows(rng, 533), []
    build = loading.sweeper_for
    monkeypatch.setattr(loading, "sweeper_for", lambda *parts: sweepers.append(build(*parts)))
    walked = Loaded(forest.files()).predict(as_inputs(rows))
    np.testing.assert_array_equal(walked[:20], forest.predictions(rows[:20]))
    assert sweepers[0].fewest_rows < 256
    monkeypatch.undo()
    for threads in (1, 2, 3):
        loaded = Loaded(forest.files(), threads)
        for count in (40, 256, 512, 533):
            np.testing.assert_array_equal(loaded.predict(as_inputs(rows[:count])), walked[:count])


def test_inputs_need_not_be_contiguous(rng):
    loaded, inputs = Loaded(Forest(rng, columns=range(10)).files()), as_inputs(draw_rows(rng, 30))
    strided = {name: x.repeat(2, 0)[::2] for name, x in inputs.items()}
    np.testing.assert_array_equal(loaded.predict(strided), loaded.predict(inputs))


def test_a_tree_may_be_as_deep_as_it_is_large(rng):
    forest, depth = Forest(rng, trees=1), 100_000
    split, leaf = message({3: {2: 0, 3: {2: {1: 0.0}}}}), message({2: {1: 1.0}})
    forest.records = [split, leaf] * depth + [leaf]
    inputs = as_inputs(draw_rows(rng, 9))
    inputs["numerical_features"][:, 0] = [1, -1] * 4 + [1]
    assert Loaded(forest.files()).leaves(inputs).ravel().tolist() == [depth, 0] * 4 + [depth]

    loaded = Loaded(forest.files())
    many = as_inputs(draw_rows(rng, 1) * 20_000)
    many["numerical_features"][:] = 1
    with pytest.raises(Error) as caught:
        loaded.predict(many, timeout=0.02)
    assert caught.value.code is Code.DEADLINE_EXCEEDED


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("numerical_features", lambda x: x[:, 1:], "a matrix of 3 columns"),
        ("numerical_features", lambda x: x[0], "a matrix of 3 columns"),
        ("boolean_features", lambda x: x[1:], "one number of rows"),
        ("categorical_set_int_features_values", lambda x: x[1:], "do not fit"),
        ("categorical_set_int_features_values", lambda x: x[None], "rank 1"),
        ("categorical_set_int_features_row_splits_dim_1", lambda x: x[1:], "hold 2 sets"),
        ("categorical_set_int_features_row_splits_dim_1", lambda x: x - 1, "do not fit"),
        ("categorical_set_int_features_row_splits_dim_1", lambda x: x[::-1], "do not fit"),
        ("categorical_set_int_features_row_splits_dim_2", lambda x: x // 2, "hold 2 sets"),
        ("categorical_set_int_features_row_splits_dim_2", lambda x: x[:0], "one number of rows"),
    ],
)
def test_inputs_that_do_not_fit(rng, name, change, complaint):
    loaded, inputs = Loaded(Forest(rng).files()), as_inputs(draw_rows(rng, 5))
    with pytest.raises(Error, match=complaint) as caught:
        loaded.predict(inputs | {name: change(inputs[name])})
    assert caught.value.code is Code.INVALID_ARGUMENT
