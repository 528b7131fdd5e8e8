"""The kernels on float16, bfloat16, float64 and small integers."""

import numpy as np
import pytest

from csm.dtypes import DType
from tests.native.test_chains import BINARY, EDGES, UNARY
from tests.native.test_windows import random_window
from tests.runtime.sketch import Compiled, check, counted, normal, sizes

HALVES = DType.float16, DType.bfloat16
each_half = pytest.mark.parametrize("dtype", HALVES, ids=str)
each_float = pytest.mark.parametrize("dtype", [*HALVES, DType.float64], ids=str)


def whole(rng, dtype, *shape):
    """Small integers, whose sums are exact in any order. Doubles get more bits than float32 has."""
    numbers = rng.integers(-9, 10, shape) * (4097 if dtype is DType.float64 else 1)
    return numbers.astype(dtype.numpy)


def every_value(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype.numpy)


def both_ways(build, *inputs):
    run = Compiled(build, inputs)
    assert not run.reasons(*inputs)
    (got,), (want,) = run(*inputs), Compiled(build, inputs, optimize=False)(*inputs)
    assert got.dtype == want.dtype
    with np.errstate(invalid="ignore"):
        return got.astype(np.float64), want.astype(np.float64)


def assert_same_bits(got, want):
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(*[np.signbit(x[~np.isnan(x)]) for x in (got, want)])


@each_half
def test_every_half_is_widened_exactly(dtype):
    x = every_value(dtype)[3:]
    assert_same_bits(*both_ways(lambda g, x: g.Cast(x, DstT=DType.float32), x))


@each_half
def test_rounding_is_to_the_nearest_and_to_even(dtype):
    """On both sides of each half, and of each midpoint between two, NaNs included."""
    halves = every_value(dtype).astype(np.float32)
    with np.errstate(all="ignore"):
        midpoints = halves[:-1] + (halves[1:] - halves[:-1]) / 2
    bits = np.concatenate([halves, midpoints, [65520, 1e30]], dtype=np.float32).view(np.uint32)
    x = np.concatenate([bits - 1, bits, bits + 1]).view(np.float32)
    assert_same_bits(*both_ways(lambda g, x: g.Cast(x, DstT=dtype), x))


@each_half
@pytest.mark.parametrize("name", UNARY.split())
def test_unary_functions_of_every_half(name, dtype):
    x = every_value(dtype)
    x = x[~(np.abs(x.astype(np.float32)) < 2e-38)]  # kernels flush float32's denormals
    got, want = both_ways(lambda g, x: getattr(g, name)(x), x)
    place, least = (2**-10, 2**-24) if dtype is DType.float16 else (2**-7, 2e-38)
    np.testing.assert_allclose(got, want, place, least)
    assert np.isclose(got, want, 0, 2e-38, equal_nan=True).mean() > 0.999


@pytest.mark.parametrize("name", UNARY.split())
def test_unary_functions_of_doubles(rng, name):
    scattered = rng.standard_normal(3001) * np.exp(rng.uniform(-40, 7, 3001))
    x = np.concatenate([EDGES, [709.7, 710, -700, -800, 1e300, -1e300], scattered])
    np.testing.assert_allclose(*both_ways(lambda g, x: getattr(g, name)(x), x), 2e-15, 3e-308)


@each_float
@pytest.mark.parametrize("name", [*BINARY.split(), "RealDiv", "DivNoNan", "ReluGrad"])
def test_binary_functions_at_every_pair_of_edges(name, dtype):
    with np.errstate(over="ignore"):
        x, y = np.meshgrid(*[EDGES.astype(dtype.numpy)] * 2)
    got, want = both_ways(lambda g, x, y: getattr(g, name)(x, y), x, y)
    np.testing.assert_allclose(got, want, 0, 2e-38 * (dtype is DType.bfloat16))


@each_half
def test_each_op_of_a_chain_rounds(rng, dtype):
    x, y = rng.standard_normal((2, 37, 37)).astype(dtype.numpy)

    def build(g, x, y):
        total = g.AddV2(g.Mul(x, g.Transpose(y, [1, 0])), g.weight(np.array(0.3, dtype.numpy)))
        return g.SelectV2(g.Less(x, y), g.RealDiv(total, y), g.Square(g.Sub(total, x)))

    assert check(build, x, y, tolerance=0) == ["Chain"]


@pytest.mark.parametrize(
    "source", ["int8", "uint8", "int16", "int32", "float32", "float64", *HALVES]
)
@pytest.mark.parametrize(
    "target", ["int8", "int16", "int32", "int64", "bool", "float32", "float64"]
)
def test_casts(source, target):
    source = DType[source] if isinstance(source, str) else source
    x = np.linspace(0 if source is DType.uint8 else -128, 127, 1021).astype(source.numpy)
    check(lambda g, x: g.Cast(x, DstT=DType[target]), x, tolerance=0)


def test_quantising_rows_and_their_embeddings(rng):
    table = rng.integers(-127, 128, (50, 70), np.int8)

    def build(g, ids):
        x = g.RealDiv(g.Cast(g.GatherV2(g.weight(table), ids, 0), DstT=DType.float32), 3.3)
        scale = g.RealDiv(127.0, g.AddV2(g.Max(g.Abs(x), -1, keep_dims=True), 1e-7))
        return g.Cast(g.ClipByValue(g.Round(g.Mul(x, scale)), -127.0, 127.0), DstT=DType.int8)

    assert check(build, rng.integers(0, 50, 9)) == ["GatherRows", "Chain"]


@each_float
@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "Min"])
@pytest.mark.parametrize(
    ("shape", "axes"), [((7, 33), [1]), ((3, 200, 131), [1]), ((2, 3, 5), [0, 2]), ((2, 9001), [1])]
)
def test_reductions(rng, name, shape, axes, dtype):
    check(lambda g, x: getattr(g, name)(x, axes), whole(rng, dtype, *shape), tolerance=0)


@each_float
def test_softmax(rng, dtype):
    x = rng.standard_normal((9, 45)).astype(dtype.numpy)
    tolerance = {DType.float16: 2**-10, DType.bfloat16: 2**-7, DType.float64: 1e-15}[dtype]
    assert check(lambda g, x: g.Softmax(x), x, tolerance=tolerance) == ["Chain"]


@each_half
def test_batch_norm_with_float32_statistics(rng, dtype):
    gamma, beta, mean = whole(rng, DType.float32, 3, 5)

    def build(g, x):
        weights = map(g.weight, [gamma, beta, mean, np.full(5, 3, np.float32)])
        return g.FusedBatchNormV3(x, *weights, epsilon=1.0, is_training=False)[0]

    assert check(build, whole(rng, dtype, 2, 3, 4, 5), tolerance=0) == ["Chain"]


@each_float
@pytest.mark.parametrize("seed", range(36))
def test_products(rng, seed, dtype):
    rows, depth = [1, 5, 110][seed % 3], rng.choice([1, 7, 64, 1100, 2300])
    columns, is_transposed = rng.choice([1, 5, 16, 64, 77]), rng.random() < 0.4
    w = whole(rng, dtype, *(depth, columns)[:: -1 if is_transposed else 1])

    def build(g, x, given):
        return g.MatMul(x, given if seed % 4 == 0 else g.weight(w), transpose_b=is_transposed)

    check(build, whole(rng, dtype, rows, depth), w, tolerance=0, mmap=seed % 4 == 1)


@each_float
@pytest.mark.parametrize(
    "equation", ["abc,cde->abde", "abc,dce->abde", "cde,abc->abde", "abc,ace->abe"]
)
def test_einsum(rng, equation, dtype):
    extent = dict(zip("abcde", (3, 7, 19, 4, 21), strict=True))
    terms = equation.partition("->")[0].split(",")
    x, w = [whole(rng, dtype, *map(extent.get, term)) for term in sorted(terms, key="abc".__ne__)]

    def build(g, x):
        return g.Einsum([x if term == "abc" else g.weight(w) for term in terms], equation=equation)

    check(build, x, tolerance=0)


@each_float
@pytest.mark.parametrize("seed", range(24))
def test_convolution(rng, seed, dtype):
    rank = 3 if seed % 5 == 0 else 2
    kernel, image, attrs = random_window(rng, rank)
    groups, channels = rng.choice([1, 1, 3]) if rank == 2 else 1, rng.choice([1, 3, 17, 50])
    w = whole(rng, dtype, *kernel, channels, groups * sizes(rng, 1, 70)[0])

    def build(g, x, given):
        convolve = g.Conv2D if rank == 2 else g.Conv3D
        return g.Relu(convolve(x, given if seed % 4 == 0 else g.weight(w), **attrs))

    x = whole(rng, dtype, 2, *image, groups * channels)
    check(build, x, w, tolerance=0, mmap=seed % 4 == 1)


@each_float
def test_deep_and_transposed_convolutions(rng, dtype):
    w, attrs = whole(rng, dtype, 2, 2, 1500, 20), {"strides": (1, 2, 2, 1), "padding": "SAME"}
    x, y = whole(rng, dtype, 1, 2, 2, 1500), whole(rng, dtype, 1, 2, 3, 20)
    check(lambda g, x: g.Conv2D(x, g.weight(w), **attrs), x, tolerance=0)
    shape = [1, 4, 5, 1500]
    check(lambda g, y: g.Conv2DBackpropInput(shape, g.weight(w), y, **attrs), y, tolerance=0)


@each_float
@pytest.mark.parametrize("seed", range(8))
def test_depthwise_and_pooling(rng, seed, dtype):
    kernel, image, attrs = random_window(rng, dilates=False)
    attrs["strides"] = (1, *[attrs["strides"][1]] * 2, 1)
    channels, ksize = rng.choice([1, 5, 16, 50]), (1, *kernel, 1)
    x, w = whole(rng, dtype, 2, *image, channels), whole(rng, dtype, *kernel, channels, 2)
    check(lambda g, x: g.DepthwiseConv2dNative(x, g.weight(w), **attrs), x, tolerance=0)
    check(lambda g, x: g.AvgPool(x, ksize=ksize, **attrs), x, tolerance=0)
    x[0] = -np.inf
    check(lambda g, x: g.MaxPool(x, ksize=ksize, **attrs), x, tolerance=0)


@each_float
def test_a_window_pads_its_own_image(rng, dtype):
    w = whole(rng, dtype, 3, 3, 4, 5)

    def build(g, x):
        padded = g.Pad(g.Neg(x), [[0, 0], [1, 2], [0, 1], [0, 0]])
        return g.Conv2D(padded, g.weight(w), strides=(1, 2, 2, 1), padding="VALID")

    assert check(build, whole(rng, dtype, 2, 6, 7, 4), tolerance=0)[:2] == ["Chain", "Convolution"]


@each_half
@pytest.mark.parametrize("is_cast", [False, True])
@pytest.mark.parametrize("shape", [(256, 128), (3, 3, 64, 64)])
def test_weights_are_held_once_and_stay_narrow(rng, shape, is_cast, dtype):
    w, x = whole(rng, dtype, *shape), whole(rng, dtype, 1, 16, 16, shape[-2])

    def build(g, x):
        x, y = [g.Cast(t, DstT=DType.float32) if is_cast else t for t in (x, g.weight(w))]
        if len(shape) == 2:
            return g.BatchMatMulV2(x, y)
        return g.Conv2D(x, y, strides=(1, 1, 1, 1), padding="SAME")

    check(build, x, tolerance=0)
    run = Compiled(build, [x])
    run(x)
    variable = run.variables["weight0"]
    assert variable._plain is None
    assert [layout.nbytes for layout in variable._packed.values()] == [w.nbytes]
    np.testing.assert_array_equal(variable.read().view(np.uint16), w.view(np.uint16))


@each_float
def test_a_recurrent_layer_multiplies_its_inputs_before_its_loop(rng, dtype):
    w, x = whole(rng, dtype, 6, 20), whole(rng, dtype, 5, 1, 6)

    def build(g, x):
        def step(g, i, items, state):
            item = g.TensorListGetItem(items, i, [1, 6], element_dtype=dtype)
            return items, g.AddV2(state, g.MatMul(item, g.weight(w)))

        items = g.TensorListFromTensor(x, [1, 6])
        return counted(g, 5, step, items, np.zeros((1, 20), dtype.numpy))[1]

    assert check(build, x, tolerance=0).count("Product") == 1


@each_half
def test_repeated_layers_and_branches(rng, dtype):
    """Each row of a weight picks one column, so no sum depends on its order."""
    weights = [rng.permutation(np.diag(rng.normal(size=24))).astype(dtype.numpy) for _ in range(6)]

    def build(g, x, flag):
        for w in weights:
            y = g.BiasAdd(g.MatMul(x, g.weight(w)), g.weight(w.max(0)))
            x = g.Sub(g.Relu(g.AddV2(x, y)), g.Max(g.Softsign(y), -1, keep_dims=True))
        (y,) = g.branch(flag, lambda g, x: g.Mul(x, x), lambda g, x: g.Neg(x), x)
        return [g.AddV2(x, y), x]

    x = rng.standard_normal((7, 24)).astype(dtype.numpy)
    for flag in (True, False):
        check(build, x, np.array(flag), tolerance=0)


def test_a_product_with_a_narrower_result_first_rounds_its_inputs():
    x, y = np.float32([[[1.001, -1]]]), np.ones((1, 2, 1), np.float32)
    run = Compiled(lambda g, x, y: g.BatchMatMulV3(x, y, Tout=DType.bfloat16), [x, y])
    assert run(x, y)[0].item() == 0


@pytest.mark.parametrize("rows", [1, 3, 40])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("scaled", ["columns", "whole", "depth", "nothing"])
def test_int8_weights_of_a_float_product(rng, rows, is_transposed, scaled):
    w, x = rng.integers(-128, 128, (300, 77), np.int8), normal(rng, 2, rows, 300)
    scales = normal(rng, *{"columns": (1, 77), "depth": (300, 1)}.get(scaled, ()))
    w, scales = [y.T.copy() if is_transposed else y for y in (w, scales)]

    def build(g, x):
        weights = g.Cast(g.weight(w), DstT=DType.float32)
        weights = weights if scaled == "nothing" else g.Mul(g.weight(scales), weights)
        return g.Relu(g.BatchMatMulV2(x, weights, adj_y=is_transposed))

    for given in (x, x[:1]):
        assert check(build, given, tolerance=1e-4) == ["Product"]
    run = Compiled(build, [x])
    run(x)
    layouts = run.variables["weight0"]._packed.values()
    assert [layout.dtype for layout in layouts] == [np.int8] * (scaled != "depth")
