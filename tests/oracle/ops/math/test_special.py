import numpy as np
import pytest

from tests.oracle.edges import edge_pairs, edges
from tests.oracle.samples import sample

BESSEL = [f"Bessel{kind}{order}" for kind in "IJKY" for order in "01"]
SCALED = [f"Bessel{kind}{order}e" for kind in "IK" for order in "01"]
INTEGRALS = ["Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence"]
DTYPES = (np.float32, np.float64)


def spread(rng, shape, largest=60.0):
    """Positive values of all sizes."""
    return np.exp(rng.uniform(np.log(1e-3), np.log(largest), shape))


@pytest.mark.parametrize("name", ["Lgamma", "Digamma", *BESSEL, *SCALED, *INTEGRALS])
def test_functions_of_one_value(ops, rng, name):
    run = getattr(ops, name)
    for dtype in DTYPES:
        run(x=spread(rng, (20, 20)).astype(dtype))
        run(x=sample(rng, (), dtype))
        run(x=sample(rng, (0,), dtype))
    run(x=-spread(rng, 200))
    # At the infinities these have limits, which csm gives. TensorFlow gives NaN.
    has_limits = name in ("BesselJ0", "BesselJ1", "BesselY0", "BesselY1", "Spence")
    run(x=edges(np.float64)[: -3 if has_limits else None])
    if name not in INTEGRALS:
        run(x=spread(rng, 20, 5).astype(np.float16))


def test_quantiles(ops, rng):
    for dtype in DTYPES:
        ops.Ndtri(x=rng.random(200).astype(dtype))
        ops.Ndtri(x=np.logspace(-30, -1, dtype=dtype))
        ops.Erfinv(x=rng.uniform(-0.99, 0.99, 200).astype(dtype))
        ops.Ndtri(x=edges(dtype))
        ops.Erfinv(x=edges(dtype))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("Igamma", "a", "x"),
        ("Igammac", "a", "x"),
        ("IgammaGradA", "a", "x"),
        ("RandomGammaGrad", "alpha", "sample"),
        ("Zeta", "x", "q"),
        ("Polygamma", "a", "x"),
    ],
)
def test_functions_of_two_values(ops, rng, name, first, second):
    for dtype, largest in ((np.float32, 8), (np.float64, 60)):
        a = np.append(spread(rng, 30, largest), range(1, 7)).astype(dtype)
        getattr(ops, name)(**{first: a[:, None], second: spread(rng, 30, largest).astype(dtype)})
    a, x = edge_pairs(np.float64)
    getattr(ops, name)(**{first: a[:10], second: x})


def test_betainc(ops, rng):
    for dtype, largest in ((np.float32, 8), (np.float64, 300)):
        a, b = spread(rng, (2, 500), largest).astype(dtype)
        ops.Betainc(a=a, b=b, x=rng.random(500).astype(dtype))
        ops.Betainc(a=a[0], b=b, x=dtype(0.3))
        ops.Betainc(a=a[:1], b=b, x=dtype(0.3))
    a, b, x = np.meshgrid(*[edges(np.float64)[:-3]] * 3)
    ops.Betainc(a=a, b=b, x=x)
