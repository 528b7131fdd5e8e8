import numpy as np
import pytest

from tests.oracle.edges import edges
from tests.oracle.samples import COMPLEXES, FLOATS, INDICES, SIGNED, UNSIGNED, random_shape, sample

REAL = FLOATS + SIGNED + UNSIGNED
DTYPES = {
    "Sum": REAL + COMPLEXES,
    "Mean": REAL + COMPLEXES,
    "Prod": REAL + COMPLEXES,
    "EuclideanNorm": FLOATS + COMPLEXES + INDICES,
    "Max": REAL,
    "Min": REAL,
    "All": (bool,) * 4,
    "Any": (bool,) * 4,
}


@pytest.mark.parametrize("name", DTYPES)
def test_reductions(ops, rng, name):
    run = getattr(ops, name)
    for dtype in DTYPES[name] * 6:
        x = sample(rng, random_shape(rng, largest=3), dtype)
        axes = rng.permutation(x.ndim)[: rng.integers(x.ndim + 1)] - x.ndim * rng.integers(2)
        axes = axes.astype(rng.choice(INDICES))
        run(input=x, axis=axes, keep_dims=bool(rng.integers(2)))
    for axes in (1, 2, -3, [0, -2], [[0, 1]]):
        run(input=sample(rng, (2, 3), DTYPES[name][0]), axis=np.int32(axes))
    if DTYPES[name][0] is not bool:
        run(input=edges().reshape(5, 3), axis=np.int32(1))


@pytest.mark.parametrize("name", ["ArgMax", "ArgMin"])
def test_positions(ops, rng, name):
    run = getattr(ops, name)
    for dtype in (*REAL, bool) * 6:
        x = sample(rng, random_shape(rng), dtype)
        run(input=x, dimension=np.int32(rng.integers(-2, 3)), output_type=rng.choice(INDICES))
    run(input=rng.choice(edges()[-5:], (99, 3)), dimension=np.int64(1))
    run(input=edges(), dimension=np.int32([0]))
