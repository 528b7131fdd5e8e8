import itertools

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from tests.oracle.edges import broadcastable, edge_pairs, edges
from tests.oracle.samples import COMPLEXES, FLOATS, SIGNED, UNSIGNED, random_shape, sample
from tests.oracle.sessions import compare_sequence

INEXACT = FLOATS + COMPLEXES
REAL = FLOATS + SIGNED + UNSIGNED
FLOAT8 = (tf.dtypes.experimental.float8_e5m2, tf.dtypes.experimental.float8_e4m3fn)
WIDE = (np.float32, np.float64, np.int32, np.int64)


def cases(table):
    return [(name, dtypes) for names, dtypes in table.items() for name in names.split()]


UNARY = {
    "Abs": FLOATS + SIGNED,
    "Neg Sign Square": INEXACT + SIGNED,
    "Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sigmoid Tanh": INEXACT,
    "Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh": INEXACT,
    "Erf Erfc Floor Ceil IsNan IsInf IsFinite": FLOATS,
    "Rint": FLOATS[:2],
    "Round": FLOATS + SIGNED[2:],
}
BINARY = {
    "Add": (*INEXACT, *SIGNED, object),
    "AddV2 Sub Mul Div": REAL + COMPLEXES,
    "RealDiv MulNoNan DivNoNan Xdivy Xlogy Xlog1py": INEXACT,
    "FloorDiv TruncateDiv FloorMod Maximum Minimum Less LessEqual Greater GreaterEqual": REAL,
    "Mod TruncateMod": WIDE,
    "Pow": INEXACT + SIGNED,
    "SquaredDifference": INEXACT + SIGNED[2:],
    "Atan2": FLOATS,
    "Equal NotEqual": (*REAL, *COMPLEXES, bool, object),
}


@pytest.mark.parametrize(("name", "dtypes"), cases(UNARY))
def test_unary(ops, rng, name, dtypes):
    run = getattr(ops, name)
    for dtype in dtypes:
        for shape in ((), (0, 2), (3, 7)):
            run(x=sample(rng, shape, dtype))
    run(x=edges())
    # TensorFlow's float64 Erf is NaN at the infinities, by a fault that csm does not copy.
    run(x=edges(np.float64)[: -3 if name == "Erf" else None])


@pytest.mark.parametrize(("name", "dtypes"), cases(BINARY))
def test_binary(ops, rng, name, dtypes):
    run = getattr(ops, name)
    for dtype in dtypes:
        for shape in ((), (6,), random_shape(rng), random_shape(rng, smallest=1)):
            x, y = (sample(rng, broadcastable(rng, shape), dtype) for _ in range(2))
            run(x=x, y=y)
    x, y = edge_pairs()
    run(x=x, y=y)
    assert run(x=sample(rng, (2,)), y=sample(rng, (3,))) == Code.INVALID_ARGUMENT


def test_logic(ops, rng):
    x, y = sample(rng, (4, 1), bool), sample(rng, (5,), bool)
    ops.LogicalAnd(x=x, y=y)
    ops.LogicalOr(x=x, y=y)
    ops.LogicalNot(x=x)


def test_lenient_equality(ops, rng):
    for shape in ((), (2,), (3,), (3, 1)):
        x, y = sample(rng, (2,), np.int32), sample(rng, shape, np.int32)
        ops.Equal(x=x, y=y, incompatible_shape_error=False)
        ops.NotEqual(x=x, y=y, incompatible_shape_error=False)
        ops.ApproximateEqual(x=np.float32(x), y=np.float32(y), tolerance=5.0)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int64, object])
def test_select(ops, rng, dtype):
    for condition, shape in itertools.product([(), (1,), (2,), (3,), (2, 3), (2, 1)], repeat=2):
        chosen, t, e = sample(rng, condition, bool), *sample(rng, (2, 1, *shape), dtype)
        t, e = t.reshape(shape), e.reshape(shape)
        ops.Select(condition=chosen, x=t, y=e)
        ops.SelectV2(condition=chosen, t=t, e=sample(rng, broadcastable(rng, shape), dtype))


def test_clip_by_value(ops, rng):
    for dtype, low, high in itertools.product(FLOATS + SIGNED, *[[(), (5,), (1,)]] * 2):
        low, high = sample(rng, low, dtype), sample(rng, high, dtype)
        ops.ClipByValue(t=sample(rng, (5,), dtype), clip_value_min=low, clip_value_max=high)
    ops.ClipByValue(t=edges(), clip_value_min=np.float32(-1), clip_value_max=np.float32(2))


def test_add_n(ops, rng):
    for dtype, count in itertools.product(REAL + COMPLEXES, (1, 2, 5)):
        shape = random_shape(rng)
        ops.AddN(inputs=[sample(rng, shape, dtype) for _ in range(count)])
    ops.AddN(inputs=[sample(rng, (2,)), sample(rng, (1,))])


def test_add_n_of_tensor_lists(ops, rng):
    shape = np.int32([3])
    terms = [
        ops.TensorListFromTensor(tensor=x, element_shape=shape) for x in sample(rng, (3, 2, 3))
    ]
    total = ops.AddN(inputs=terms)
    ops.TensorListStack(input_handle=total, element_shape=shape, element_dtype=tf.float32)


def exactly(ours, theirs):
    np.testing.assert_array_equal(ours.astype(np.complex128), theirs.astype(np.complex128))


def test_cast(ops, rng):
    for source, target in itertools.product((*REAL, *COMPLEXES, bool), repeat=2):
        x = sample(rng, (9,), source)
        if target in UNSIGNED and source in INEXACT:  # a negative float's cast is undefined
            x = np.abs(x).astype(source)
        ops.Cast(x=x, DstT=tf.as_dtype(target), compare=exactly)
    for source, target in itertools.product(FLOATS, repeat=2):  # complex ones come out garbled
        ops.Cast(x=sample(rng, (9,), source), DstT=target, Truncate=True, compare=exactly)
    for target in (*FLOATS, bool, np.int32, np.int64, tf.string, *FLOAT8):
        ops.Cast(x=edges(), DstT=target, compare=exactly)


def test_accumulate(ops, rng):
    terms = [sample(rng, (2, 3)) for _ in range(3)]
    compare_sequence(ops, "AccumulateNV2", inputs=terms, shape=[2, 3])
