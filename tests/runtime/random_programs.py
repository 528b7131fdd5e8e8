"""Seeded random programs on a batch of images, of any height and width.

Given small whole numbers, every sum in one is exact, so its answer has no rounding to hide behind.
"""

import numpy as np

from csm.dtypes import DType
from tests.runtime.sketch import counted

FLOATS = {"element_dtype": DType.float32}
LARGEST_INPUT = 4
_EXACT = 1 << 20


class Writer:
    """`x` is the latest tensor. It has `channels`, and no element's magnitude passes `bound`."""

    def __init__(self, g, rng, x, channels, bound=LARGEST_INPUT, depth=0):
        self.g, self.rng, self.depth = g, rng, depth
        self.x, self.channels, self.bound = x, channels, bound

    def write(self, count, keeps_shape=False):
        steps = [self.convolve, self.convolve, self.multiply, self.depthwise, self.terms]
        steps += [self.rectify, self.reverse, self.centre, self.residual]
        if not keeps_shape:
            steps += [self.widen, self.transpose, self.shrink, self.pool, self.double, self.select]
        if self.depth < 2:
            steps += [self.repeat, self.scan, self.map_rows, self.branch]
        for step in self.rng.choice(steps, count):
            step()
        return self.x

    def weight(self, *shape):
        value = self.rng.choice(np.float32([-2, -1, 1, 2]), shape)
        return self.g.weight(value) if self.rng.random() < 0.7 else self.g.constant(value)

    def grow(self, factor):
        if self.bound * factor > _EXACT:
            self.clamp()
        self.bound *= factor

    def clamp(self):
        self.x = self.g.Minimum(self.g.Maximum(self.x, -50.0), 50.0)
        self.bound = 50
        return self.x

    def inner(self, g, x):
        """Some steps inside a loop or a branch, which keep the shape and the bound."""
        writer = Writer(g, self.rng, x, self.channels, 50, self.depth + 1)
        writer.write(self.rng.integers(1, 3), keeps_shape=True)
        return writer.clamp()

    def convolve(self, filters=None, stride=1):
        size, filters = self.rng.choice([1, 2, 3, 3, 3]), filters or self.channels
        self.grow(2 * size * size * self.channels)
        weights = self.weight(size, size, self.channels, filters)
        self.x = self.g.Conv2D(self.x, weights, strides=(1, stride, stride, 1), padding="SAME")
        self.channels = filters

    def widen(self):
        self.convolve(self.rng.choice([3, 32, 40]).item(), self.rng.choice([1, 1, 2]).item())

    def multiply(self):
        self.grow(2 * self.channels)
        self.x = self.g.BatchMatMulV2(self.x, self.weight(self.channels, self.channels))

    def depthwise(self):
        self.grow(18)
        padded = self.g.Pad(self.x, [[0, 0], [1, 1], [2, 0], [0, 0]])
        attrs = {"strides": (1, 1, 1, 1), "padding": "VALID"}
        self.x = self.g.DepthwiseConv2dNative(padded, self.weight(3, 3, self.channels, 1), **attrs)

    def terms(self):
        for function in self.rng.choice(["AddV2", "Sub", "Mul"], self.rng.integers(1, 4)):
            self.grow(3)
            self.x = getattr(self.g, function)(self.x, self.weight(self.channels))

    def rectify(self):
        self.x = self.g.Relu(self.x)

    def reverse(self):
        self.x = self.g.ReverseV2(self.x, [self.rng.integers(4).item()])

    def centre(self):
        self.grow(self.channels + 1)
        self.x = self.g.Sub(self.x, self.g.Sum(self.x, -1, keep_dims=True))

    def residual(self):
        before, bound = self.x, self.bound
        self.convolve()
        self.x, self.bound = self.g.AddV2(before, self.x), self.bound + bound

    def transpose(self):
        self.x = self.g.Transpose(self.x, [0, 2, 1, 3])

    def shrink(self):
        self.x = self.g.StridedSlice(self.x, [0, 0], [0, 0], [1, -2], begin_mask=3, end_mask=3)

    def double(self):
        self.x = self.g.ConcatV2([self.x, self.g.Neg(self.x)], self.rng.integers(3).item())

    def pool(self):
        """Pooling ignores NaN, which would hide what depends on it, so the input is added back."""
        self.grow(2 * 9)
        g, attrs = self.g, {"ksize": (1, 3, 3, 1), "strides": (1, 1, 1, 1), "padding": "VALID"}
        padded = g.Pad(self.x, [[0, 0], [1, 1], [1, 1], [0, 0]])
        ones = np.ones((3, 3, self.channels, 1), np.float32)
        sums = g.DepthwiseConv2dNative(padded, ones, strides=(1, 1, 1, 1), padding="VALID")
        self.x = g.AddV2(g.MaxPool(padded, **attrs), sums)

    def select(self):
        """The planner cannot tell how many images this leaves."""
        g = self.g
        is_kept = g.Less(g.FloorMod(g.Range(0, self._size(g, self.x, 0), 1), 3), 2)
        self.x = g.GatherNd(self.x, g.Where(g.LogicalAnd(is_kept, self._opaque_truth(g, self.x))))

    def repeat(self):
        count = self.rng.integers(4).item()
        (self.x,) = counted(self.g, count, lambda g, _, x: [self.inner(g, x)], self.clamp())

    def branch(self):
        x = self.clamp()
        taken = self._opaque_truth(self.g, x)
        taken = taken if self.rng.random() < 0.5 else self.g.LogicalNot(taken)
        (self.x,) = self.g.branch(taken, self.inner, lambda g, x: x, x)

    def scan(self):
        """Adds to each line the alternating sum of all the lines, which a loop takes one by one."""
        g, x, by_slice = self.g, self.clamp(), self.rng.random() < 0.5

        def body(g, i, total, lines):
            if by_slice:
                line = g.Slice(lines, g.Pack([i, 0, 0, 0]), [1, -1, -1, -1])
            else:
                line = g.GatherV2(lines, g.Pack([i]), 0)
            return g.Sub(line, total), lines

        lines = g.Transpose(x, [1, 0, 2, 3])
        zeros = g.ZerosLike(g.Slice(lines, [0, 0, 0, 0], [1, -1, -1, -1]))
        total, _ = counted(g, self._size(g, x, 1), body, zeros, lines)
        self.x, self.bound = g.AddV2(x, g.Transpose(total, [1, 0, 2, 3])), 50 * 1000

    def map_rows(self):
        g, x, channels = self.g, self.clamp(), self.channels

        def body(g, i, items, results):
            row = g.TensorListGetItem(items, i, -1, **FLOATS)
            product = g.MatMul(row, Writer(g, self.rng, row, channels).weight(channels, channels))
            return items, g.TensorListSetItem(results, i, product)

        rows = g.Reshape(x, g.Pack([-1, self._size(g, x, 2), channels]))
        count = self._size(g, rows, 0)
        lists = g.TensorListFromTensor(rows, -1), g.TensorListReserve(-1, count, **FLOATS)
        stack = g.TensorListStack(counted(g, count, body, *lists)[1], -1, **FLOATS)
        self.x, self.bound = g.Reshape(stack, g.Shape(x)), 100 * channels

    def finish(self):
        """Elementwise steps on any floats, which cancel or overflow if they are rearranged."""
        numbers = np.float32([1.7e9, -1.7e9, 1 / 300, 0.3, 1e30, 1e-25])
        for function in self.rng.choice(["AddV2", "Sub", "Mul"], self.rng.integers(4)):
            scale = 0.3 if function == "Mul" and self.bound > 1e30 else self.rng.choice(numbers)
            self.x, self.bound = getattr(self.g, function)(self.x, np.float32(scale)), np.inf
        return self.x

    def _size(self, g, x, axis):
        return g.GatherV2(g.Shape(x), axis, 0)

    def _opaque_truth(self, g, x):
        first = g.Reshape(g.Slice(x, [0, 0, 0, 0], [1, 1, 1, 1]), np.zeros(0, np.int32))
        return g.LogicalNot(g.Less(first, first))


def random_program(seed, channels):
    """With an even seed, it ends in a convolution and some steps that round."""

    def build(g, x):
        writer = Writer(g, np.random.default_rng(seed), x, channels)
        return [writer.write(writer.rng.integers(2, 7))] if seed % 2 else _finished(writer)

    return build


def _finished(writer):
    writer.write(writer.rng.integers(1, 5))
    writer.convolve()
    return [writer.finish()]
