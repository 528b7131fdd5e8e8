"""The rules for XLA's general ops, on random forms of each."""

import numpy as np
import pytest

from csm.dtypes import DType
from csm.ops.xla.bodies import Body
from csm.ops.xla.dimensions import ConvolutionDimensions, DotDimensions, SliceDimensions
from csm.runtime.profiling import plans
from tests.runtime.sketch import Compiled, check, counted, normal, sizes

PRODUCT = {"preferred_element_type": DType.float32, "precision_config": ""}


class Simple(Body):
    key = __call__ = None

    def __init__(self, simple):
        self.simple = simple


@pytest.fixture(params=range(40))
def draws(request):
    return np.random.default_rng(request.param)


def shuffled(rng, x):
    """`x` with its axes in another order, and the new place of each."""
    order = rng.permutation(x.ndim)
    return x.transpose(order).copy(), tuple(np.argsort(order).tolist())


def test_dot(draws):
    batch, rows, columns, summed = [sizes(draws, draws.integers(3), 5) for _ in range(4)]
    x, ours = shuffled(draws, normal(draws, *batch, *summed, *rows))
    y, theirs = shuffled(draws, normal(draws, *batch, *summed, *columns))
    first, end = len(batch), len(batch) + len(summed)
    numbers = DotDimensions(ours[first:end], theirs[first:end], ours[:first], theirs[:first])
    attrs = {"dimension_numbers": numbers, **PRODUCT}
    assert "Product" in check(lambda g, x, y: g.XlaDotV2(x, y, **attrs), x, y)
    check(lambda g, x: g.XlaDotV2(x, g.weight(y), **attrs), x)
    check(lambda g, y: g.XlaDotV2(g.weight(x), y, **attrs), y)


@pytest.mark.parametrize("form", ["plain", "transposed", "any"])
def test_convolution(draws, form):
    rank, (groups, depth, each) = draws.integers(1, 4), sizes(draws, 3, 3)
    groups, ones = 1 if form == "transposed" else groups, [1] * rank
    x, image = shuffled(draws, normal(draws, 2, *draws.integers(8, 11, rank), groups * depth))
    w, kernel = shuffled(draws, normal(draws, *sizes(draws, rank, 3), depth, groups * each))
    first, last, *spatial = draws.permutation(rank + 2).tolist()
    numbers = ConvolutionDimensions(
        image[0], image[-1], image[1:-1], *kernel[-2:], kernel[:-2], first, last, tuple(spatial)
    )
    strides, dilations = [ones if form == "transposed" else sizes(draws, rank, 2) for _ in range(2)]
    gaps = ones if form == "plain" else sizes(draws, rank, 3)
    geometry = strides, draws.integers(-1, 5, (rank, 2)).tolist(), gaps, dilations, groups
    attrs = {"dimension_numbers": numbers, **PRODUCT}
    check(lambda g, x: g.XlaConvV2(x, g.weight(w), *geometry, **attrs), x)
    check(lambda g, x, w: g.XlaConvV2(x, w, *geometry, **attrs), x, w)
    x, w = [np.int8(np.clip(y * 60, -128, 127)) for y in (x, w)]
    attrs["preferred_element_type"] = DType.int32
    check(lambda g, x: g.XlaConvV2(x, g.weight(w), *geometry, **attrs), x)


@pytest.mark.parametrize("dtype", [DType.float16, DType.bfloat16, DType.float64], ids=str)
def test_products_of_other_floats(rng, dtype):
    x, w = [rng.integers(-9, 10, n).astype(dtype.numpy) for n in ((1, 5, 5, 70), (3, 3, 70, 30))]
    attrs, last, ones = PRODUCT | {"preferred_element_type": dtype}, (0, 3, (1, 2)), [1, 1]
    dot = attrs | {"dimension_numbers": DotDimensions((2,), (3,), (), ())}
    check(lambda g, x: g.XlaDotV2(g.weight(w), x, **dot), x, tolerance=0)
    attrs["dimension_numbers"] = ConvolutionDimensions(*last, 2, 3, (0, 1), *last)
    geometry = ones, [[1, 1], [0, 2]], [2, 1], ones, 1
    check(lambda g, x: g.XlaConvV2(x, g.weight(w), *geometry, **attrs), x, tolerance=0)


def test_bias_and_relu_join_a_convolution():
    rng, last = np.random.default_rng(0), (0, 3, (1, 2))
    attrs = {"dimension_numbers": ConvolutionDimensions(*last, 2, 3, (0, 1), *last), **PRODUCT}
    w, bias, ones = normal(rng, 3, 3, 4, 8), normal(rng, 8), [1, 1]

    def build(g, x):
        y = g.XlaConvV2(x, g.weight(w), [2, 2], [[0, 1], [0, 1]], ones, ones, 1, **attrs)
        return g.Maximum(g.AddV2(y, g.Reshape(g.weight(bias), [1, 1, 1, 8])), 0.0)

    assert check(build, normal(rng, 1, 8, 8, 4)) == ["Convolution"]


@pytest.mark.parametrize(("simple", "initial"), [("AddV2", 0), ("Maximum", -np.inf)])
def test_reduce_window(draws, simple, initial):
    is_pooling, x = draws.random() < 0.5, normal(draws, 6, 7, 8, 6)
    x[tuple(draws.integers(6, size=(4, 3)))] = np.nan, np.inf, -np.inf
    geometry = [np.int32(sizes(draws, 4, most)) for most in (3, 3, 1 if is_pooling else 2, 2)]
    padding = draws.integers(draws.integers(-1, 1), 3, (4, 2), np.int32) * draws.integers(
        2, size=(4, 1), dtype=np.int32
    )
    padding[:, 0] = np.maximum(padding[:, 0], -padding[:, 1] - 1)
    if is_pooling:
        padding[[0, 3]] = 0
        for column in geometry:
            column[[0, 3]] = 1
    elif draws.random() < 0.3:
        geometry[0][1], geometry[2][1], geometry[3][1], padding[1] = 7, 1, 1, 0
    body = Simple(simple)
    check(
        lambda g, x: g.XlaReduceWindow(x, float(initial), *geometry, padding, computation=body), x
    )
    reduction = {"dimensions_to_reduce": (3, 1), "reducer": body}
    check(lambda g, x: g.XlaReduce(x, 0.5, **reduction), x)


def test_gather(draws):
    rank, batch = draws.integers(1, 5), sizes(draws, draws.integers(3), 3)
    shape, axes = sizes(draws, rank, 5), draws.permutation(rank).tolist()
    paired = [axes.pop()] if batch and rank > 1 and draws.random() < 0.4 else []
    window = [
        1 if n in paired else int(draws.choice([1, size, (size + 1) // 2]))
        for n, size in enumerate(shape)
    ]
    for axis in paired:
        shape[axis] = batch[-1]
    indexed, vector = axes[: draws.integers(1, len(axes) + 1)], int(draws.integers(len(batch) + 1))
    indices = draws.integers(-2, 7, (*batch[:vector], len(indexed), *batch[vector:]))
    collapsed = sorted(axis for axis in axes if window[axis] == 1 and draws.random() < 0.5)
    kept = len(axes) - len(collapsed)
    places = sorted(draws.permutation(kept + len(batch))[:kept].tolist())
    theirs = [len(batch) - (vector == len(batch))] * len(paired)
    numbers = SliceDimensions(
        *map(tuple, (places, collapsed, indexed)), vector, tuple(paired), tuple(theirs)
    )
    attrs = {"dimension_numbers": numbers, "indices_are_sorted": False}
    check(
        lambda g, x, i: g.XlaGather(x, i, np.int64(window), **attrs), normal(draws, *shape), indices
    )


def test_slices(draws):
    shape = sizes(draws, draws.integers(1, 5), 4)
    window = [int(draws.choice([1, size, (size + 1) // 2])) for size in shape]
    x, update = normal(draws, *shape), normal(draws, *window)
    starts = draws.integers(-2, 6, len(shape), np.int32)

    def build(g, x, update, starts):
        return [g.XlaDynamicSlice(x, starts, window), g.XlaDynamicUpdateSlice(x, update, starts), x]

    check(build, x, update, starts)
    check(lambda g, x, update: build(g, x, update, starts), x, update)


def test_pad(draws):
    low, high, interior = [draws.integers(least, 3, 3, np.int32) for least in (-3, -1, 0)]
    interior *= draws.integers(2, dtype=np.int32)
    check(lambda g, x: g.XlaPad(x, 7.0, low, high, interior), normal(draws, 5, 6, 7))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers(dtype):
    limits = np.iinfo(dtype)
    x = np.array([*range(-7, 8), limits.min, limits.max], dtype)
    check(lambda g, x: [g.HloDivide(x, dtype(3)), g.HloRemainder(x, dtype(3))], x)


def put(g, state, step, row):
    return g.XlaDynamicUpdateSlice(state, row, g.Pack([0, step, 0]))


def take(g, state, step):
    return g.XlaDynamicSlice(state, g.Pack([0, step, 0]), [2, 1, 8])


SCANS = {
    "stacks": lambda g, i, a, b: [put(g, a, i, g.Tanh(take(g, b, i))), b],
    "twice": lambda g, i, a, b: [
        put(g, put(g, a, i, take(g, b, i)), g.Sub(3, i), take(g, b, 1)),
        b,
    ],
    "reads the new": lambda g, i, a, b: [new := put(g, a, i, take(g, b, 2)), g.AddV2(new, b)],
    "reads the old": lambda g, i, a, b: [put(g, a, i, take(g, b, 2)), g.AddV2(a, b)],
    "keeps the old": lambda g, i, a, b: [put(g, a, i, take(g, b, 2)), a],
    "swaps": lambda g, i, a, b: [g.Neg(b), put(g, a, i, take(g, b, 2))],
    "rereads": lambda g, i, a, b: [
        put(g, new := put(g, a, i, take(g, b, 2)), 1, take(g, b, 0)),
        new,
    ],
    "fixed": lambda g, i, a, b: [g.XlaDynamicUpdateSlice(a, take(g, b, i), [0, 1, 0]), g.Neg(b)],
}


@pytest.mark.parametrize("body", SCANS.values(), ids=SCANS)
@pytest.mark.parametrize("length", [4, 300])
def test_scan(body, length):
    rng = np.random.default_rng(0)
    state = [normal(rng, 2, length, 8) for _ in range(2)]
    check(lambda g, a, b: [*counted(g, 4, body, a, b), a], *state, all_native=False)


def test_a_scan_updates_its_state_in_place():
    state = [np.zeros((2, 300, 8), np.float32)] * 2
    model = Compiled(lambda g, a, b: counted(g, 4, SCANS["twice"], a, b), state)
    (plan,) = plans(model.executable, state)
    copies = [line for line in plan if "float32[2, 300, 8] = Chain" in line]
    assert len(copies) == 1  # of the first state, before the loop
    assert model.kernels(*state).count("PutRows") == 4 * 2


@pytest.mark.parametrize("most", [1 << 7, 1 << 22, 1 << 31])
def test_products_of_wide_integers_are_exact(most):
    x, y = np.random.default_rng(0).integers(-most, most, (2, 9, 9))
    attrs = PRODUCT | {"preferred_element_type": DType.int64}
    attrs["dimension_numbers"] = DotDimensions((1,), (0,), (), ())
    (product,) = Compiled(lambda g, x, y: g.XlaDotV2(x, y, **attrs), [x, y])(x, y)
    np.testing.assert_array_equal(product, x @ y)
