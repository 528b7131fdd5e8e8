import numpy as np
import pytest
import tensorflow as tf

from tests.oracle.samples import FLOATS, INDICES, random_shape, sample
from tests.oracle.sparse_samples import named, sparse

ANY = (np.float32, np.int64, object, bool)
NUMBERS = (np.float32, np.float64, np.int32, np.complex64)


def shapes(rng, least_rank=1, smallest=0, count=6):
    return [random_shape(rng, rng.integers(least_rank, 4), smallest) for _ in range(count)]


@pytest.mark.parametrize("dtype", ANY)
def test_structure(ops, rng, dtype):
    for shape in shapes(rng):
        default = sample(rng, (), dtype)
        for shuffled in (False, True):
            indices, values, dense_shape = parts = sparse(rng, shape, dtype, shuffled)
            for validate, given in ((True, values), (False, values), (False, default)):
                ops.SparseToDense(
                    sparse_indices=indices,
                    output_shape=dense_shape,
                    sparse_values=given,
                    default_value=default,
                    validate_indices=validate,
                )
            ops.SparseReorder(**named("input_", parts))
            _, filled, _, moves = ops.SparseFillEmptyRows(
                indices=indices, values=values, dense_shape=dense_shape, default_value=default
            )
            ops.SparseFillEmptyRowsGrad(
                reverse_index_map=moves, grad_values=sample(rng, len(filled))
            )


def test_bad_indices(ops):
    one = np.float32(1)
    for indices in (1, [0, 2], [2, 2], [3], [-1], [[0, 0]], [[[0]]]):
        ops.SparseToDense(
            sparse_indices=np.int32(indices),
            output_shape=np.int32([3]),
            sparse_values=one,
            default_value=0 * one,
        )
    for row, rows in ((3, 3), (-1, 3), (0, 0)):
        ops.SparseFillEmptyRows(
            indices=np.int64([[row, 0]]),
            values=np.float32([1]),
            dense_shape=np.int64([rows, 2]),
            default_value=one,
        )


def test_reshape(ops, rng):
    for shape in ((2, 3, 4), (24,), (0, 4)):
        indices, _, old = sparse(rng, shape, shuffled=True)
        for new in ([-1], [6, -1], [2, 3, 4], [1, 2, 1, 12], [5, -1], [-1, -1], [0, -1], [-2, -12]):
            ops.SparseReshape(input_indices=indices, input_shape=old, new_shape=np.int64(new))


def test_concat_slice_split(ops, rng):
    for shape in shapes(rng, smallest=1, count=12):
        axis = int(rng.integers(-len(shape), len(shape)))
        other = list(shape)
        other[axis] = 3
        parts = sparse(rng, shape, object, shuffled=True)
        for second in (other, [size + 1 for size in shape]):
            indices, values, sizes = map(list, zip(parts, sparse(rng, second, object), strict=True))
            ops.SparseConcat(indices=indices, values=values, shapes=sizes, concat_dim=axis)
        ops.SparseSplit(split_dim=np.int64(axis), num_split=2, **named("", parts))
        start, size = rng.integers(0, 3, len(shape)), rng.integers(0, 5, len(shape))
        sliced, _, _ = ops.SparseSlice(start=start, size=size, **named("", parts))
        ops.SparseSliceGrad(
            backprop_val_grad=sample(rng, len(sliced)),
            input_indices=parts[0],
            input_start=start,
            output_indices=sliced,
        )


@pytest.mark.parametrize("reduction", ["Sum", "Mean", "SqrtN"])
def test_segments(ops, rng, reduction):
    def run(suffix, **arguments):
        return getattr(ops, f"SparseSegment{reduction}{suffix}")(**arguments)

    for dtype in FLOATS * 2 + ((np.int32, np.uint8) if reduction == "Sum" else ()):
        data = sample(rng, (5, *random_shape(rng, rng.integers(3), 1)), dtype)
        count = rng.integers(0, 12)
        chosen = {
            "indices": rng.integers(0, 5, count).astype(INDICES[count % 2]),
            "segment_ids": np.sort(rng.integers(0, 5, count)).astype(rng.choice(INDICES)),
        }
        run("", data=data, **chosen)
        run("WithNumSegments", data=data, num_segments=np.int32(7), **chosen)
        if dtype in FLOATS and count:  # with no indices, TensorFlow returns stale memory
            run("Grad", grad=data, output_dim0=np.int32(6), **chosen)
            run("GradV2", grad=data, dense_output_dim0=np.int32(6), **chosen)
    data = sample(rng, (3, 2))
    for indices, ids in [([3], [0]), ([-1], [0]), ([0, 0], [1, 0]), ([0], [-1]), ([0], [0, 1])]:
        run("", data=data, indices=np.int32(indices), segment_ids=np.int32(ids))
    for count in (1, -1):
        chosen = {"indices": np.int32([0]), "segment_ids": np.int32([1])}
        run("WithNumSegments", data=data, num_segments=np.int32(count), **chosen)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_elementwise(ops, rng, dtype):
    for shape in shapes(rng, smallest=1):
        a, b = sparse(rng, shape, dtype), sparse(rng, shape, dtype)
        pair = named("a_", a) | named("b_", b)
        summed, _, _ = ops.SparseAdd(thresh=dtype(1).real, **pair)
        ops.SparseAddGrad(
            backprop_val_grad=sample(rng, len(summed), dtype),
            a_indices=a[0],
            b_indices=b[0],
            sum_indices=summed,
        )
        if dtype is not np.complex64:
            ops.SparseSparseMaximum(**pair)
            ops.SparseSparseMinimum(**pair)
        ops.SparseTensorDenseAdd(b=sample(rng, shape, dtype), **named("a_", a))
        for dense_shape in (shape, shape[1:], (*shape[:-1], 1), (), (7,), (1, *shape)):
            dense = sample(rng, dense_shape, dtype)
            dense[dense == 0] = 3
            for name in () if dtype is np.complex64 else ("Add", "Mul", "Div"):
                getattr(ops, "SparseDenseCwise" + name)(dense=dense, **named("sp_", a))


@pytest.mark.parametrize("dtype", [*NUMBERS, np.float16])
def test_matmul(ops, rng, dtype):
    for adjoint_a, adjoint_b in np.ndindex(2, 2):
        m, k, n = random_shape(rng, 3)
        a = named("a_", sparse(rng, (k, m) if adjoint_a else (m, k), dtype, shuffled=True))
        flags = {"adjoint_a": bool(adjoint_a), "adjoint_b": bool(adjoint_b)}
        for depth in (k, k + 1):
            b = sample(rng, (n, depth) if adjoint_b else (depth, n), dtype)
            ops.SparseTensorDenseMatMul(b=b, **a, **flags)


@pytest.mark.parametrize("name", ["Sum", "Max", "SumSparse", "MaxSparse"])
def test_reductions(ops, rng, name):
    for trial, shape in enumerate(shapes(rng, smallest=1, count=16)):
        parts = sparse(rng, shape, (np.float32, np.int32)[trial % 2], shuffled=True)
        axes = np.int32(rng.integers(-len(shape), len(shape), rng.integers(0, 3)))
        getattr(ops, "SparseReduce" + name)(
            reduction_axes=axes, keep_dims=trial % 4 < 2, **named("input_", parts)
        )


def test_softmax(ops, rng):
    for shape in shapes(rng, smallest=1, count=10):
        ops.SparseSoftmax(**named("sp_", sparse(rng, shape, shuffled=True)))


@pytest.mark.parametrize("operation", ["a-b", "b-a", "intersection", "union"])
def test_sets(ops, rng, operation):
    for dtype in (np.int32, np.uint8, object) * 3:
        groups = random_shape(rng, rng.integers(1, 3), 1)
        a, b = sample(rng, (*groups, 5), dtype), sample(rng, (*groups, rng.integers(4)), dtype)
        first, second = sparse(rng, (*groups, 6), dtype), sparse(rng, (*groups, 2), dtype)
        ops.DenseToDenseSetOperation(set1=a, set2=b, set_operation=operation)
        ops.DenseToSparseSetOperation(set1=a, set_operation=operation, **named("set2_", second))
        ops.SparseToSparseSetOperation(
            set_operation=operation, **named("set1_", first), **named("set2_", second)
        )
        ops.SetSize(**named("set_", first))
    ops.DenseToDenseSetOperation(set1=a, set2=b[1:], set_operation=operation)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("mode", ["plain", "weighted", "binary"])
def test_counting(ops, rng, dtype, mode):
    def counted(values):
        weights = sample(rng, values.shape if mode == "weighted" else 0, dtype)
        return {"weights": weights, "binary_output": mode == "binary"}

    for shape in ((9,), (3, 5), (4, 1), (0,), (2, 0)):
        size = np.int32(rng.integers(0, 9))
        limits = {"minlength": int(rng.choice([-1, 12])), "maxlength": int(rng.choice([-1, 5]))}
        dense = abs(sample(rng, shape, np.int32))
        ops.Bincount(arr=dense, size=size, weights=counted(dense)["weights"])
        ops.DenseBincount(input=dense, size=size, **counted(dense))
        ops.DenseCountSparseOutput(values=dense, **counted(dense), **limits)
        indices, values, dense_shape = sparse(rng, shape, np.int32)
        given = {"values": abs(values), **counted(values)}
        ops.SparseBincount(indices=indices, dense_shape=dense_shape, size=size, **given)
        ops.SparseCountSparseOutput(indices=indices, dense_shape=dense_shape, **given, **limits)
        splits = np.int64([0, *np.sort(rng.integers(0, len(values) + 1, 3)), len(values)])
        ops.RaggedBincount(splits=splits, size=size, **given)
        ops.RaggedCountSparseOutput(splits=splits, **given, **limits)
    for values, size in (([-1], 3), ([[1, -1]], 3), ([1], -1), (1, 3)):
        ops.DenseBincount(input=np.int32(values), size=np.int32(size), **counted(np.int32(values)))


@pytest.mark.parametrize("dtype", ANY)
@pytest.mark.parametrize("out_type", [tf.string, tf.variant], ids=["string", "variant"])
def test_serialization(ops, rng, dtype, out_type):
    kind = tf.string if dtype is object else dtype
    for shape in shapes(rng, 2, 1, count=4):
        parts = named("sparse_", sparse(rng, shape, dtype))
        if dtype is object:
            parts["sparse_values"][:1] = b"long" * 50
        one = ops.SerializeSparse(out_type=out_type, **parts)
        many = ops.SerializeManySparse(out_type=out_type, **parts)
        for triples, wanted in ((one, kind), (many, kind), (many, np.int8)):
            ops.DeserializeSparse(serialized_sparse=triples, dtype=wanted)
        if out_type == tf.string:
            ops.DeserializeManySparse(serialized_sparse=many, dtype=kind)
            ops.DeserializeSparse(serialized_sparse=np.stack([many, many]), dtype=kind)
            ops.DeserializeSparse(serialized_sparse=many[:, ::-1], dtype=kind)
