import numpy as np
import pytest

import csm
from csm.dtypes import DType
from tests.runtime.sketch import Compiled, check, normal, sizes

EDGES = [0, -0.0, 1, -1, 0.5, 2.5, 1e-20, -1e-7, 20, -20, 87, -87, 88.7, 89, -110, 3e38, -3e38]
EDGES = np.array([*EDGES, np.inf, -np.inf, np.nan], np.float32)
UNARY = (
    "Neg Abs Sqrt Rsqrt Exp Log Tanh Sigmoid Softplus Elu Erf Erfc Floor Ceil Round Square"
    " Reciprocal Relu Relu6 LeakyRelu Selu Softsign"
)
FORMULAS = "Atan Asin Acos Tan Sinh Cosh Asinh Acosh Atanh Ndtri"
BINARY = "AddV2 Sub Mul Maximum Minimum SquaredDifference Equal NotEqual Less GreaterEqual"


def assert_close_throughout(build, *inputs):
    """To a few units in the last place of each element, however small, short of denormals."""
    run = Compiled(build, inputs)
    assert run.kernels(*inputs) == ["Chain"]
    (expected,) = Compiled(build, inputs, optimize=False)(*inputs)
    np.testing.assert_allclose(run(*inputs)[0], expected, rtol=5e-6, atol=2e-38)


@pytest.mark.parametrize("name", f"{UNARY} {FORMULAS}".split())
def test_unary_functions(rng, name):
    scattered = normal(rng, 3001) * np.exp(rng.uniform(-20, 2, 3001)).astype(np.float32)
    x = np.concatenate([EDGES, scattered, np.linspace(-9, 9, 2000, dtype=np.float32)])
    assert_close_throughout(lambda g, x: getattr(g, name)(x), x)


@pytest.mark.parametrize("name", [*BINARY.split(), "RealDiv", "Atan2"])
def test_binary_functions_at_every_pair_of_edges(name):
    assert_close_throughout(lambda g, x, y: getattr(g, name)(x, y), EDGES[:, None], EDGES)


@pytest.mark.parametrize("name", ["DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py"])
def test_a_zero_overrules_the_other_operand(name):
    assert_close_throughout(lambda g, x, y: getattr(g, name)(x, y), *np.meshgrid(EDGES, EDGES))


def test_the_inverse_error_function():
    near_one = 1 - np.geomspace(1e-8, 1, 500)
    x = np.float32([*np.linspace(-1, 1, 2001), *near_one, *-near_one, 1e-6, 1.1, np.nan])
    assert_close_throughout(lambda g, x: g.Erfinv(x), x[(abs(x) > 1e-7) | np.isnan(x)])
    assert_close_throughout(lambda g, x: g.Ndtri(x), np.geomspace(1e-37, 0.49, 900, dtype="f"))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("name", BINARY.split())
def test_integers_wrap(name, dtype):
    x = np.array([0, 1, -1, 7, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype)
    assert check(lambda g, x, y: getattr(g, name)(x, y), x[:, None], x) == ["Chain"]


@pytest.mark.parametrize("source", [np.uint8, np.int32, np.int64, bool, np.float32])
@pytest.mark.parametrize("target", ["float32", "int32", "int64", "bool"])
def test_casts(source, target):
    x = np.array([0, 1, 2, 100, 255]).astype(source)
    check(lambda g, x: g.Cast(x, DstT=DType[target]), x)


@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "Min"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((7, 33), [1]),
        ((7, 33), [0]),
        ((3, 200, 131), [1]),
        ((2, 3, 4, 5), [0, -1]),
        ((2, 3, 4, 5), [1, 2]),
        ((2, 20001), [1]),
        ((5, 1), [1]),
        ((50, 70), [0, 1]),
    ],
)
def test_reductions(rng, name, shape, axes):
    x = normal(rng, *shape) + 1
    check(lambda g, x: getattr(g, name)(x, axes), x)
    x.flat[x.size // 2] = np.nan
    check(lambda g, x: getattr(g, name)(x, axes, keep_dims=True), x)


@pytest.mark.parametrize("name", ["All", "Any"])
def test_logical_reductions(rng, name):
    def build(g, x):
        return [getattr(g, name)(x, axis) for axis in (0, -1)]

    check(build, rng.random((3, 9, 2)) < 0.5)


@pytest.mark.parametrize("name", ["FloorDiv", "FloorMod"])
def test_integers_divide_downwards(name):
    x = np.array([0, 5, -5, 6, -6, 2**31 - 1, -(2**31)], np.int32)[:, None]
    assert check(lambda g, x: getattr(g, name)(x, [1, 3, 2**31 - 1]), x) == ["Chain"]


@pytest.mark.parametrize("channels", [1, 3, 7, 8, 100, 130, 1100])
def test_broadcasts_across_many_blocks(rng, channels):
    def build(g, x, per_channel, per_image, per_pixel):
        y = g.Mul(g.Sub(g.AddV2(x, per_channel), per_image), per_pixel)
        return g.ConcatV2([y, g.ReverseV2(x, [1])], 2)

    shapes = (3, 401, channels), (channels,), (3, 1, channels), (3, 401, 1)
    check(build, *[normal(rng, *shape) for shape in shapes])


def test_a_long_sum_stays_accurate():
    x = np.full(3_000_000, 0.1, np.float32)
    run = Compiled(lambda g, x: g.Mean(x, 0), [x])
    assert run(x)[0] == pytest.approx(0.1, rel=2e-6)
    assert run.kernels(x) == ["Reduction", "Chain"]


@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("shape", [(1,), (10,), (4, 1), (2, 3, 17), (300, 128), (2, 9000)])
def test_softmax(rng, name, shape):
    kernels = check(lambda g, x: getattr(g, name)(g.Mul(x, 30.0)), normal(rng, *shape))
    assert kernels == ["Chain"] or shape[-1] == 9000


def test_layer_norm_is_one_pass(rng):
    gamma, beta = normal(rng, 2, 100)

    def build(g, x, skip):
        x = g.AddV2(x, skip)
        mean = g.Mean(x, [-1], keep_dims=True)
        variance = g.Mean(g.SquaredDifference(x, mean), [-1], keep_dims=True)
        scale = g.Mul(g.Rsqrt(g.AddV2(variance, 1e-3)), g.weight(gamma))
        return g.AddV2(g.Mul(x, scale), g.Sub(g.weight(beta), g.Mul(mean, scale)))

    assert check(build, *normal(rng, 2, 3, 41, 100)) == ["Chain"]


def test_a_very_long_chain_is_split(rng):
    terms = normal(rng, 150, 5)

    def build(g, x):
        for term in terms:
            x = g.SelectV2(term > 0, g.AddV2(x, term), term)
        return x

    assert set(check(build, normal(rng, 3, 5))) == {"Chain"}


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8, np.float16, np.complex128])
@pytest.mark.parametrize("seed", range(10))
def test_transposes(rng, seed, dtype):
    shape = sizes(rng, rng.integers(2, 5), 20)
    x, order = rng.uniform(0, 99, shape).astype(dtype), rng.permutation(len(shape))
    check(lambda g, x: g.Reshape(g.Transpose(x, order), [-1]), x)


def random_step(g, rng, pool):
    """One more (tensor, shape), made from those in `pool`."""
    x, shape = pool[-1 if rng.random() < 0.6 else rng.integers(len(pool))]
    axis = int(rng.integers(len(shape)))

    def resized(size):
        return (*shape[:axis], size, *shape[axis + 1 :])

    match rng.integers(12):
        case 0:
            return rng.choice([g.Tanh, g.Relu, g.Neg, g.Softmax])(x), shape
        case 1 | 2 | 3:
            fits = [
                p
                for p in pool
                if all(a == b or 1 in (a, b) for a, b in zip(p[1], shape, strict=True))
            ]
            y, other = fits[rng.integers(len(fits))]
            return rng.choice([g.AddV2, g.Sub, g.Maximum])(x, y), np.broadcast_shapes(shape, other)
        case 4 | 5:
            axis = 2 if rng.random() < 0.6 else axis
            return rng.choice([g.Mean, g.Max])(x, axis, keep_dims=True), resized(1)
        case 6:
            order = rng.permutation(3)
            return g.Transpose(x, order), tuple(shape[n] for n in order)
        case 7:
            return g.Reshape(x, shape[::-1]), shape[::-1]
        case 8:
            return g.ConcatV2([x, g.ReverseV2(x, [axis])], axis), resized(2 * shape[axis])
        case 9:
            start = int(rng.integers(shape[axis]))
            begin = [start * (n == axis) for n in range(3)]
            return g.Slice(x, begin, [-1] * 3), resized(shape[axis] - start)
        case 10:
            return g.Pad(x, [[n == axis, 0 * n] for n in range(3)]), resized(shape[axis] + 1)
    return g.Tile(x, [1 + (n == axis) for n in range(3)]), resized(2 * shape[axis])


@pytest.mark.parametrize("seed", range(150))
def test_random_mixtures_of_maps_views_and_reductions(seed):
    shape = tuple(sizes(np.random.default_rng(seed), 3, 24 if seed % 5 == 0 else 5))

    def build(g, x):
        rng, pool = np.random.default_rng(seed), [(x, shape)]
        for _ in range(14):
            pool.append(random_step(g, rng, pool))
        return [pool[-1][0], pool[rng.integers(len(pool))][0]]

    check(build, normal(np.random.default_rng(seed), *shape))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_gather(rng, axis, dtype):
    table, indices = normal(rng, 6, 7, 8), rng.integers(0, 6, (30, 40)).astype(dtype)
    assert check(lambda g, i: g.GatherV2(g.weight(table), i, axis), indices) == ["GatherRows"]


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min"])
@pytest.mark.parametrize(("bag", "row"), [(2, (2,)), (50, (128,)), (300, (3, 91))])
def test_rows_are_pooled_as_they_are_gathered(rng, op, bag, row):
    table, indices = normal(rng, 99, *row), rng.integers(0, 99, (40, bag))
    kernels = check(lambda g, i: getattr(g, op)(g.GatherV2(g.weight(table), i, 0), 1), indices)
    assert kernels == ["GatheredReduction", *["Chain"] * (op == "Mean")]


@pytest.mark.parametrize(
    ("axis", "use"),
    [
        (0, lambda g, rows: g.Sum(rows, 0)),
        (0, lambda g, rows: g.Sum(rows, 2)),
        (1, lambda g, rows: g.Sum(rows, 2)),
        (0, lambda g, rows: [g.Sum(rows, 1), rows]),
        (0, lambda g, rows: g.Sum(g.Slice(rows, [1, 0, 0, 0], [2, -1, -1, -1]), 1)),
    ],
)
def test_rows_that_are_used_in_other_ways_are_copied(rng, axis, use):
    table, indices = normal(rng, 6, 6, 8), rng.integers(0, 6, (4, 5))
    assert "GatherRows" in check(lambda g, i: use(g, g.GatherV2(g.weight(table), i, axis)), indices)


@pytest.mark.parametrize("index", [-1, 6, 1 << 40])
@pytest.mark.parametrize("axes", [np.zeros(0, np.int32), 0])
def test_gather_checks_its_indices(rng, index, axes):
    table, indices = normal(rng, 6, 2), np.array([0] * 200 + [index])
    run = Compiled(lambda g, i: g.Sum(g.GatherV2(g.weight(table), i, 0), axes), [indices])
    with pytest.raises(csm.Error, match=rf"GatherV2.*index {index}.*\[0, 6\)") as caught:
        run(indices)
    assert caught.value.code is csm.Code.INVALID_ARGUMENT


def test_a_chain_writes_over_an_input_that_is_not_needed_again(rng):
    x, w = normal(rng, 512, 4), normal(rng, 4, 512)
    run = Compiled(lambda g, x: g.Softmax(g.Tanh(g.MatMul(x, g.weight(w)))), [x], threads=1)
    (result,) = run(x)
    (plan,) = run.executable.plans.values()
    assert plan.arena_bytes < 1.5 * result.nbytes


@pytest.mark.parametrize(
    "use",
    [
        lambda g, y: g.AddV2(y, g.Transpose(y, [1, 0])),
        lambda g, y: g.AddV2(y, g.ReverseV2(y, [0])),
        lambda g, y: g.Mul(g.Tanh(y), g.Slice(y, [0, 0], [1, -1])),
        lambda g, y: [g.Exp(y), g.Sigmoid(y), g.MatMul(y, y)],
        lambda g, y: g.Cast(g.Less(y, 0.0), DstT=DType.int32),
        lambda g, y: g.Cast(g.Less(y, 0.0), DstT=DType.int64),
        lambda g, y: g.SelectV2(g.Less(y, 0.0), 1.0, y),
        lambda g, y: g.loop(
            lambda g, i, *_: g.Less(i, 3),
            lambda g, i, y, total: [g.AddV2(i, 1), y, g.MatMul(g.Tanh(y), total)],
            0,
            y,
            np.eye(96, dtype=np.float32),
        )[2],
    ],
    ids=["transposed", "reversed", "row", "later", "recast", "widened", "selected", "next pass"],
)
def test_a_chain_writes_over_nothing_that_is_still_needed(rng, use):
    check(lambda g, x: use(g, g.MatMul(x, x)), rng.integers(-1, 2, (96, 96)).astype(np.float32) / 8)
