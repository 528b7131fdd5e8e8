import numpy as np
import tensorflow as tf

from tests.oracle.array_cases import i32, i64, near, pick, tensors
from tests.oracle.samples import INDICES, random_shape, sample


def test_queries(ops, rng):
    for x in tensors(rng, 15):
        out_type = pick(rng, (tf.int32, tf.int64))
        ops.Shape(input=x, out_type=out_type)
        ops.ShapeN(input=[x, x.ravel()], out_type=out_type)
        ops.Size(input=x, out_type=out_type)
        ops.Rank(input=x)
        ops.ZerosLike(x=x)
        if x.dtype != object:
            ops.OnesLike(x=x)
        for shape in (None, x.shape, [None] * x.ndim, [2, None]):
            ops.EnsureShape(input=x, shape=shape)


def test_reshape(ops, rng):
    for x in tensors(rng):
        shuffled = rng.permutation(x.shape).tolist()
        for shape in (shuffled, [-1, *shuffled[1:]], [-1, 2], [0, -1], [-1, -1], [-2], [], -1):
            ops.Reshape(tensor=x, shape=np.array(shape, pick(rng, INDICES)))
    ops.Reshape(tensor=np.zeros(4), shape=i32([[2, 2]]))


def test_expand_squeeze_transpose(ops, rng):
    for x in tensors(rng, 60):
        ops.ExpandDims(
            input=x, axis=near(rng, -x.ndim - 1, x.ndim + 1, pick(rng, [(), (1,), (2,)]))
        )
        ops.Squeeze(input=x, axis=near(rng, -x.ndim, x.ndim, rng.integers(3)).tolist())
        for perm in (rng.permutation(x.ndim), near(rng, -x.ndim, x.ndim, x.ndim), i32([1, 0])):
            ops.Transpose(x=x, perm=perm)
        if x.dtype != object:
            ops.ConjugateTranspose(x=x, perm=rng.permutation(x.ndim))


def test_fill(ops, rng):
    for value in tensors(rng, 20, ranks=[0]):
        ops.Fill(dims=near(rng, 0, 4, rng.integers(4)), value=value)
    ops.Fill(dims=i64(3), value=i32([4]))
    ops.Fill(dims=i32([3]), value=i32([4, 5]))
    ops.Fill(dims=i32([[3]]), value=i32(4))
    ops.Fill(dims=i32([2]), value=np.array(b"a\0", object))


def test_concat_pack_unpack(ops, rng):
    for x in tensors(rng, 60):
        axis = near(rng, -x.ndim, x.ndim)
        other = np.array(x.shape, int)
        other[rng.integers(x.ndim + 1) :][:1] = 2
        for y in (x, sample(rng, tuple(other), x.dtype), x[None]):
            ops.ConcatV2(values=[x, y, x], axis=axis)
            ops.Concat(values=[y, x], concat_dim=axis[None])
            ops.Pack(values=[x, y], axis=int(near(rng, -x.ndim - 1, x.ndim + 1)))
        ops.Pack(values=[x])
        ops.Unpack(value=x, num=x.shape[axis % x.ndim] or 1 if x.ndim else 1, axis=int(axis))
        ops.Unpack(value=x, num=2)


def test_tile_broadcast_pad(ops, rng):
    for x in tensors(rng, 60):
        ops.Tile(input=x, multiples=near(rng, 0, 4, x.ndim, pick(rng, INDICES)))
        ops.Tile(input=x, multiples=i32([2, 1]))
        wider = [3 if size == 1 else size for size in x.shape]
        for shape in (wider, [2, *wider], random_shape(rng), [-1, *wider]):
            ops.BroadcastTo(input=x, shape=i64(shape))
        paddings = near(rng, 0, 3, (x.ndim, 2), pick(rng, INDICES))
        ops.Pad(input=x, paddings=paddings)
        ops.Pad(input=x, paddings=i32([[1, 1]]))
        ops.PadV2(input=x, paddings=paddings, constant_values=sample(rng, (), x.dtype))
    ops.PadV2(input=i32([1]), paddings=i32([[1, 1]]), constant_values=i32([1]))
