"""The reducer of JAX's argmax is recognised, and must give what running it gives."""

import numpy as np
import pytest

from csm.dtypes import DType
from csm.ops.xla.reductions import reduce_several
from csm.stablehlo.computations import Computation
from tests.runtime.sketch import Compiled, Sketch


def reducer(comparison):
    g = Sketch()
    x, i, y, j = [g.argument(dtype) for dtype in (DType.float32, DType.int32) * 2]
    wins = g.LogicalOr(getattr(g, comparison)(x, y), g.NotEqual(x, x))
    leads = g.LogicalOr(wins, g.LogicalAnd(g.Equal(x, y), g.Less(i, j)))
    g.finish([g.SelectV2(wins, x, y), g.SelectV2(leads, i, j)])
    return Computation(g.graph, None)


@pytest.mark.parametrize("comparison", ["Greater", "Less"])
@pytest.mark.parametrize("start", [-np.inf, np.inf, 0])
@pytest.mark.parametrize("step", [1, -1])
def test_picking(comparison, start, step):
    x = np.random.default_rng(0).choice(np.float32([0, 1, 2, np.inf, -np.inf, np.nan]), (500, 3))
    inputs = [x, np.broadcast_to(np.arange(3, dtype=np.int32)[::step], x.shape)]
    initial = [np.array(start, np.float32), np.array(0, np.int32)]
    quick, plain = reducer(comparison), reducer(comparison)
    assert quick.pick
    plain.pick, context = None, Compiled(lambda g: 0, []).context()
    results = [
        reduce_several(inputs, initial, dimensions_to_reduce=(1,), reducer=body, context=context)
        for body in (quick, plain)
    ]
    np.testing.assert_equal(*results)
