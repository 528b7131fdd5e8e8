import tracemalloc
from unittest import mock

import numpy as np
import pytest

from csm.native.core.alignment import aligned_empty
from csm.native.core.kernel import Pool
from csm.native.kernels import packing
from csm.runtime.passes.kernels.products import Panels
from tests.runtime.sketch import Compiled, check, normal, sizes

SOURCES = {
    "weight": lambda g, value, _: g.weight(value),
    "constant": lambda g, value, _: g.constant(value),
    "input": lambda g, _, argument: argument,
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("seed", range(24))
def test_matmul(rng, seed, source):
    rows = [1, 2, 7, 13, 49, 130, 400][seed % 7]
    depth, columns = rng.choice([1, 3, 40, 385, 800]), rng.integers(1, 150)
    flip_a, flip_b = map(bool, rng.integers(2, size=2))
    a = normal(rng, *(rows, depth)[:: -1 if flip_a else 1])
    b = normal(rng, *(depth, columns)[:: -1 if flip_b else 1])

    def build(g, x, y):
        return g.MatMul(x, SOURCES[source](g, b, y), transpose_a=flip_a, transpose_b=flip_b)

    assert check(build, a, b)[-1] == "Product"


@pytest.mark.parametrize("seed", range(20))
def test_batches_broadcast(rng, seed):
    batch = sizes(rng, rng.integers(0, 4), 3)
    left, right = [[n if rng.random() < 0.6 else 1 for n in batch] for _ in range(2)]
    rows, depth, columns = sizes(rng, 3, 40)
    a, b = normal(rng, *left, rows, depth), normal(rng, *right[seed % 2 :], columns, depth)
    check(lambda g, x, y: g.BatchMatMulV2(x, y, adj_y=True), a, b)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "equation",
    [
        "btnh,bsnh->bnts",
        "bnts,bsnh->btnh",
        "abc,cde->abde",
        "abcd,cde->abe",
        "ij,kj->ki",
        "i,i->",
        "i,j->ji",
        "bi,bi->b",
        "abc,dcb->da",
    ],
)
def test_einsum(rng, equation, source):
    size = dict(zip("abcdehijknst", sizes(rng, 12, 9), strict=True))
    a, b = [normal(rng, *map(size.get, term)) for term in equation.split("->")[0].split(",")]

    def build(g, x, y):
        return g.Einsum([x, SOURCES[source](g, b, y)], equation=equation)

    check(build, a, b)


def test_bias_scale_residual_and_clamp_join_the_product(rng):
    w, bias, scale = normal(rng, 20, 37), normal(rng, 37), normal(rng, 1, 37)

    def build(g, x, skip):
        y = g.Mul(g.weight(scale), g.BiasAdd(g.MatMul(x, g.weight(w)), g.weight(bias)))
        return g.Relu6(g.Sub(g.AddV2(skip, y), 0.5))

    assert check(build, normal(rng, 9, 20), normal(rng, 9, 37)) == ["Product"]


@pytest.mark.parametrize("seed", range(40))
def test_any_order_of_followers_is_right(rng, seed):
    rows, columns = sizes(rng, 2, 9)
    w, steps = normal(rng, 5, columns), rng.integers(6, size=4)
    operands = [normal(rng, *[(), (columns,), (rows, 1)][n]) for n in rng.integers(3, size=4)]

    def build(g, x, other):
        y = g.MatMul(x, g.weight(w))
        for turn, (step, operand) in enumerate(zip(steps, operands, strict=True)):
            function = [g.AddV2, g.Sub, g.Mul, g.Maximum, g.Minimum, g.AddV2][step]
            y = function(*(y, other if step == 5 else operand)[:: -1 if (seed + turn) % 2 else 1])
        return y

    check(build, normal(rng, rows, 5), normal(rng, rows, columns))


@pytest.mark.parametrize(
    "terms",
    [
        [("Sub", 1.7e9), ("Mul", 1 / 300)],
        [("Sub", 1.7e9), ("AddV2", 0.3)],
        [("Mul", 1e30), ("Mul", 1e-30)],
        [("Mul", 0.1), ("Sub", np.float32(1.7e9) * np.float32(0.1))],
        [("AddV2", 1e12), ("AddV2", None), ("Sub", 1e12)],
    ],
)
def test_an_epilogue_rounds_as_its_steps_would(terms):
    def build(g, x):
        y = g.MatMul(x, np.eye(2, dtype=np.float32))
        for function, number in terms:
            y = getattr(g, function)(y, x if number is None else np.float32(number))
        return y

    assert check(build, np.float32([[1.7e9, 1.7e9 + 128]]), tolerance=0) == ["Product"]


def test_plans_of_several_widths_share_a_table_of_scalars(rng):
    def build(g, x):
        return g.AddV2(g.Mul(g.MatMul(x, x, transpose_b=True), 0.25), 3.0)

    compiled = Compiled(build, [normal(rng, 1, 4)])
    for length in (17, 31, 16, 32, 1, 15):
        x = normal(rng, length, 4)
        np.testing.assert_allclose(compiled(x)[0], x @ x.T / 4 + 3, 1e-5, 1e-5)
        assert compiled.kernels(x) == ["Product"]
    tables = {id(plan.bindings.current[1]) for plan in compiled.executable.plans.values()}
    assert len(tables) == 4


def test_nan_survives_a_fused_relu():
    x = np.array([[np.nan, 1]], np.float32)
    run = Compiled(lambda g, x: g.Relu6(g.MatMul(x, np.ones((2, 3), np.float32))), [x])
    assert np.isnan(run(x)[0]).all()
    assert run.kernels(x) == ["Product"]


def test_packing_replaces_a_weight_and_is_undone(rng):
    w, x = normal(rng, 50, 21), normal(rng, 2, 21)
    run = Compiled(lambda g, x: g.MatMul(x, g.weight(w), transpose_b=True), [x])
    run(x), run(x[:1])
    (variable,) = run.variables.values()
    assert variable._plain is None
    assert len(variable._packed) == 1
    np.testing.assert_array_equal(variable.peek(), w)


def test_packing_reuses_a_weight_s_memory_only_if_nothing_else_holds_it(rng):
    w, x = normal(rng, 9, 64), normal(rng, 2, 9)
    for is_held in (False, True):
        run = Compiled(lambda g, x: g.MatMul(x, g.weight(w)), [x])
        variable, stored = run.variables["weight0"], aligned_empty(w.shape, w.dtype)
        stored[:], address, row = w, stored.ctypes.data, stored[5] if is_held else None
        variable.assign(stored)
        del stored
        np.testing.assert_allclose(run(x)[0], x @ w, 1e-5, 1e-5)
        np.testing.assert_array_equal(variable.peek(), w)
        assert (next(iter(variable._packed.values())).ctypes.data == address) == (not is_held)
        assert row is None or np.array_equal(row, w[5])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "shape", [(1, 16), (7, 48), (96, 1008), (384, 80), (1280, 1000), (256, 4112), (2, 50_000)]
)
def test_packing_in_place_gives_the_same_panels(rng, shape, threads):
    depth, columns = shape
    matrix = normal(rng, depth, packing.packed_size(normal(rng, 1, 1, columns)))
    expected = packing.pack(matrix[None], Pool(1))
    np.testing.assert_array_equal(packing.pack_in_place(matrix, Pool(threads)), expected)


def test_an_interrupt_during_packing_leaves_the_weight_whole(rng):
    w, x = normal(rng, 8, 128), normal(rng, 2, 8)
    run = Compiled(lambda g, x: g.MatMul(x, g.weight(w)), [x])
    variable, stored = run.variables["weight0"], aligned_empty(w.shape, w.dtype)
    stored[:], pack_into = w, Panels.pack_into
    variable.assign(stored)
    del stored

    def interrupted(*arguments):
        pack_into(*arguments)
        raise KeyboardInterrupt

    with mock.patch.object(Panels, "pack_into", interrupted), pytest.raises(KeyboardInterrupt):
        run(x)
    np.testing.assert_array_equal(variable.peek(), w)
    np.testing.assert_allclose(run(x)[0], x @ w, 1e-5, 1e-5)


def test_mapped_weights_are_not_packed(rng):
    w, x = normal(rng, 21, 50), normal(rng, 2, 21)
    run = Compiled(lambda g, x: g.MatMul(x, g.weight(w)), [x], mmap=True)
    np.testing.assert_allclose(run(x)[0], x @ w, 1e-5, 1e-5)
    assert not run.variables["weight0"]._packed


@pytest.mark.parametrize("rows", [1, 4, 9])
def test_tied_embeddings_exist_once(rng, rows):
    table, ids = normal(rng, 16411, 67), rng.integers(16411, size=(1, rows))

    def build(g, ids):
        weights = g.weight(table)
        return g.BatchMatMulV2(g.GatherV2(weights, ids, 0), g.Pack([weights]), adj_y=True)

    assert check(build, ids) == ["GatherRows", "Product"]
    compiled = Compiled(build, [ids])
    tracemalloc.start()
    try:
        compiled(ids)
        assert tracemalloc.get_traced_memory()[1] < table.nbytes / 2
    finally:
        tracemalloc.stop()
