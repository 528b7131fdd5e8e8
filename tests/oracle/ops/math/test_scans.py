import itertools

import numpy as np
import pytest

from tests.oracle.edges import edges
from tests.oracle.samples import COMPLEXES, FLOATS, SIGNED, random_shape, sample


@pytest.mark.parametrize("name", ["Cumsum", "Cumprod", "CumulativeLogsumexp"])
def test_scans(ops, rng, name):
    dtypes = FLOATS if name == "CumulativeLogsumexp" else (*FLOATS, *COMPLEXES, *SIGNED, np.uint8)
    for exclusive, reverse in itertools.product((False, True), repeat=2):
        attrs = {"exclusive": exclusive, "reverse": reverse}
        for dtype in dtypes * 3:
            x = sample(rng, random_shape(rng), dtype)
            getattr(ops, name)(x=x, axis=np.int32(rng.integers(-2, 3)), **attrs)
        getattr(ops, name)(x=edges()[:-1], axis=np.int64(0), **attrs)
    getattr(ops, name)(x=edges(), axis=np.int32([0]))
