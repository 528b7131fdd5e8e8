import numpy as np

from tests.runtime.sketch import Compiled, check, normal


def test_twin_operations_run_once_unless_their_attributes_differ(rng):
    def build(g, x):
        flags = (False, False, True)
        return [g.Tanh(g.MatMul(x, x, transpose_a=flag)) for flag in flags]

    assert check(build, normal(rng, 6, 6)).count("Product") == 2


def test_twin_results_are_separate_arrays(rng):
    x = normal(rng, 4)
    first, second, *shapes = Compiled(
        lambda g, x: [g.Neg(x), g.Neg(x), g.Shape(x), g.Shape(x)], [x]
    )(x)
    first += 1
    shapes[0] += 1
    np.testing.assert_array_equal(second, -x)
    assert shapes[1].tolist() == [4]


def test_a_twin_inside_a_loop_sees_the_loop_s_own_state(rng):
    def step(g, i, x):
        return [g.AddV2(i, 1), g.AddV2(g.Tanh(x), g.Tanh(x))]

    def build(g, x):
        _, y = g.loop(lambda g, i, x: g.Less(i, 3), step, 0, x)
        return [g.Tanh(x), g.Tanh(y)]

    check(build, normal(rng, 5))
