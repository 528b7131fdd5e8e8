import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

from tests.oracle.array_cases import i32, i64, near, pick, random_slice, tensors
from tests.oracle.lockstep import Lockstep
from tests.oracle.samples import INDICES, sample


def test_slice(ops, rng):
    for x in tensors(rng, 120):
        begin = i32([near(rng, 0, size + 1) for size in x.shape])
        size = i32([near(rng, -1, left + 1) for left in x.shape - begin])
        ops.Slice(input=x, begin=begin, size=size)
    ops.Slice(input=np.zeros((2, 2)), begin=i64([0]), size=i64([1]))
    ops.Slice(input=np.zeros(2), begin=i64(0), size=i64(1))


def test_strided_slice(ops, rng):
    for x in tensors(rng, 600):
        ops.StridedSlice(input=x, **random_slice(rng, x.ndim))
    x, extreme = np.arange(5.0), np.iinfo(np.int64)
    ops.StridedSlice(input=x, begin=i64([extreme.min]), end=i64([extreme.max]), strides=i64([2]))
    ops.StridedSlice(input=x, begin=i32([0]), end=i32([1, 2]), strides=i32([1]))
    ops.StridedSlice(input=x, begin=i32(0), end=i32(1), strides=i32(1))


def test_split(ops, rng):
    for x in tensors(rng, 100):
        axis = near(rng, -x.ndim, x.ndim)
        ops.Split(axis=axis, value=x, num_split=int(rng.integers(1, 4)))
        size = x.shape[axis % x.ndim] if x.ndim else 1
        for sizes in ([size], [-1], [1, -1], [size - 1, 0, 1], [-1, -1], [1, 1], [-2, size + 2]):
            splits = np.array(sizes, pick(rng, INDICES))
            ops.SplitV(value=x, size_splits=splits, axis=axis, num_split=len(sizes))
    ops.SplitV(value=np.zeros(2), size_splits=i32([1, 1]), axis=i32(0), num_split=3)


def test_reverse(ops, rng):
    for x in tensors(rng, 80):
        ops.ReverseV2(tensor=x, axis=near(rng, -x.ndim, x.ndim, rng.integers(3)))
        ops.Reverse(tensor=x, dims=rng.random(near(rng, x.ndim, x.ndim + 1).clip(0)) < 0.5)


class Compiled(Lockstep):
    """For XLA's ops, which `tf.raw_ops` lacks."""

    def _theirs(self, op, arguments):
        run = getattr(gen_xla_ops, op.name)
        try:
            return [tf.function(lambda: run(**arguments), jit_compile=True)()]
        except tf.errors.OpError as error:
            return error


def test_xla_slices(rng, tmp_path):
    ops, x = Compiled(tmp_path), sample(rng, (4, 5))
    for start, size in (([1, 2], [2, 3]), ([3, 9], [2, 1]), ([-1, 0], [4, 0]), ([0, 0], [5, 1])):
        ops.XlaDynamicSlice(input=x, start_indices=i32(start), size_indices=i32(size))
        ops.XlaDynamicUpdateSlice(input=x, update=sample(rng, size), indices=i32(start))
