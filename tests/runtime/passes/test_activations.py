import numpy as np
import pytest

from csm.runtime.profiling import plans
from tests.runtime.sketch import Compiled, check, normal


def cubic(g, x, factor=0.044715):
    return g.Mul(0.7978845608, g.AddV2(x, g.Mul(factor, g.Pow(x, 3.0))))


SPELLINGS = [
    ("gelu", lambda g, x: g.Mul(g.Mul(0.5, x), g.Erfc(g.Mul(g.Neg(x), 0.70710678)))),
    ("gelu", lambda g, x: g.Mul(g.Mul(0.5, x), g.AddV2(1.0, g.Erf(g.RealDiv(x, 1.41421356))))),
    ("gelu", lambda g, x: g.RealDiv(g.Mul(x, g.AddV2(g.Erf(g.Mul(x, 0.70710678)), 1.0)), 2.0)),
    ("gelu_by_tanh", lambda g, x: g.Mul(x, g.Mul(0.5, g.AddV2(1.0, g.Tanh(cubic(g, x)))))),
    ("gelu_by_tanh", lambda g, x: g.Mul(g.AddV2(g.Tanh(cubic(g, x)), 1.0), g.Mul(x, 0.5))),
    ("silu", lambda g, x: g.Mul(x, g.Sigmoid(x))),
    ("silu", lambda g, x: g.Mul(g.Sigmoid(g.Mul(1.0, x)), x)),
]
LOOKALIKES = [
    lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(1.702, x))),
    lambda g, x: g.Mul(g.Abs(x), g.Sigmoid(x)),
    lambda g, x: g.Mul(g.ReverseV2(x, [0]), g.Sigmoid(x)),
    lambda g, x: g.Mul(x, g.Mul(0.5, g.AddV2(1.0, g.Tanh(cubic(g, x, 0.045))))),
    lambda g, x: g.Mul(g.Mul(0.5, x), g.Sub(1.0, g.Erf(g.Mul(x, 0.70710678)))),
]


def listed(build, x):
    return "\n".join(plans(Compiled(build, [x]).executable, [x])[0])


@pytest.mark.parametrize(("name", "build"), SPELLINGS)
def test_each_spelling_is_one_map(name, build):
    x = np.float32([*np.linspace(-12, 12, 2001), 1e20, -1e20, np.inf, np.nan])
    check(build, x[:-4], tolerance=1e-6)
    check(build, x[-4:])
    assert f"stages={name}," in listed(build, x)


@pytest.mark.parametrize("build", LOOKALIKES)
def test_other_formulas_stay_as_they_are(rng, build):
    x = normal(rng, 50)
    check(build, x, tolerance=1e-6)
    assert "gelu" not in listed(build, x) and "silu" not in listed(build, x)


@pytest.mark.parametrize("precision", ["float32", "int16"])
@pytest.mark.parametrize(("rows", "columns"), [(1, 300), (50, 7), (20, 271)])
@pytest.mark.parametrize(("name", "activate"), SPELLINGS[::3])
def test_it_ends_a_products_epilogue(rng, name, activate, rows, columns, precision):
    first, second, bias = normal(rng, 5, 64), normal(rng, 64, columns), normal(rng, columns)

    def build(g, x):
        y = g.BiasAdd(g.MatMul(g.MatMul(x, g.weight(first)), g.weight(second)), g.weight(bias))
        return g.Mul(activate(g, y), 2.0)

    x = normal(rng, rows, 5)
    assert (
        len(
            check(build, x, precision=precision, tolerance=2e-5 if precision == "float32" else 1e-3)
        )
        == 3
    )
    assert f"activation={name}" in listed(build, x)
