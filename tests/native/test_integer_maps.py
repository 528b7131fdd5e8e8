"""Integer and boolean elementwise work, casts, and the ops that only copy views."""

from functools import partial

import numpy as np
import pytest

from csm.dtypes import DType
from csm.errors import Code, Error
from tests.runtime.sketch import Compiled, check

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
BINARY = [
    *("AddV2", "Sub", "Mul", "Maximum", "Minimum", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    *("LeftShift", "RightShift", "HloShiftLeft", "HloShiftRightLogical", "HloShiftRightArithmetic"),
    *("HloDivide", "HloRemainder", "Equal", "NotEqual", "Less", "GreaterEqual"),
]
DIVISIONS = ["Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod"]


def edges(dtype):
    limits = np.iinfo(dtype)
    ends = [limits.min, limits.min + 1, limits.max - 1, limits.max, limits.max // 3]
    near = np.array([-65, -8, -7, -2, -1, 0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64])
    anything = np.random.default_rng(0).integers(limits.min, limits.max, 20, dtype)
    return np.concatenate([np.array(ends, dtype), near.astype(dtype), anything])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_pair_of_edge_values(dtype):
    def build(g, x, y):
        return [
            *[getattr(g, name)(x, y) for name in BINARY],
            g.Invert(x),
            g.SelectV2(g.Less(x, y), x, y),
        ]

    values = edges(dtype)
    check(build, values[:, None], values)
    divisors = values[values != 0]
    check(lambda g, x: [getattr(g, name)(x, divisors) for name in DIVISIONS], values[:, None])
    if values.dtype.kind == "i":
        check(lambda g, x: [g.Abs(x), g.Sign(x), g.Neg(x)], values)


@pytest.mark.parametrize(
    ("name", "code"), [("FloorMod", Code.INVALID_ARGUMENT), ("TruncateDiv", Code.INTERNAL)]
)
def test_a_divisor_that_is_fed_is_looked_at_first(name, code):
    x, y = np.int32([7, -7, 9]), np.int32([2, 2, -4])
    assert "Chain" in check(lambda g, x, y: getattr(g, name)(x, y), x, y, all_native=False)
    with pytest.raises(Error, match=f"{name} node .* integer division by zero") as caught:
        Compiled(lambda g, x, y: getattr(g, name)(x, y), [x, y])(x, y - 2)
    assert caught.value.code is code


@pytest.mark.parametrize("dtype", ["uint8", "int32", "uint32", "int64"])
def test_one_divisor_at_and_beside_its_multiples(dtype):
    def build(y, g, x):
        return [getattr(g, name)(x, y) for name in ("FloorDiv", "FloorMod", "HloDivide", "Mod")]

    values = edges(dtype)
    for y in np.array([1, 2, 3, 7, 49, 64, values[3] // 3, values[3]], dtype):
        multiples = values // y * y
        check(partial(build, y), np.concatenate([values, multiples, multiples - 1, multiples + 1]))


@pytest.mark.parametrize("source", [*INTEGERS, "bool", "float32", "float64"])
def test_casts(source):
    x = edges(source) if source in INTEGERS else np.linspace(0, 127.9, 45).astype(source)
    targets = [DType[name] for name in (*INTEGERS, "bool", "float32", "float64")]
    check(lambda g, x: [g.Cast(x, DstT=dtype) for dtype in targets], x, tolerance=0)


@pytest.mark.parametrize("source", ["float16", "float32", "float64"])
def test_xla_casts_saturate(source):
    powers = np.array([2.0**n + step for n in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0)])
    with np.errstate(over="ignore"):
        x = np.concatenate([powers, -powers, [np.nan, np.inf, -np.inf, 0.9, -0.9, 3.5]]).astype(
            source
        )
    check(lambda g, x: [g.HloConvert(x, DstT=DType[name]) for name in INTEGERS], x)


def test_bitcasts_keep_the_bits():
    def build(g, x):
        ones = g.Bitcast(g.BitwiseOr(x, np.uint32(0x3F800000)), type=DType.float32)
        return [ones, g.AddV2(g.Bitcast(g.MatMul(ones, ones), type=DType.int32), 1)]

    check(build, np.arange(4, dtype=np.uint32).reshape(2, 2) << 21, tolerance=0)
    halves = np.float16([1, -2.5])
    check(lambda g, x: g.Bitcast(x, type=DType.int16), halves, all_native=False)
    check(lambda g, x: g.Bitcast(x, type=DType.float16), halves.view(np.int16), tolerance=0)


def test_truths_compare():
    x = np.uint8([0, 1, 2, 0]).view(bool)
    check(lambda g, x, y: [g.Equal(x, y), g.NotEqual(x, y)], x[:, None], x)


@pytest.mark.parametrize("dtype", INTEGERS[:-1])
def test_reductions(dtype):
    def build(g, x):
        return [
            getattr(g, name)(x, axes)
            for name in ("Sum", "Max", "Min")
            for axes in (0, 1, 2, [1, 2])
        ]

    check(build, np.random.default_rng(0).choice(edges(dtype), (3, 150, 70)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_signs_and_classes_of_floats(dtype):
    x = np.array([-np.inf, -2, -0.0, 0, 0.5, np.inf, np.nan], dtype)
    check(lambda g, x: [g.Sign(x), g.IsNan(x), g.IsInf(x), g.IsFinite(x)], x, tolerance=0)
    check(lambda g, x: g.HloTotalOrder(x), np.concatenate([x, -x]))


@pytest.mark.parametrize(
    ("name", "function"),
    [("Sin", np.sin), ("Cos", np.cos), ("Log1p", np.log1p), ("Expm1", np.expm1)],
)
def test_elementary_functions_are_right_to_a_few_units_in_the_last_place(name, function):
    sizes = np.concatenate(
        [np.geomspace(1e-30, 1e30, 4000), np.pi / 2 * np.arange(90_000), [1, np.inf, np.nan]]
    )
    x = np.concatenate([sizes, -sizes, np.linspace(-90, 90, 4001)]).astype(np.float32)
    compiled = Compiled(lambda g, x: getattr(g, name)(x), [x])
    with np.errstate(all="ignore"):
        want = function(x.astype(float)).astype(np.float32)
    (got,) = compiled(x)
    np.testing.assert_allclose(got, want, 5e-7)
    assert (np.signbit(got) == np.signbit(want))[x == 0].all()
    assert not compiled.reasons(x)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_mirrors_and_rolls(dtype):
    def build(paddings, shifts, g, x):
        pads = [g.MirrorPad(x, paddings, mode=mode) for mode in ("REFLECT", "SYMMETRIC")]
        return [*pads, g.Roll(x, shifts, [0, 2, -1, 2]), g.Neg(g.Cast(pads[0], DstT=DType.float32))]

    rng = np.random.default_rng(0)
    for _ in range(10):
        x = rng.integers(0, 99, (3, 4, 9, 3)).astype(dtype)
        paddings = rng.integers(0, 3, (4, 2), np.int32) * (rng.random((4, 1)) < 0.7)
        check(partial(build, paddings, rng.integers(-12, 12, 4)), x)
