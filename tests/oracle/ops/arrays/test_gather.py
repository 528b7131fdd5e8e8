import numpy as np

from tests.oracle.array_cases import i32, near, pick, tensors
from tests.oracle.samples import INDICES, random_shape, sample


def test_gather(ops, rng):
    for x in tensors(rng, 250):
        axis = near(rng, -x.ndim, x.ndim)
        along = axis % max(x.ndim, 1)
        batch = int(rng.integers(along + 2))
        shape = x.shape[:batch] + random_shape(rng, rng.integers(3))
        indices = near(rng, 0, x.shape[along] if x.ndim else 1, shape, pick(rng, INDICES))
        for batch_dims in (0, batch, batch - indices.ndim):
            ops.GatherV2(params=x, indices=indices, axis=axis, batch_dims=batch_dims)
        ops.Gather(params=x, indices=indices)
    ops.GatherV2(params=np.zeros(2), indices=i32(0), axis=i32([0]))
    ops.GatherV2(params=np.arange(3.0), indices=np.int16([2, 0]), axis=i32(0))


def test_gather_nd(ops, rng):
    for x in tensors(rng, 200):
        shape = (*random_shape(rng, rng.integers(3)), rng.integers(x.ndim + 2))
        indices = near(rng, 0, min(x.shape, default=1), shape, pick(rng, INDICES))
        ops.GatherNd(params=x, indices=indices)
        ops.GatherNd(params=x, indices=indices, bad_indices_policy="IGNORE")
    ops.GatherNd(params=np.zeros(2), indices=i32(0))


def test_one_hot(ops, rng):
    for on in tensors(rng, 80, ranks=[0]):
        indices = sample(rng, random_shape(rng), pick(rng, (*INDICES, np.uint8, np.int8)))
        ops.OneHot(
            indices=indices,
            depth=near(rng, 0, 8),
            on_value=on,
            off_value=sample(rng, (), on.dtype),
            axis=int(near(rng, -1, indices.ndim + 1)),
        )
    ops.OneHot(indices=i32([1]), depth=i32(2), on_value=i32([1]), off_value=i32(0))
