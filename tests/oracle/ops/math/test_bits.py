import itertools

import numpy as np
import pytest

from tests.oracle.edges import edge_pairs
from tests.oracle.samples import SIGNED, UNSIGNED, sample


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED)
def test_bitwise(ops, rng, dtype):
    x = np.frombuffer(rng.bytes(64), dtype)
    y = rng.integers(-5, 70, (9, 1)).astype(dtype)
    for first, second in ((x, y), (x[0], y[0, 0]), (x[:0], y)):
        ops.Invert(x=first)
        ops.PopulationCount(x=first)
        for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"):
            getattr(ops, name)(x=first, y=second)


def test_next_after(ops):
    for dtype in (np.float32, np.float64):
        x, y = edge_pairs(dtype)
        ops.NextAfter(x1=x[2:], x2=y, compare=np.testing.assert_array_equal)


def test_bitcast(ops, rng):
    dtypes = (np.uint8, np.float16, np.int32, np.float32, np.int64, np.complex128)
    for source, target, shape in itertools.product(dtypes, dtypes, [(), (2,), (3, 4), (0, 2)]):
        ops.Bitcast(input=sample(rng, shape, source), type=target)
