"""On any arguments, valid or not, a shortcut gives the kernel's answer or leaves it the case."""

from operator import itemgetter

import numpy as np
import pytest

from csm.dtypes import DType, box
from csm.errors import Error
from csm.native.core.kernel import Pool
from csm.ops.context import Site
from csm.ops.file_gate import FileGate
from csm.ops.registry import find_op
from csm.ops.resources import ResourceStore, Variable
from csm.runtime.execution.context import Context, Environment


class Draw:
    def __init__(self, rng):
        self.rng = rng
        self.rank = int(rng.integers(0, 4))
        self.shape = tuple(rng.choice([0, 1, 1, 2, 2, 3, 3, 4], self.rank).tolist())
        self.dtype = rng.choice(["int32", "int64", "float32", "object"])
        self.index = rng.choice(["int32", "int64"])

    def tensor(self, dtype=None):
        shape = self.shape if self.rng.random() < 0.9 else self.shape[1:]
        numbers = np.asarray(self.rng.integers(0, 4, shape))
        if (dtype or self.dtype) == "object":
            numbers = np.array([b"", b"a", b"a\0", b"b"], object)[numbers.ravel()].reshape(shape)
        array = numbers.astype(dtype or self.dtype)
        return np.asfortranarray(array).reshape(shape) if self.rng.random() < 0.2 else array

    def integers(self, low, high, count=None):
        count = self.rank + (self.rng.random() < 0.1) if count is None else count
        return self.rng.integers(low, high, count).astype(self.index)

    def scalar(self, low, high):
        return self.integers(low, high, 1).reshape(())

    def mask(self, chance=0.3):
        return sum(1 << bit for bit in range(4) if self.rng.random() < chance)


def strided(d):
    count = d.rng.integers(0, 4)
    bounds = [d.integers(-4, 5, count), d.integers(-4, 5, count), d.integers(-1, 3, count)]
    masks = {name: d.mask() for name in ("begin_mask", "end_mask", "shrink_axis_mask")}
    return [d.tensor(), *bounds], masks | {
        "ellipsis_mask": d.mask(0.1),
        "new_axis_mask": d.mask(0.1),
    }


def reduction(dtype):
    return lambda d: ([d.tensor(dtype or d.index), d.scalar(-3, 3)], {"keep_dims": d.rank > 1})


def sparse_matrix(d):
    """Indices, values, a shape and a default. Some indices are out of order, or out of range."""
    shape = d.rng.integers(1, 5, 2)
    indices = np.ascontiguousarray(np.argwhere(d.rng.random(shape) < 0.4))
    indices += d.rng.integers(-2, 3, indices.shape) * (d.rng.random(indices.shape) < 0.05)
    values = d.rng.integers(1, 9, len(indices) + (d.rng.random() < 0.05)).astype(d.index)
    return indices, values, shape, d.scalar(-3, 0)


def segments(d):
    count = d.rng.integers(8)
    ids = d.integers(-1, 5, count) if d.rng.random() < 0.2 else np.sort(d.integers(0, 5, count))
    data = d.rng.standard_normal((6, d.rng.integers(4)), np.float32)
    return [data, d.integers(-(d.rank == 0), 6 + (d.rank == 1), count), ids], {}


CASES = {
    "SparseFillEmptyRows": lambda d: (sparse_matrix(d), {}),
    "SparseToDense": lambda d: (itemgetter(0, 2, 1, 3)(sparse_matrix(d)), {}),
    "SparseReshape": lambda d: ([*sparse_matrix(d)[::2], d.rng.integers(-1, 4, 2)], {}),
    "SparseSegmentSum": segments,
    "SparseSegmentMean": segments,
    "SparseSegmentSqrtN": segments,
    "Shape": lambda d: ([d.tensor()], {"out_type": DType[d.index]}),
    "Reshape": lambda d: ([d.tensor(), d.rng.choice([-2, -1, -1, 0, 1, 2], 2)], {}),
    "ExpandDims": lambda d: ([d.tensor(), d.scalar(-5, 5)], {}),
    "Squeeze": lambda d: ([d.tensor()], {"squeeze_dims": tuple(d.integers(-3, 3, d.rank // 2))}),
    "Pack": lambda d: ([[d.tensor(), d.tensor()]], {}),
    "ConcatV2": lambda d: ([[d.tensor(), d.tensor()], d.scalar(-4, 4)], {}),
    "Fill": lambda d: ([d.integers(-1, 4), d.tensor()], {}),
    "Tile": lambda d: ([d.tensor(), d.integers(-1, 4)], {}),
    "ZerosLike": lambda d: ([d.tensor(d.index)], {}),
    "Cast": lambda d: (
        [d.tensor(d.index)],
        {"DstT": DType[d.rng.choice(["float32", "int32", "int64"])]},
    ),
    "Slice": lambda d: ([d.tensor(), d.integers(-1, 3), d.integers(-2, 3)], {}),
    "StridedSlice": strided,
    "GatherV2": lambda d: ([d.tensor(), d.integers(-1, 3), d.scalar(-1, 3)], {}),
    "GatherNd": lambda d: ([d.tensor(), d.integers(-1, 3, (2, d.rng.integers(3)))], {}),
    "Where": lambda d: ([d.tensor("bool")], {}),
    "Select": lambda d: ([d.tensor("bool"), d.tensor(), d.tensor()], {}),
    "SelectV2": lambda d: ([d.tensor("bool"), d.tensor(), d.tensor()], {}),
    "UpperBound": lambda d: (
        [d.rng.choice(np.float32([0, 1, 2, np.nan]), (1, n)) for n in d.rng.integers(6, size=2)],
        {},
    ),
    "AddN": lambda d: ([[d.tensor(d.index) for _ in range(d.rank + 1)]], {}),
    "Unique": lambda d: ([d.integers(-20, 20, d.rng.integers(60))], {}),
    "NotEqual": lambda d: ([d.tensor(), d.tensor()], {}),
    "Maximum": lambda d: ([d.tensor("float32"), d.tensor("float32")], {}),
    "Sub": lambda d: ([d.tensor(d.index), d.tensor(d.index)], {}),
    "ArgMax": lambda d: ([d.tensor("float32"), d.scalar(-3, 3)], {}),
    "Size": lambda d: ([d.tensor()], {"out_type": DType[d.index]}),
    "DenseBincount": lambda d: (
        [np.asarray(d.tensor(d.index) - (d.rng.random() < 0.1)), d.scalar(-1, 5), np.float32([])],
        {"binary_output": d.rng.random() < 0.5},
    ),
    "Sum": lambda d: (
        [d.tensor("float32"), d.integers(-3, 3, d.rng.integers(3))],
        {"keep_dims": d.rng.random() < 0.5},
    ),
    "Prod": reduction(None),
    "Max": reduction(None),
    "All": reduction("bool"),
}


def typed(op, arguments, attrs):
    inputs = []
    for arg, given in zip(op.signature.inputs, arguments, strict=True):
        inputs += given if arg.is_list else [given]
        attrs |= {arg.type_attr: DType.from_numpy(inputs[-1].dtype)} if arg.type_attr else {}
        attrs |= {arg.count_attr: len(given)} if arg.count_attr else {}
    return inputs, op.complete(attrs)


@pytest.mark.parametrize("name", CASES)
def test_a_shortcut_agrees_with_its_kernel(name):
    op, answered, rng = find_op(name), 0, np.random.default_rng(0)
    context = Context(Environment(ResourceStore(), FileGate(), Pool(1)))
    for _ in range(400):
        inputs, attrs = typed(op, *CASES[name](Draw(rng)))
        try:
            result = op.shortcut(attrs)(*[context] * op.shortcut_shares, *inputs)
        except (ValueError, IndexError):
            continue
        if result is None or isinstance(result, bytes):
            continue
        try:
            expected = op.bind(attrs, Site(name))(context, inputs)
        except Error as error:
            pytest.fail(f"answered {inputs} {attrs}, which the kernel refuses: {error}")
        for got, want in zip(result if type(result) is list else [result], expected, strict=True):
            np.testing.assert_array_equal(np.asarray(got), want, strict=True)
        answered += 1
    assert answered > 10


@pytest.mark.parametrize("name", ["AddV2", "Sub", "Mul", "Maximum", "Greater", "Equal"])
def test_a_ufunc_gives_numpys_answer_by_its_bare_loop(name):
    op, rng = find_op(name), np.random.default_rng(0)
    for _ in range(300):
        draw = Draw(rng)
        dtype = rng.choice(["int32", "int64", "float32", "float64"])
        operands = [draw.tensor(dtype), np.full((1,) * rng.integers(4), 2, dtype)]
        inputs, attrs = typed(op, [draw.tensor(dtype), operands[rng.integers(2)]][::-1], {})
        try:
            (want,) = op.bind(attrs, Site(name))(None, inputs)
        except ValueError:
            continue
        (got,) = op.bind_fast(attrs, Site(name))(None, inputs)
        np.testing.assert_array_equal(got, want, strict=True)


def test_a_shortcut_reads_a_variable_and_leaves_its_errors_to_the_kernel():
    op, variable = find_op("ReadVariableOp"), Variable("v", DType.int32, (), ResourceStore())
    read, misread = (op.bind_fast({"dtype": x}, Site("read")) for x in (DType.int32, DType.int64))
    with pytest.raises(Error, match="has no value yet"):
        read(None, [box(variable)])
    variable.assign(value := np.array(7, np.int32))
    assert op.shortcut({"dtype": DType.int32})(box(variable)) is value
    assert read(None, [box(variable)])[0] is value
    with pytest.raises(Error, match="holds int32, not int64"):
        misread(None, [box(variable)])
    with pytest.raises(Error, match="expected a handle to a Variable"):
        read(None, [box(None)])
