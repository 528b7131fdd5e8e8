import numpy as np
import pytest

from tests.oracle.samples import INDICES, random_shape, sample
from tests.oracle.sparse_samples import ragged

LAYOUTS = [(1, ()), (2, ()), (1, (2,)), (3, (2, 1))]


@pytest.mark.parametrize(("rank", "inner"), LAYOUTS)
def test_conversions(ops, rng, rank, inner):
    for trial, dtype in enumerate((np.float32, object, np.int64) * 2):
        nested, values = ragged(rng, rank, inner, dtype, INDICES[trial % 2])
        ops.RaggedTensorToSparse(rt_nested_splits=nested, rt_dense_values=values)
        row_ids = [np.arange(len(s) - 1, dtype=s.dtype).repeat(np.diff(s)) for s in nested]
        by_ids = [nested[0].dtype.type(len(nested[0]) - 1), *row_ids]
        for partitions, kinds in (
            (nested, ["ROW_SPLITS"] * rank),
            (by_ids, ["FIRST_DIM_SIZE"] + ["VALUE_ROWIDS"] * rank),
        ):
            sizes = rng.integers(-1, 5, rank + 1)
            wider = [size + 1 for size in inner]
            for shape in (-1, [*sizes, *inner], [*sizes, *wider], [-1] * (rank + 1 + len(inner))):
                ops.RaggedTensorToTensor(
                    shape=np.int64(shape),
                    values=values,
                    default_value=sample(rng, inner[trial % 2 :], dtype),
                    row_partition_tensors=partitions,
                    row_partition_types=kinds,
                )


@pytest.mark.parametrize(("rank", "inner"), LAYOUTS)
def test_gather(ops, rng, rank, inner):
    for index_rank in (0, 1, 1, 2, 3):
        nested, values = ragged(rng, rank, inner, object, INDICES[index_rank % 2])
        indices = rng.integers(0, len(nested[0]) - 1, random_shape(rng, index_rank))
        for shift in (0, 9):
            ops.RaggedGather(
                params_nested_splits=nested,
                params_dense_values=values,
                indices=np.int32(indices + shift),
                OUTPUT_RAGGED_RANK=rank + index_rank - 1,
            )


def test_range(ops, rng):
    for dtype in (np.int32, np.int64, np.float32, np.float64) * 4:
        starts, limits, deltas = (sample(rng, (6,) * rng.integers(2), dtype) for _ in range(3))
        ops.RaggedRange(starts=starts, limits=limits, deltas=deltas, Tsplits=rng.choice(INDICES))
    for starts, deltas in (([1], 0), ([1, 2], [1, 2, 3]), ([[1]], 1), ([], 1)):
        ops.RaggedRange(starts=np.int32(starts), limits=np.int32(5), deltas=np.int32(deltas))


def test_fill_empty_rows(ops, rng):
    for count in (0, 3, 9):
        given = {"value_rowids": np.sort(rng.integers(0, 5, count)), "values": sample(rng, count)}
        given["default_value"] = np.float32(7)
        ops.RaggedFillEmptyRows(nrows=np.int64(1), **given)
        _, values, _, moves = ops.RaggedFillEmptyRows(nrows=np.int64(6), **given)
        ops.RaggedFillEmptyRowsGrad(reverse_index_map=moves, grad_values=values)


@pytest.mark.parametrize(("rank", "inner"), [*LAYOUTS, (0, (2,))])
@pytest.mark.parametrize("batched", [False, True])
def test_variants(ops, rng, rank, inner, batched):
    for splits_dtype in INDICES * 2:
        nested, values = ragged(rng, rank, inner, np.float32, splits_dtype if rank else np.int64)
        encoded = ops.RaggedTensorToVariant(
            rt_nested_splits=nested, rt_dense_values=values, batched_input=batched
        )
        for output_rank, dtype in ((rank, np.float32), (rank + 1, np.float32), (rank, np.int32)):
            ops.RaggedTensorFromVariant(
                encoded_ragged=encoded,
                input_ragged_rank=-1,
                output_ragged_rank=output_rank,
                Tvalues=dtype,
                Tsplits=splits_dtype if rank else np.int64,
            )
        if rank == 1:
            ops.RaggedTensorToVariantGradient(
                encoded_ragged_grad=encoded,
                row_splits=nested[0],
                dense_values_shape=np.int32(values.shape),
                Tvalues=np.float32,
            )
