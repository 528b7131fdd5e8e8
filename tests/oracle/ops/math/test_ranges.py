import itertools

import numpy as np
import pytest

from tests.oracle.samples import FLOATS, INDICES


def run_range(ops, dtype, *bounds, **options):
    start, limit, delta = (np.array(bound, dtype) for bound in bounds)
    return ops.Range(start=start, limit=limit, delta=delta, **options)


@pytest.mark.parametrize("dtype", FLOATS + INDICES)
def test_range(ops, rng, dtype):
    scale = 1 if dtype in INDICES else 0.1
    for _ in range(100):
        bounds = np.append(rng.integers(-30, 30, 2), rng.integers(-3, 4)) * scale
        run_range(ops, dtype, *bounds, compare=np.testing.assert_array_equal)
    run_range(ops, dtype, [0], [3], [1])
    run_range(ops, dtype, [0, 1], 3, 1)


def test_extreme_ranges(ops):
    run_range(ops, np.int32, -(2**31), 2**31 - 1, 2**30)
    run_range(ops, np.int64, 2**62, 2**62 + 5, 2)
    for limit in (np.nan, np.inf, 1e30):
        run_range(ops, np.float32, 0, limit, 1)


def test_lin_space(ops, rng):
    for dtype, count in itertools.product(FLOATS[:2], (-1, 0, 1, 2, 17, [2])):
        start, stop = rng.normal(size=2).astype(dtype)
        ops.LinSpace(start=start, stop=stop, num=np.int32(count))
