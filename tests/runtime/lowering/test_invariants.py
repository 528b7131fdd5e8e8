"""Work on constants and weights is done once for a function, wherever it stands."""

from unittest import mock

import numpy as np
import pytest

from csm.runtime.lowering import folding
from tests.runtime.sketch import Compiled, check, counted, normal


@pytest.mark.parametrize("source", ["weight", "constant"])
def test_a_weight_that_is_prepared_in_a_loop_is_shared_by_all_plans(rng, source):
    w, x = normal(rng, 200, 200) / 15, normal(rng, 3, 200)

    def body(g, i, x, w):
        return g.MatMul(x, g.Sin(g.Mul(w, 0.5))), w

    def build(g, x):
        return counted(g, 2, body, x, getattr(g, source)(w))[0]

    check(build, x)
    run = Compiled(build, [x])
    run(x)
    with mock.patch.object(folding, "Output") as derived:
        run(x[:1])
    held = [array for plan in run.executable.plans.values() for array in plan.bindings.current]
    assert len({id(array) for array in held if array is not None and array.size > 1000}) == 1
    assert not derived.called


def test_a_variable_that_gets_its_value_late_becomes_a_weight(rng):
    w, x = normal(rng, 4, 4), normal(rng, 2, 4)
    run = Compiled(lambda g, x: g.MatMul(x, g.Sin(g.weight(w))), [x])
    run.variables["weight0"].clear()
    with pytest.raises(Exception, match="no value yet"):
        run(x)
    run.variables["weight0"].assign(w)
    np.testing.assert_allclose(run(x)[0], x @ np.sin(w), 1e-5, 1e-6)
    assert run.kernels(x) == ["Product"]
