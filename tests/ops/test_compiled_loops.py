"""Loops that share their work give NumPy's answers, on any number of threads."""

import bisect

import ml_dtypes
import numpy as np
import pytest

from csm.dtypes import DType
from csm.errors import Code, Error
from csm.ops.arrays._scattering import fold_rows
from csm.ops.context import Site
from csm.ops.math._ranking import top
from csm.ops.math._searching import search_rows
from csm.ops.random import philox
from csm.ops.random._categorical import pick_classes
from csm.ops.registry import find_op
from csm.ops.xla.elementwise import total_order
from tests.ops.test_sharing import context_of
from tests.ops.test_shortcuts import typed

WIDE = ["float32", "float64", "int32", "int64"]
REAL = [*WIDE, "float16", ml_dtypes.bfloat16, "int8", "uint8", "uint16", "uint32"]
ODD_FLOATS = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, np.finfo("f").min, np.finfo("f").max]
SHAPES = [(1,), (7,), (3, 33), (70, 1, 3), (2, 5, 1100), (9, 4000), (3000, 21)]
ALONE, SHARED = context_of(1), context_of(3)


@pytest.fixture(autouse=True)
def quietly():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def numbers(rng, shape, dtype):
    """With ties, extremes, and values that differ only in their last bits."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        anything = rng.integers(0, 1 << 64, shape, np.uint64).astype(dtype)
        near = rng.integers(-4, 40, shape).astype(dtype)
        return np.where(rng.random(shape) < rng.choice([0, 0.3]), anything, near)
    x = np.where(
        rng.random(shape) < 0.5, rng.normal(size=shape), 1 + rng.integers(0, 9, shape) / 2**52
    )
    odd = rng.random(shape) < rng.choice([0, 0.02, 0.9])
    return np.where(odd, rng.choice(ODD_FLOATS, shape), x).astype(dtype)


def assert_same(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if got.dtype.kind == "V":
        got, want = got.astype("f"), want.astype("f")
    np.testing.assert_array_equal(got, want)


def agrees(name, *arguments, tolerance=0, **attrs):
    """The shortcut must answer."""
    op = find_op(name)
    inputs, attrs = typed(op, [np.asarray(x) for x in arguments], attrs)
    alone, shared = [
        op.shortcut(attrs)(*[x] * op.shortcut_shares, *inputs) for x in (ALONE, SHARED)
    ]
    alone, shared = [x if type(x) is list else [x] for x in (alone, shared)]
    expected = op.bind(attrs, Site(name))(ALONE, inputs)
    for got, again, want in zip(alone, shared, expected, strict=True):
        assert_same(again, got)
        if tolerance:
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)
        else:
            assert_same(got, want)


@pytest.mark.parametrize("dtype", REAL)
def test_scans(rng, dtype):
    for shape in SHAPES:
        for axis in range(-1, len(shape) - 1):
            exclusive, reverse = (rng.random(2) < 0.5).tolist()
            name = rng.choice(["Cumsum", "Cumprod"])
            agrees(name, numbers(rng, shape, dtype), axis, exclusive=exclusive, reverse=reverse)


@pytest.mark.parametrize("dtype", [*REAL, "uint64", "bool"])
def test_best_positions(rng, dtype):
    for shape in SHAPES:
        for axis in range(-1, len(shape) - 1):
            agrees("ArgMax", numbers(rng, shape, dtype), axis)
            agrees("ArgMin", numbers(rng, shape, dtype)[::-1], axis, output_type=DType.int32)


@pytest.mark.parametrize("dtype", [*REAL, "uint64"])
def test_top_k(rng, dtype):
    for shape in SHAPES:
        x = numbers(rng, shape, dtype)
        for k in {1, min(5, shape[-1]), shape[-1] // 3 + 1, shape[-1]}:
            agrees("TopKV2", x, k, index_type=DType[rng.choice(["int32", "int64"])])
    agrees("TopKV2", np.arange(5000).astype(dtype), 3)


@pytest.mark.parametrize("dtype", [*WIDE, "uint32", ml_dtypes.bfloat16])
@pytest.mark.parametrize("largest", [True, False])
def test_total_order(rng, dtype, largest):
    for shape in SHAPES:
        x = numbers(rng, shape, dtype)
        agrees("HloTopK", x, np.int32(min(4, shape[-1])), largest=largest)
        agrees("XlaKeyValueSort", x, numbers(rng, shape, "int16"))


@pytest.mark.parametrize("largest", [True, False])
def test_a_late_zero_beats_the_other_zero_in_total_order(largest):
    x = np.full(200, -0.0 if largest else 0.0, "f")
    x[150] = -x[0]
    assert top(largest, True, DType.int32, ALONE, x, np.array(2))[1].tolist() == [150, 0]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_total_order_of_floats(dtype):
    rising = np.array([-np.nan, -np.inf, -1, -0.0, 0, 1, np.inf, np.nan], dtype)
    assert (np.diff(total_order(rising).astype(object)) > 0).all()


@pytest.mark.parametrize("dtype", [*WIDE, "uint8", "uint64", "float16"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searches(rng, dtype, side):
    for length in 0, 1, 2, 7, 8, 1000:
        rows, values = [np.nan_to_num(numbers(rng, (3, n), dtype)) for n in (length, 2003)]
        rows.sort()
        want = [row.searchsorted(x, side) for row, x in zip(rows, values, strict=True)]
        for context in ALONE, SHARED:
            got = search_rows(side == "right", DType.int64, context, rows, values)
            assert_same(got, np.array(want))


def test_a_row_out_of_order_is_bisected_as_python_does(rng):
    rows, values = rng.normal(size=(1, 37)), rng.normal(size=(1, 9000))
    want = [bisect.bisect_left(rows[0].tolist(), x) for x in values[0].tolist()]
    assert search_rows(False, DType.int64, SHARED, rows, values).tolist() == [want]


def test_a_long_histogram(rng):
    x = rng.integers(-3, 13, 200_000) + 0.5
    (got,) = run("HistogramFixedWidth", SHARED, x, [0.0, 10.0], np.int32(10))
    assert got.tolist() == np.bincount(x.clip(0, 9).astype(int)).tolist()


@pytest.mark.parametrize("dtype", WIDE)
def test_buckets(rng, dtype):
    for edges in (), (1.0,), (-np.inf, 0.0, 0.0, 0.1, 1.0, 7.5):
        agrees("Bucketize", numbers(rng, (70, 301), dtype), boundaries=edges)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex128", "object"])
def test_gathers(rng, dtype):
    for width in 1, 3, 5, 9, 40:
        table = rng.integers(0, 99, (3, 4, 50, width)).astype(dtype)
        agrees("GatherV2", table, rng.integers(0, 50, (2, 300)), 2)
        agrees("GatherV2", table, rng.integers(0, 50, (3, 300), np.int32), -2, batch_dims=1)
        agrees("GatherV2", table, rng.integers(0, width, (3, 4, 50, 7)), 3, batch_dims=-1)
        agrees("GatherNd", table, rng.integers(0, [3, 4, 50], (2, 3000, 3)))


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "int64"])
def test_one_hot(rng, dtype):
    for axis in -1, 0, 1:
        for on, off in np.array([[1, 0], [0, 3]], dtype):
            indices = rng.integers(-2, 25, (40, 130)).astype(rng.choice(["u1", "i4", "i8"]))
            agrees("OneHot", indices, np.int32(21), on, off, axis=axis)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_where(rng, share):
    for shape in [*SHAPES, (300, 7, 100), (0, 3)]:
        truths = rng.random(shape) < share
        agrees("Where", truths)
        agrees("Where", (truths * rng.integers(1, 256, shape, np.uint8)).view(bool))
        agrees("Where", np.where(truths, np.nan, -0.0).T)


@pytest.mark.parametrize("dtype", [*REAL, "uint64", "bool"])
def test_unique(rng, dtype):
    for count in 1, 40, 3000:
        agrees("Unique", numbers(rng, count, dtype))
        agrees("UniqueWithCounts", numbers(rng, count, dtype)[::-1], out_idx=DType.int64)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.maximum, np.minimum, None])
def test_folding_rows(rng, dtype, ufunc):
    for width in 1, 3, 40:
        table, rows = numbers(rng, (50, width), dtype), numbers(rng, (1500, width), dtype)
        ids = rng.integers(-3, 53, 1500).astype(rng.choice(["i4", "i8"]))
        sources = rng.integers(0, 1500, 1500) if width == 40 else None
        want, kept = table.copy(), (ids >= 0) & (ids < 50)
        (ufunc.at if ufunc else np.ndarray.__setitem__)(
            want, ids[kept], (rows if sources is None else rows[sources])[kept]
        )
        for context in ALONE, SHARED:
            got = table.copy()
            assert fold_rows(ufunc, context, got, ids, rows, sources)
            assert_same(got, want)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-12)])
@pytest.mark.parametrize("size", [1, 3, 16, 37])
def test_small_matrices(rng, dtype, tolerance, size):
    a, b = rng.normal(size=(2, 20, size, size)), rng.normal(size=(2, 20, size, 70)).astype(dtype)
    positive = (a @ a.mT / size + np.eye(size)).astype(dtype)
    dominant = (a / size + 4 * np.eye(size)).astype(dtype)
    agrees("Cholesky", np.tril(positive), tolerance=tolerance)
    agrees("HloCholesky", np.triu(positive), lower=False, tolerance=tolerance)
    agrees("MatrixDeterminant", dominant[..., ::-1, :], tolerance=tolerance)
    for adjoint in False, True:
        options = {"adjoint": adjoint, "tolerance": tolerance}
        agrees("MatrixInverse", dominant[..., ::-1, :], **options)
        for sides in b, b[..., :1]:
            agrees("MatrixSolve", dominant[..., ::-1, :], sides, **options)
            for lower in False, True:
                agrees("MatrixTriangularSolve", dominant, sides, lower=lower, **options)
                xla = {"lower": lower, "transposition": "NT"[adjoint], "tolerance": tolerance}
                agrees(
                    "HloTriangularSolve",
                    dominant,
                    sides,
                    left_side=True,
                    unit_diagonal=False,
                    **xla,
                )
                agrees(
                    "HloTriangularSolve",
                    dominant,
                    sides.mT,
                    left_side=False,
                    unit_diagonal=True,
                    **xla,
                )


def run(name, context, *arguments, **attrs):
    op = find_op(name)
    inputs, attrs = typed(op, [np.asarray(x) for x in arguments], attrs)
    return op.bind_fast(attrs, Site(name))(context, inputs)


def test_one_bad_matrix_among_many_is_left_to_the_kernel():
    stack = np.tile(np.eye(3, dtype="f"), (5000, 1, 1))
    stack[4321] = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert np.isnan(run("Cholesky", SHARED, stack)[0]).any((1, 2)).nonzero()[0].tolist() == [4321]
    stack[4321, 0] = 0
    with pytest.raises(Error, match="not invertible"):
        run("MatrixInverse", SHARED, stack)


def test_one_bad_index_among_many_is_named():
    indices = np.zeros((50_000, 2), np.int32)
    indices[43_210, 1] = -1
    with pytest.raises(Error, match=r"indices\[43210\] = \[0, -1\]"):
        run("GatherNd", SHARED, np.ones((4, 4, 8), "f"), indices)


def test_a_large_result_is_asked_for_first():
    with pytest.raises(Error) as caught:
        run("OneHot", context_of(2, memory_limit=1 << 20), [0], np.int32(1 << 30), 1.0, 0.0)
    assert caught.value.code is Code.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(
    ("name", "attrs"), [("Qr", {}), ("Svd", {}), ("SelfAdjointEigV2", {}), ("Atan", {})]
)
def test_shared_calls_of_numpy_give_what_each_part_gives(rng, name, attrs):
    x = rng.normal(size=(3, 700, 8, 8)).astype("f")
    parts = zip(*[run(name, ALONE, part, **attrs) for part in x], strict=True)
    for got, want in zip(run(name, SHARED, x, **attrs), parts, strict=True):
        assert_same(got, np.stack(want))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "fill", [philox.fill_uniform, philox.fill_normal, philox.fill_truncated_normal]
)
def test_random_numbers_do_not_depend_on_the_threads_or_the_count(dtype, fill):
    stream, (alone, shared), few = (7, 2**64 - 5), np.empty((2, 20_004), dtype), np.empty(7, dtype)
    fill(stream, alone, ALONE), fill(stream, shared, SHARED), fill(stream, few)
    assert_same(shared, alone)
    assert_same(few, alone[:7])


def test_normal_numbers_are_box_mullers():
    uniform, normal = np.empty((2, 20_000), "f")
    philox.fill_uniform((1, 2), uniform), philox.fill_normal((1, 2), normal)
    radius = np.sqrt(-2 * np.log(np.maximum(uniform[::2], 1e-7), dtype=float))
    angle = (2 * np.pi * uniform[1::2].astype(float)).astype("f").astype(float)
    want = np.stack([radius * np.sin(angle), radius * np.cos(angle)], 1)
    np.testing.assert_allclose(normal, want.ravel(), 5e-7)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_classes_are_drawn_by_their_running_totals(rng, dtype):
    logits, fractions = rng.normal(size=(9, 1300)).astype(dtype), rng.random((9, 50))
    logits[:, ::7] = rng.choice([np.nan, np.inf, -np.inf], (9, 186))
    totals = np.where(np.isfinite(logits), np.exp(logits.astype(float)), 0).cumsum(1)
    want = [
        row.searchsorted(x * row[-1], "right") for row, x in zip(totals, fractions, strict=True)
    ]
    for context in ALONE, SHARED:
        assert_same(pick_classes(context, logits, fractions), np.array(want))
