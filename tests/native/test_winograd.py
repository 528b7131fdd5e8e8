import numpy as np
import pytest

from tests.runtime.sketch import Compiled, check, normal

PLAIN = {"strides": (1, 1, 1, 1), "padding": "SAME"}


def convolved(x, w, **options):
    run = Compiled(lambda g, x: g.Conv2D(x, g.weight(w), **PLAIN), [x], **options)
    assert run.kernels(x)[-1] == ("Winograd" if x.dtype == np.float32 else "NumPy")
    return run(x)[0]


def exactly(x, w):
    return convolved(x.astype(np.float64), w.astype(np.float64), optimize=False)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("suspects", [0, 0.002, 0.5])
@pytest.mark.parametrize(
    ("batch", "height", "width", "channels", "filters"),
    [(1, 13, 16, 33, 35), (3, 9, 8, 32, 64), (1, 25, 27, 64, 70), (1, 4, 500, 67, 32)],
)
def test_with_an_epilogue(rng, padding, suspects, batch, height, width, channels, filters):
    w, bias = normal(rng, 3, 3, channels, filters), normal(rng, filters)
    trim = 2 * (padding == "VALID")

    def build(g, x, skip):
        y = g.Conv2D(x, g.weight(w), strides=(1, 1, 1, 1), padding=padding)
        return g.Relu(g.AddV2(g.BiasAdd(y, bias), skip))

    x = normal(rng, batch, height, width, channels)
    x[rng.random(x.shape[:3]) < suspects, 0] = np.inf
    skip = normal(rng, batch, height - trim, width - trim, filters)
    assert check(build, x, skip, tolerance=1e-5) == ["Winograd"]


@pytest.mark.parametrize("place", [(0, 7, 8, 3), (0, 6, 5), (0, 0, 0, 0)])
@pytest.mark.parametrize("outlier", [1e4, 1e9, 1e36])
def test_an_error_is_in_proportion_to_the_terms_of_its_own_sum(rng, place, outlier):
    x, w = normal(rng, 1, 16, 16, 32), normal(rng, 3, 3, 32, 48)
    x[place], w[0, 1, [0, 3]] = outlier, 1e-9
    error = np.abs(convolved(x, w) - exactly(x, w))
    plain_sum_s_bound = 9 * 32 * np.finfo(np.float32).eps / 2
    assert (error <= plain_sum_s_bound * exactly(np.abs(x), np.abs(w))).all()


def test_a_sum_that_is_finite_does_not_overflow_on_the_way(rng):
    x, w = 3e38 * np.sign(normal(rng, 1, 16, 16, 32)), normal(rng, 3, 3, 32, 32) / 1000
    np.testing.assert_allclose(convolved(x, w) / 1e36, exactly(x, w) / 1e36, atol=1e-4)


def test_sums_of_numbers_of_one_sign_keep_it(rng):
    x, w = np.maximum(normal(rng, 1, 16, 16, 32), 0), rng.random((3, 3, 32, 32), np.float32)
    x[0, 4:9, 3:8], w[:, :2] = 0, 1e-12
    y = convolved(x, w)
    np.testing.assert_allclose(y, exactly(x, w), 1e-5)
    assert not y[0, 5:8, 4:7].any()


def test_a_causal_filter_does_not_see_the_next_line(rng):
    x, w = normal(rng, 1, 16, 16, 32), normal(rng, 3, 3, 32, 32)
    w[2] = 0
    other = np.concatenate([x[:, :9], 100 * x[:, 9:]], 1)
    np.testing.assert_array_equal(convolved(x, w)[:, :9], convolved(other, w)[:, :9])


def test_the_guard_follows_an_assignment(rng):
    x, w = normal(rng, 1, 16, 16, 32), normal(rng, 3, 3, 32, 32)
    run = Compiled(lambda g, x: g.Conv2D(x, g.weight(w), **PLAIN), [x])
    run(x)
    w = w.copy()
    w[1, 1, 0, 0] = np.inf
    run.variables["weight0"].assign(w)
    np.testing.assert_array_equal(run(x)[0][..., 0], np.inf * x[..., 0])
