import numpy as np
import pytest

from tests.oracle.samples import sample
from tests.oracle.sessions import Retired


@pytest.mark.parametrize("scaled", [False, True])
def test_global_batch_norm(rng, tmp_path, scaled):
    m, v, beta, gamma = sample(rng, (4, 3))
    given = {"t": sample(rng, (2, 2, 2, 3)), "m": m, "v": abs(v), "beta": beta, "gamma": gamma}
    Retired(tmp_path).BatchNormWithGlobalNormalization(
        variance_epsilon=0.01, scale_after_normalization=scaled, **given
    )


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_fused_convolutions(ops, rng, mode, padding):
    given = {"input": sample(rng, (1, 5, 4, 2)), "filter": sample(rng, (3, 2, 2, 3))}
    given["paddings"] = np.array([[0, 0], [1, 2], [2, 0], [0, 0]], np.int32)
    given |= {"mode": mode, "padding": padding, "strides": [1, 2, 1, 1]}
    ops.FusedPadConv2D(**given)
    for aligned in (False, True):
        size = np.array([7, 6], np.int32)
        ops.FusedResizeAndPadConv2D(size=size, resize_align_corners=aligned, **given)
