import math

import numpy as np
import pytest

from csm.dtypes import DType
from csm.stablehlo import idioms
from csm.stablehlo.building import Builder, constant
from tests.runtime.sketch import Compiled

FUNCTIONS = {"Erfc": math.erfc, "Sigmoid": lambda x: 1 / (1 + math.exp(-x))}


def spelled(apply, pattern, leaf):
    if type(pattern) is not tuple:
        return leaf(pattern)
    return apply(pattern[0], *[spelled(apply, part, leaf) for part in pattern[1:]])


@pytest.mark.parametrize(("op", "pattern"), idioms._IDIOMS.values())
def test_a_pattern_computes_its_op(op, pattern):
    def build(g, x):
        return spelled(
            lambda name, *xs: getattr(g, name)(*xs), pattern, lambda y: y if type(y) is float else x
        )

    x = np.linspace(-9, 9, 721, dtype=np.float32)
    (result,) = Compiled(build, [x], optimize=False)(x)
    np.testing.assert_allclose(result, [*map(FUNCTIONS[op], x.tolist())], 1e-5)


@pytest.mark.parametrize(("op", "pattern"), idioms._IDIOMS.values())
@pytest.mark.parametrize("one", [1.0, 1.001])
def test_only_the_very_pattern_is_condensed(op, pattern, one):
    build = Builder()
    x = build.argument(DType.float32, (5,))
    whole = spelled(
        build, pattern, lambda y: constant(y * one, DType.float32) if type(y) is float else x
    )
    assert idioms.condensed(build, whole).origin == ((op, [x]) if one == 1 else whole.origin)


def test_a_pattern_has_one_argument():
    build = Builder()
    x, other = [build.argument(DType.float32, (5,)) for _ in range(2)]
    turns = iter([other, *[x] * 500])
    whole = spelled(
        build,
        idioms._IDIOMS["SelectV2"][1],
        lambda y: constant(y, DType.float32) if type(y) is float else next(turns),
    )
    assert idioms.condensed(build, whole) is whole
