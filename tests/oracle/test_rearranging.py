import numpy as np
import tensorflow as tf

from csm.ops.registry import find_op
from tests.oracle.array_cases import i32, i64, near, pick, tensors
from tests.oracle.lockstep import assert_same
from tests.oracle.samples import INDICES, random_shape, sample

PLAIN = (np.float32, np.int64, np.float16)


def test_where(ops, rng):
    for x in tensors(rng, 30, ranks=(1, 2, 3), dtypes=(bool, np.int32, np.float32, np.complex64)):
        ops.Where(condition=x)
    ops.Where(condition=np.float32([np.nan, -0.0]))


def test_unique(ops, rng):
    special = np.float32([0, np.nan, -0.0, np.nan, 1, 1])
    for x in (special, *tensors(rng, 60, ranks=(1, 1, 2, 3), dtypes=(np.int8, bool, object))):
        out_idx = pick(rng, (tf.int32, tf.int64))
        ops.Unique(x=x, out_idx=out_idx)
        ops.UniqueWithCounts(x=x, out_idx=out_idx)
        for axis in (i64([]), near(rng, -x.ndim, x.ndim, 1)):
            ops.UniqueV2(x=x, axis=axis, out_idx=out_idx)
            ops.UniqueWithCountsV2(x=x, axis=axis, out_idx=out_idx)
    ops.ListDiff(x=special, y=special[1:3])
    for dtype in (np.int32, object):
        ops.ListDiff(x=sample(rng, (20,), dtype), y=sample(rng, (9,), dtype), out_idx=tf.int64)


def test_partition_and_stitch(ops, rng):
    for x in tensors(rng, 50):
        shape = x.shape[: rng.integers(x.ndim + 1)]
        if x.size:
            ops.DynamicPartition(data=x, partitions=near(rng, 0, 3, shape), num_partitions=3)
        order = i32(rng.permutation(int(np.prod(shape))).reshape(shape))
        last = sample(rng, x.shape[len(shape) :], x.dtype)
        ops.DynamicStitch(indices=[order, i32(0)], data=[x, last])
        ops.ParallelDynamicStitch(indices=[order, i32(order.size)], data=[x, last])
    ops.DynamicPartition(data=i32([1, 2]), partitions=i32([0]), num_partitions=1)
    ops.DynamicStitch(indices=[i32([0, -1])], data=[i32([1, 2])])
    ops.DynamicStitch(indices=[i32([0]), i32([1])], data=[i32([1]), i32([[2]])])


def test_mirror_pad(ops, rng):
    for x in tensors(rng, 100, dtypes=PLAIN):
        paddings, mode = near(rng, 0, 3, (x.ndim, 2)), pick(rng, ("REFLECT", "SYMMETRIC"))
        padded = ops.MirrorPad(input=x, paddings=paddings, mode=mode)
        dy = sample(rng, padded.shape if isinstance(padded, np.ndarray) else x.shape, x.dtype)
        ops.MirrorPadGrad(input=dy, paddings=paddings, mode=mode)


def test_space_and_batch(ops, rng):
    for x in tensors(rng, 120, ranks=(2, 3, 4), dtypes=PLAIN):
        count = rng.integers(x.ndim)
        blocks = i32(rng.integers(1, 4, count))
        margins = near(rng, 0, 3, (count, 2))
        margins[:, 1] += -(i32(x.shape[1 : count + 1]) + margins.sum(1)) % blocks
        batched = ops.SpaceToBatchND(input=x, block_shape=blocks, paddings=margins)
        for y in (x, batched) if isinstance(batched, np.ndarray) else (x,):
            ops.BatchToSpaceND(input=y, block_shape=blocks, crops=margins)
    for shape in ((4, 2, 4, 8), (4, 3, 2, 4), (1, 6, 6, 9), (0, 2, 2, 4), (4, 4)):
        x = sample(rng, shape)
        for size in (2, 3):
            ops.SpaceToBatch(input=x, paddings=i32([[1, 1], [0, 2]]), block_size=size)
            ops.BatchToSpace(input=x, crops=i32([[1, 1], [0, 2]]), block_size=size)
            ops.SpaceToDepth(input=x, block_size=size)
            ops.DepthToSpace(input=x, block_size=size)


def test_roll_and_reverse_sequence(ops, rng):
    for x in tensors(rng, 80):
        shape = pick(rng, ((), (1,), (3,)))
        ops.Roll(input=x, shift=near(rng, -9, 9, shape), axis=near(rng, -x.ndim, x.ndim, shape))
        if x.ndim > 1 and x.dtype != object:
            batch, seq = rng.permutation(x.ndim)[:2].tolist()
            lengths = near(rng, 0, x.shape[seq] + 1, x.shape[batch], pick(rng, INDICES))
            ops.ReverseSequence(input=x, seq_lengths=lengths, seq_dim=seq, batch_dim=batch)


def test_index_arithmetic(ops, rng):
    for _ in range(60):
        size = rng.integers(5)
        ops.InvertPermutation(x=pick(rng, (rng.permutation(size), near(rng, 0, size, size))))
        dims = near(rng, 1, 5, rng.integers(1, 4))
        ops.UnravelIndex(indices=i32(rng.integers(9, size=pick(rng, ((), (3,), (0,))))), dims=dims)
        first, second = (i32(random_shape(rng, largest=2)) for _ in range(2))
        for other in (second, first):
            ops.BroadcastArgs(s0=first, s1=other)
            ops.BroadcastGradientArgs(s0=first, s1=other)
            ops.ConcatOffset(concat_dim=near(rng, -2, 2), shape=[first, other, first])


def test_broadcasting_negative_sizes(ops):
    shapes = [1, 6, -1], [3, 1, 1, 1], [-1], [-2], [5], [0], []
    for first in shapes:
        for other in shapes:
            ops.BroadcastArgs(s0=np.int32(first), s1=np.int32(other))


def test_diagonals(ops, rng):
    for x in tensors(rng, 40, dtypes=(np.float32, np.int64, np.complex64)):
        ops.Diag(diagonal=x)
        ops.DiagPart(input=x)
        ops.DiagPart(input=sample(rng, x.shape[:2] * 2))
        ops.MatrixDiag(diagonal=x)
        ops.MatrixDiagPart(input=x)
        ops.MatrixSetDiag(input=x, diagonal=sample(rng, x.shape[:-1], x.dtype))
        ops.MatrixBandPart(input=x, num_lower=near(rng, -1, 3), num_upper=near(rng, -1, 3))


def test_bands(ops, rng):
    for x in tensors(rng, 200, ranks=(2, 3), dtypes=(*PLAIN, bool)):
        k = pick(rng, (near(rng, -2, 3), np.sort(near(rng, -2, 3, 2)), near(rng, -1, 2, 2)))
        align = pick(rng, ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT", None))
        version, options = ("V3", {"align": align}) if align else ("V2", {})
        padding = sample(rng, (), x.dtype)
        band = getattr(ops, f"MatrixDiagPart{version}")(
            input=x, k=k, padding_value=padding, **options
        )
        band = sample(rng, band.shape, x.dtype) if isinstance(band, np.ndarray) else x
        getattr(ops, f"MatrixSetDiag{version}")(input=x, diagonal=band, k=k, **options)
        rows, columns = (i32(pick(rng, (-1, size, size + 1))) for size in x.shape[-2:])
        getattr(ops, f"MatrixDiag{version}")(
            diagonal=band, k=k, num_rows=rows, num_cols=columns, padding_value=padding, **options
        )


def test_edit_distance(ops, rng):
    def sequences(name, shape, dtype):
        indices = np.argwhere(rng.random(shape) < 0.4)
        values = sample(rng, (3,), dtype)[rng.integers(3, size=len(indices))]
        return {f"{name}_indices": indices, f"{name}_values": values, f"{name}_shape": i64(shape)}

    for _ in range(30):
        rank, dtype = rng.integers(2, 4), pick(rng, (np.int64, object))
        ops.EditDistance(
            **sequences("hypothesis", random_shape(rng, rank, 1, 6), dtype),
            **sequences("truth", random_shape(rng, rank, 1, 6), dtype),
            normalize=bool(rng.integers(2)),
        )


def test_blocks_of_channels_first_images(ops, rng):
    """TensorFlow has these for GPUs alone, so it is shown the image with its channels last."""
    x = sample(rng, (2, 4, 6, 8))
    for name in ("SpaceToDepth", "DepthToSpace"):
        kernel = find_op(name).kernel
        ours = kernel(x.transpose(0, 3, 1, 2), block_size=2, data_format="NCHW")
        assert_same(ours.transpose(0, 2, 3, 1), getattr(ops, name)(input=x, block_size=2))
