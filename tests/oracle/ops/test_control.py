import numpy as np
import pytest

from tests.oracle.samples import random_shape, sample


@pytest.mark.parametrize(
    "name", ["Identity", "Snapshot", "StopGradient", "GuaranteeConst", "PreventGradient"]
)
def test_identities(ops, rng, name):
    for dtype in (np.float32, np.int64, bool):
        getattr(ops, name)(input=sample(rng, random_shape(rng), dtype))


def test_other_identities(ops, rng):
    x = sample(rng, (2, 3))
    ops.DeepCopy(x=x)
    ops.IdentityN(input=[x, sample(rng, (4,), object)])
    ops.PlaceholderWithDefault(input=x, shape=[None, 3])
    ops.NoOp()
