import numpy as np
import pytest

from csm.runtime.profiling import plans
from tests.runtime.sketch import Compiled, check, normal


def spelt(g, x, floor=-np.inf, axis=-1, over=None):
    top = g.Maximum(floor, g.Max(x if over is None else over, [axis], keep_dims=True))
    powers = g.Exp(g.Sub(x, top))
    return g.RealDiv(powers, g.Sum(powers, [axis], keep_dims=True))


def by_op(g, x):
    return g.Softmax(x)


def stages(build, x):
    lines = plans(Compiled(build, [x]).executable, [x])[0]
    return " ".join(line.partition("#")[0] for line in lines)


@pytest.mark.parametrize("build", [by_op, spelt])
@pytest.mark.parametrize("shape", [(1, 2), (3, 8), (2, 5, 37), (9, 1500)])
def test_each_spelling_is_one_map(rng, build, shape):
    x = 10 * normal(rng, *shape)
    check(build, x, tolerance=1e-6)
    assert "stages=softmax," in stages(build, x)


@pytest.mark.parametrize("length", [3, 16, 21])
@pytest.mark.parametrize("oddity", [np.nan, np.inf, -np.inf, 3e38, -3e38])
def test_odd_values_stay_in_their_rows(rng, length, oddity):
    x = normal(rng, 7, length)
    x[1, 0], x[2, -1], x[5] = oddity, oddity, oddity
    check(by_op, x, tolerance=1e-6)


def test_what_is_masked_weighs_nothing(rng):
    x = normal(rng, 5, 20)
    x[:, 3], x[:, 18] = -1e9, -np.inf
    assert not Compiled(by_op, [x])(x)[0][:, [3, 18]].any()


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: spelt(g, x, floor=200.0),
        lambda g, x: spelt(g, x, axis=0),
        lambda g, x: spelt(g, x, over=g.Mul(x, 300.0)),
        lambda g, x: g.LogSoftmax(x),
    ],
)
def test_other_formulas_stay_as_they_are(rng, build):
    x = normal(rng, 9, 9)
    check(build, x, tolerance=1e-6)
    assert "softmax" not in stages(build, x)
