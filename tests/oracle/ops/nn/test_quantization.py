import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from csm.dtypes import DType
from tests.oracle.lockstep import Paired
from tests.oracle.samples import FLOATS, sample
from tests.oracle.sessions import Retired


def flip(rng):
    return bool(rng.integers(2))


def random_range(rng, shape, dtype=np.float32):
    low = rng.uniform(-2, 0.5, shape)
    return np.asarray(low, dtype), np.asarray(low + rng.uniform(0.1, 3, shape), dtype)


def test_fake_quantization(ops, rng):
    for trial in range(20):
        x, gradient = sample(rng, (2, 30, 3))
        given = {"inputs": x, "num_bits": int(rng.integers(2, 11)), "narrow_range": flip(rng)}
        low, high = random_range(rng, 3)
        low[2] = high[2] = 0
        for kind, bounds in (
            ("Args", {"min": float(low[0]), "max": float(high[0])}),
            ("Vars", {"min": low[trial % 3], "max": high[trial % 3]}),
            ("VarsPerChannel", {"min": low, "max": high}),
        ):
            name = f"FakeQuantWithMinMax{kind}"
            getattr(ops, name)(**given, **bounds)
            getattr(ops, f"{name}Gradient")(gradients=gradient, **given, **bounds)
    assert isinstance(ops.FakeQuantWithMinMaxArgs(inputs=x, num_bits=1), Code)
    assert isinstance(ops.FakeQuantWithMinMaxArgs(inputs=x, min=1.0, max=1.0), Code)
    assert isinstance(ops.FakeQuantWithMinMaxVars(inputs=x, min=low, max=high), Code)


@pytest.mark.parametrize("dtype", FLOATS[:2])
def test_round_trip(ops, rng, dtype):
    for _ in range(20):
        x, axis = sample(rng, (3, 3, 3), dtype), int(rng.integers(-1, 3))
        low, high = random_range(rng, () if axis < 0 else 3, dtype)
        given = {"input": x, "input_min": low, "input_max": high, "axis": axis}
        ops.QuantizeAndDequantizeV4Grad(gradients=sample(rng, x.shape, dtype), **given)
        given |= {name: flip(rng) for name in ("signed_input", "range_given", "narrow_range")}
        bits = int(rng.integers(2, 9))
        ops.QuantizeAndDequantizeV3(num_bits=np.int32(bits), **given)
        given["range_given"] &= axis < 0  # TensorFlow's other versions refuse the two together
        ops.QuantizeAndDequantizeV2(num_bits=bits, round_mode="HALF_UP", **given)
        ops.QuantizeAndDequantizeV4(num_bits=bits, **given)
    zero = dtype(0)
    ops.QuantizeAndDequantizeV2(input=np.zeros(3, dtype), input_min=zero, input_max=zero)


def test_first_round_trip(rng, tmp_path):
    x, retired = sample(rng, (20,)), Retired(tmp_path)
    retired.QuantizeAndDequantize(input=x, num_bits=4)
    retired.QuantizeAndDequantize(input=x, range_given=True, input_min=-1.0, input_max=0.5)


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
@pytest.mark.parametrize("dtype", [tf.qint8, tf.quint8, tf.qint16, tf.quint16])
def test_quantize(ops, rng, mode, dtype):
    for _ in range(8):
        axis = -1 if mode == "MIN_FIRST" else int(rng.integers(-1, 2))
        low, high = random_range(rng, () if axis < 0 else 4)
        given = {"min_range": low, "max_range": high, "mode": mode, "axis": axis}
        given["narrow_range"] = flip(rng)
        levels, _, _ = ops.QuantizeV2(input=sample(rng, (4, 4)), T=dtype, **given)
        tensor = Paired(tf.bitcast(levels, dtype), levels, DType[dtype.name])
        ops.Dequantize(input=tensor, **given)
