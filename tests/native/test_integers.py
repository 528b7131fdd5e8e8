"""Products and convolutions in int16 and int8."""

import numpy as np
import pytest

from csm.dtypes import DType
from csm.native.kernels.narrowing import pays
from tests.runtime.sketch import Compiled, check, counted, normal

# Of the largest answer.
TOLERANCES = {"int16": 4e-4, "int8": 2e-2}
FLOATS = {"element_dtype": DType.float32}


@pytest.fixture(params=TOLERANCES)
def precision(request):
    if not pays(request.param):
        pytest.skip("this CPU keeps to float32")
    return request.param


def learnt(g, x):
    """`x`, times a one that a product has made, so that it does not count as a raw input."""
    one = g.Reshape(g.Cast(g.Greater(g.Size(x), 0), DstT=DType.float32), [1, 1])
    return g.Mul(x, g.MatMul(one, one))


def dense(w, precision, **options):
    def build(g, x):
        return g.MatMul(learnt(g, x), g.weight(w))

    return Compiled(build, [np.float32(0)], precision=precision, **options)


def close(build, *inputs, precision):
    return check(build, *inputs, tolerance=TOLERANCES[precision], precision=precision)


@pytest.mark.parametrize("seed", range(24))
def test_products(rng, precision, seed):
    rows = [1, 2, 7, 13, 49, 400][seed % 6]
    depth, columns = rng.choice([48, 51, 130, 257, 800]), rng.integers(48, 200)
    w, bias, is_flipped = normal(rng, depth, columns), normal(rng, columns), seed % 4 == 0

    def build(g, x, skip):
        weights = g.weight(w.T.copy() if is_flipped else w)
        y = g.MatMul(learnt(g, x), weights, transpose_b=is_flipped)
        return g.Maximum(g.AddV2(g.BiasAdd(y, bias), skip), -20.0)

    kernels = close(
        build, normal(rng, rows, depth), normal(rng, rows, columns), precision=precision
    )
    assert kernels[-1] == "IntegerProduct"


@pytest.mark.parametrize("seed", range(16))
def test_convolutions(rng, precision, seed):
    size, stride = rng.integers(2, 4, 2).tolist(), [1, 1, 2][seed % 3]
    attrs = {"strides": (1, stride, stride, 1), "padding": ["SAME", "VALID"][seed % 2]}
    attrs["dilations"] = (1, 1, 1 + (seed % 3 == 0), 1)
    channels = rng.choice([48, 67, 300])
    w = normal(rng, *size, channels, rng.integers(12, 80)) / 4

    def build(g, x):
        return g.Relu(g.Conv2D(learnt(g, x), g.weight(w), **attrs))

    kernels = close(build, normal(rng, 2, 9, 23, channels), precision=precision)
    assert kernels[-2:] == ["Narrowing", "IntegerConvolution"]


def test_bands(rng, precision):
    shapes = (1, 1, 48, 96), (3, 3, 96, 1), (1, 1, 96, 48)
    expand, own, project = [normal(rng, *shape) / 6 for shape in shapes]
    plain = {"strides": (1, 1, 1, 1), "padding": "SAME"}

    def build(g, x):
        y = g.Relu6(g.Conv2D(learnt(g, x), g.weight(expand), **plain))
        y = g.DepthwiseConv2dNative(y, g.weight(own), **plain)
        return g.AddV2(x, g.Conv2D(y, g.weight(project), **plain))

    x = normal(rng, 1, 40, 40, 48)
    assert close(build, x, precision=precision)[-1] == "Bands"
    assert not np.array_equal(
        *[Compiled(build, [x], precision=p)(x) for p in (precision, "float32")]
    )


def test_a_recurrent_layer_keeps_its_raw_inputs_in_floats(rng, precision):
    weights = normal(rng, 2, 64, 64) / 8

    def body(g, i, items, h):
        item = g.TensorListGetItem(items, i, -1, **FLOATS)
        sums = [g.MatMul(x, g.weight(w)) for x, w in zip((item, h), weights, strict=True)]
        return items, g.Tanh(g.AddV2(*sums))

    def build(g, x):
        return counted(g, 3, body, g.TensorListFromTensor(x, -1), np.zeros((1, 64), "f"))[1]

    kernels = close(build, normal(rng, 3, 1, 64), precision=precision)
    assert (kernels.count("Product"), kernels.count("IntegerProduct")) == (1, 3)


def test_a_raw_feature_drowns_no_other(rng, precision):
    x, w = normal(rng, 4, 64), normal(rng, 64, 64)
    x[:, 0], w[0] = 1e6, 1e-6

    def build(g, x):
        return g.MatMul(g.Relu(g.MatMul(g.Mul(x, 2.0), g.weight(w))), g.weight(w))

    assert close(build, x, precision=precision) == ["Chain", "Product", "IntegerProduct"]


@pytest.mark.parametrize("depth", [48, 256, 257, 4096])
@pytest.mark.parametrize("size", [1e-30, 1e-15, 1, 1e18, 1e30])
def test_no_sum_overflows(precision, depth, size):
    signs = np.float32([1, -1, 1, -1])[:, None]
    x, w = np.full((4, depth), size, np.float32) * signs, np.ones((depth, 48), np.float32)
    x[2:, 1:], w[1:, 24:] = 0, 0
    np.testing.assert_allclose(dense(w, precision)(x)[0], x @ w, 5e-4)


@pytest.mark.parametrize("oddity", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_come_out_as_in_float32(rng, precision, oddity):
    x, w = normal(rng, 30, 300), normal(rng, 300, 50)
    w[280, :3] = 0, 1e-12, -1e-12
    run, clean = dense(w, precision), x.copy()
    x[[3, 4, 29], 280], x[4, 2] = oddity, np.inf
    (y,), is_odd = run(x), ~np.isfinite(x).all(1)
    np.testing.assert_array_equal(y[is_odd], dense(w, "float32")(x)[0][is_odd])
    np.testing.assert_array_equal(y[~is_odd], run(clean)[0][~is_odd])


def test_infinity_reaches_only_its_own_windows(rng, precision):
    x, w = normal(rng, 1, 8, 8, 48), normal(rng, 3, 3, 48, 16) / 4
    x[0, 3, 7, 5] = np.inf

    def build(g, x):
        return g.Conv2D(learnt(g, x), g.weight(w), strides=(1, 1, 1, 1), padding="SAME")

    assert close(build, x, precision=precision)[-1] == "IntegerConvolution"


@pytest.fixture
def tiled():
    if not pays("int16"):
        pytest.skip("this CPU keeps to float32")

    def convolve(x, w, **options):
        def build(g, x):
            return g.Conv2D(learnt(g, x), g.weight(w), strides=(1, 1, 1, 1), padding="SAME")

        run = Compiled(build, [x], **{"precision": "int16", **options})
        assert options.get("precision") or run.kernels(x)[-1] == "IntegerWinograd"
        return run(x)[0]

    return convolve


@pytest.mark.usefixtures("tiled")
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("suspects", [0, 0.01])
@pytest.mark.parametrize(
    "sizes", [(1, 13, 16, 49, 35), (3, 9, 10, 300, 64), (1, 25, 27, 64, 70), (1, 4, 500, 67, 32)]
)
def test_winograd_s_method(rng, padding, suspects, sizes):
    *pixels, channels, filters = sizes
    w, bias = normal(rng, 3, 3, channels, filters), normal(rng, filters)
    trim = np.array([0, 2, 2]) * (padding == "VALID")

    def build(g, x, skip):
        y = g.Conv2D(learnt(g, x), g.weight(w), strides=(1, 1, 1, 1), padding=padding)
        return g.Relu(g.AddV2(g.BiasAdd(y, bias), skip))

    x, skip = normal(rng, *pixels, channels), normal(rng, *pixels - trim, filters)
    x[rng.random(pixels) < suspects, 0] = np.inf
    assert close(build, x, skip, precision="int16")[-1] == "IntegerWinograd"


@pytest.mark.parametrize(("size", "weight"), [(1e-30, 1), (1e-15, 1), (1e17, 1e19), (1e30, 1)])
def test_winograd_s_method_at_the_ends_of_the_range(rng, tiled, size, weight):
    x, w = normal(rng, 1, 8, 8, 48) * size, normal(rng, 3, 3, 48, 32) * weight
    expected = tiled(x, w, precision="float32")
    np.testing.assert_allclose(tiled(x, w), expected, atol=4e-4 * np.abs(expected).max())


def test_a_tile_s_pixel_reaches_only_its_own_windows(rng, tiled):
    x, w = normal(rng, 2, 8, 8, 48), normal(rng, 3, 3, 48, 32)
    other = x.copy()
    other[0, 3, 4] *= 1e6
    is_changed = (tiled(x, w) != tiled(other, w)).any(-1)
    assert is_changed[0, 2:5, 3:6].sum() == is_changed.sum() == 9
    np.testing.assert_array_equal(tiled(x, w, threads=2)[1:], tiled(x[1:], w))


def test_a_causal_filter_does_not_see_the_next_line(rng, tiled):
    x, w = normal(rng, 1, 16, 16, 48), normal(rng, 3, 3, 48, 32)
    w[2] = 0
    other = np.concatenate([x[:, :9], 100 * x[:, 9:]], 1)
    np.testing.assert_array_equal(tiled(x, w)[:, :9], tiled(other, w)[:, :9])


@pytest.mark.parametrize("oddity", [np.nan, np.inf])
def test_weights_that_are_not_finite(rng, precision, oddity):
    x, w = normal(rng, 5, 64), normal(rng, 64, 64)
    w[3, 4] = oddity
    np.testing.assert_allclose(dense(w, precision)(x)[0], x @ w, 1e-4, 1e-4)


def test_a_row_s_answer_is_the_same_in_any_batch(rng, precision):
    x, run = normal(rng, 100, 300), dense(normal(rng, 300, 70), precision, threads=2)
    x[1::2] *= 1e6
    x[5] = 0
    (together,) = run(x)
    for rows in (slice(0, 1), slice(2, 5), slice(40, 100)):
        np.testing.assert_array_equal(run(x[rows])[0], together[rows])
    assert not together[5].any()


def test_a_variable_keeps_its_exact_value_and_may_be_assigned(rng, precision):
    x, w = normal(rng, 3, 64), normal(rng, 64, 64)
    run = dense(w, precision)
    (before,) = run(x)
    np.testing.assert_array_equal(run.variables["weight0"].peek(), w)
    run.variables["weight0"].assign(-2 * w)
    np.testing.assert_array_equal(run(x)[0], -2 * before)


def test_a_variable_that_the_function_trains_stays_in_floats(rng, precision):
    def build(g, x):
        handle = g.handle("w", np.eye(64, dtype=np.float32))
        y = g.MatMul(learnt(g, x), g.read(handle))
        g.AssignSubVariableOp(handle, y)
        return y

    assert "IntegerProduct" not in check(
        build, normal(rng, 64, 64), all_native=False, precision=precision
    )


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 70, 33), (9, 3, 5), (50, 1031, 100)])
@pytest.mark.parametrize("is_flipped", [False, True])
@pytest.mark.parametrize("is_extreme", [False, True])
def test_products_of_bytes_are_exact(rng, shape, is_flipped, is_extreme):
    rows, depth, columns = shape
    x, w = [
        rng.choice([-128, -128, -128, 127] if is_extreme else range(-128, 128), size).astype("int8")
        for size in [(2, rows, depth), (columns, depth) if is_flipped else (depth, columns)]
    ]

    def build(g, x):
        return g.BatchMatMulV3(x, g.weight(w), adj_y=is_flipped, Tout=DType.int32)

    assert check(build, x)[-1] == "IntegerProduct"
