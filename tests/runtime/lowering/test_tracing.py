import numpy as np
import pytest

from csm.dtypes import DType
from tests.runtime.sketch import Compiled, check, normal

LOW, HIGH = np.float32([[-1, -0.1, 0, -3], [2, 0.7, 0, -1]])
ROUNDINGS = [
    lambda g, x: g.FakeQuantWithMinMaxArgs(x, min=-1.3, max=2.0, num_bits=5, narrow_range=True),
    lambda g, x: g.FakeQuantWithMinMaxVars(x, -0.4, 3.0),
    lambda g, x: g.FakeQuantWithMinMaxVars(x, *[g.weight(np.array(y[0])) for y in (LOW, HIGH)]),
    lambda g, x: g.FakeQuantWithMinMaxVarsPerChannel(x, g.weight(LOW), g.weight(HIGH)),
    lambda g, x: g.QuantizeAndDequantizeV4(x, -2.0, 1.0, range_given=True),
    lambda g, x: g.QuantizeAndDequantizeV2(x, 0.0, 0.0, round_mode="HALF_UP", axis=1),
    lambda g, x: g.QuantizeAndDequantizeV3(x, LOW, HIGH + 1, 4, axis=2),
    lambda g, x: g.QuantizeAndDequantize(x, signed_input=False),
]
COLOURS = [
    lambda g, x: g.RGBToHSV(x),
    lambda g, x: g.HSVToRGB(x),
    lambda g, x: g.AdjustHue(x, -0.3),
    lambda g, x: g.AdjustSaturation(x, 1.7),
    lambda g, x: g.AdjustContrastv2(x, 1.7),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("build", COLOURS)
def test_colours(rng, build, dtype):
    x = rng.random((2, 9, 31, 3)).astype(dtype)
    x[0, 0, :3] = [[0], [0.5], [1]]
    check(build, x, tolerance=1e-6)


@pytest.mark.parametrize("build", ROUNDINGS)
def test_each_value_lands_on_the_kernel_s_level(rng, build):
    check(build, 2 * normal(rng, 50, 30, 4), tolerance=0)


@pytest.mark.parametrize("beta", [0.5, 0.75, 1.0, 0.3])
@pytest.mark.parametrize("radius", [0, 2, 40])
def test_local_response_norm(rng, beta, radius):
    attrs = {"depth_radius": radius, "alpha": 0.1, "beta": beta}
    x = normal(rng, 2, 3, 5, 21)
    check(lambda g, x: g.LRN(x, **attrs), x, tolerance=1e-6, all_native=beta != 0.3)


def test_halves_are_left_to_a_kernel_that_rounds_as_it_goes(rng):
    def build(g, x):
        return g.QuantizeAndDequantizeV4(x, np.float16(-2), np.float16(1.1), range_given=True)

    check(build, normal(rng, 500).astype(DType.float16.numpy), tolerance=0, all_native=False)


def test_a_kernel_that_looks_at_a_value_says_so(rng):
    inputs = normal(rng, 2, 2, 3), np.array(0.1, np.float32)
    run = Compiled(lambda g, *x: g.AdjustHue(*x), inputs)
    assert run.reasons(*inputs) == ["it takes the item of a tensor that is not a constant"]
