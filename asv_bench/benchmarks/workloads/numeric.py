"""Ordering, indexing, integer arithmetic, random numbers, small matrices and loops."""

import numpy as np

from csm import DType

from .graphs import floats, ids

EDGES = tuple(np.linspace(-3, 3, 64).tolist())
AROUND_IMAGES = [[0, 0], [3, 3], [3, 3], [0, 0]]


def integer_arithmetic(g, x):
    return g.AddV2(g.FloorMod(g.Mul(x, 3), 7), g.FloorDiv(x, 5))


def masked_rows(g, x, scores):
    return g.GatherV2(x, g.Squeeze(g.Where(g.Greater(scores, 0.0)), squeeze_dims=(1,)), 0)


def cholesky_solve(g, a, b):
    identity = np.eye(16, dtype=np.float32)
    lower = g.Cholesky(g.AddV2(g.BatchMatMulV2(a, a, adj_y=True), 16 * identity))
    return g.MatrixTriangularSolve(lower, g.MatrixTriangularSolve(lower, b), adjoint=True)


def below(g, step, steps, *_):
    return [g.Less(step, steps)]


def scalar_loop(g, steps, x):
    def body(g, step, steps, x):
        is_even = g.Equal(g.FloorMod(step, 2), 0)
        return g.AddV2(step, 1), steps, g.SelectV2(is_even, g.Mul(x, 0.5), g.AddV2(x, 1.0))

    return g.loop(below, body, 0, steps, x)[-1]


def sort_each_row(g, steps, x):
    def body(g, step, steps, x, total):
        best = g.TopKV2(g.GatherV2(x, step, 0), 32)[0]
        return g.AddV2(step, 1), steps, x, g.AddV2(total, g.Sum(g.Slice(best, [0], [4]), 0))

    return g.loop(below, body, 0, steps, x, 0.0)[-1]


WORKLOADS = {
    "scalar loop": lambda n: (scalar_loop, np.array(10 * n, np.int32), floats(4)),
    "loop over rows": lambda n: (sort_each_row, np.array(2 * n, np.int32), floats(2 * n, 32)),
    "where": lambda n: (lambda g, x: g.Where(g.Greater(x, 1.0)), floats(n, 1000)),
    "bits": lambda n: (
        lambda g, x: g.BitwiseXor(x, g.RightShift(x, np.uint32(13))),
        ids(1 << 31, 1024 * n, dtype=np.uint32),
    ),
    "scan": lambda n: (lambda g, x: g.Cumsum(x, -1), floats(16, 64 * n)),
    "sort": lambda n: (lambda g, x: g.TopKV2(x, 512)[0], floats(n, 512)),
    "top k": lambda n: (lambda g, x: g.TopKV2(x, 40)[1], floats(8, 200 * n)),
    "argmax": lambda n: (lambda g, x: g.ArgMax(x, -1), floats(n, 64, 21)),
    "bucketize": lambda n: (lambda g, x: g.Bucketize(x, boundaries=EDGES), floats(512 * n)),
    "searchsorted": lambda n: (
        lambda g, rows, x: g.LowerBound(rows, x),
        np.sort(floats(4, 1000)),
        floats(4, 64 * n),
    ),
    "unique": lambda n: (lambda g, x: g.Unique(x)[1], ids(50 * n, 200 * n, dtype=np.int64)),
    "one hot": lambda n: (lambda g, x: g.OneHot(x, 1000, 1.0, 0.0), ids(1000, 2 * n)),
    "boolean mask": lambda n: (masked_rows, floats(200 * n, 8), floats(200 * n)),
    "gather": lambda n: (
        lambda g, x, at: g.GatherNd(x, at),
        floats(512, 512, 8),
        ids(512, 100 * n, 2),
    ),
    "scatter": lambda n: (
        lambda g, x, at: g.ScatterNd(at, x, [10 * n, 32]),
        floats(50 * n, 32),
        ids(10 * n, 50 * n, 1),
    ),
    "segment sum": lambda n: (
        lambda g, x, at: g.UnsortedSegmentSum(x, at, 10 * n),
        floats(100 * n, 32),
        ids(10 * n, 100 * n),
    ),
    "mirror pad": lambda n: (
        lambda g, x: g.MirrorPad(x, AROUND_IMAGES, mode="REFLECT"),
        floats(n, 16, 16, 8),
    ),
    "integer arithmetic": lambda n: (integer_arithmetic, ids(1 << 20, 1024 * n)),
    "cast": lambda n: (lambda g, x: g.Cast(x, DstT=DType.int32), floats(1024 * n)),
    "random normal": lambda n: (
        lambda g, seed: g.StatelessRandomNormal([1024 * n], seed),
        ids(9, 2),
    ),
    "categorical": lambda n: (
        lambda g, x: g.StatelessMultinomial(x, 1, [1, 2]),
        floats(1, 200 * n),
    ),
    "small matrices": lambda n: (cholesky_solve, floats(2 * n, 16, 16), floats(2 * n, 16, 1)),
}
