import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from tests.oracle.array_cases import i32, i64, near, new_variable, pick, random_slice, tensors
from tests.oracle.samples import INDICES, random_shape, sample

NUMBERS = (np.float32, np.float64, np.int32, np.int64)


def nd_arguments(rng, x):
    depth, batch = rng.integers(1, x.ndim + 1), random_shape(rng, rng.integers(1, 3))
    indices = near(rng, 0, min(x.shape[:depth]), (*batch, depth), pick(rng, INDICES))
    tail = x.shape[depth:] if rng.random() < 0.9 else (5,)
    return {"indices": indices, "updates": sample(rng, batch + tail, x.dtype)}


def test_scatter_nd(ops, rng):
    for x in tensors(rng, 120, ranks=(1, 2, 3), dtypes=(*NUMBERS, bool, np.complex64)):
        arguments = nd_arguments(rng, x)
        shape = np.array(x.shape, arguments["indices"].dtype)
        ops.ScatterNd(**arguments, shape=shape, bad_indices_policy=pick(rng, ("", "IGNORE")))
    ops.ScatterNd(indices=i32([1]), updates=i32([1]), shape=i32([3]))
    ops.TensorScatterAdd(tensor=i32([1]), indices=i32([]), updates=i32([]))
    ops.ScatterNd(indices=i32([1]), updates=i32(1), shape=i32([3]))


@pytest.mark.parametrize("suffix", ["Update", "Add", "Sub", "Min", "Max"])
def test_coordinate_updates(ops, rng, suffix):
    dtypes = (*NUMBERS, object, bool) if suffix == "Update" else NUMBERS
    for x in tensors(rng, 40, ranks=(1, 2, 3), dtypes=dtypes):
        arguments = nd_arguments(rng, x)
        getattr(ops, f"TensorScatter{suffix}")(tensor=x, **arguments)
        if suffix == "Add":
            ops.ScatterNdNonAliasingAdd(input=x, **arguments)
        handle, dtype = new_variable(ops, x)
        if not getattr(ops, f"ResourceScatterNd{suffix}")(ref=handle, **arguments):
            ops.ReadVariableOp(resource=handle, dtype=dtype)


@pytest.mark.parametrize("suffix", ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"])
def test_row_updates(ops, rng, suffix):
    for x in tensors(rng, 30, ranks=(1, 2, 3), dtypes=NUMBERS):
        indices = near(rng, 0, len(x), random_shape(rng, rng.integers(3)), pick(rng, INDICES))
        updates = sample(rng, pick(rng, [(), indices.shape + x.shape[1:]]), x.dtype)
        updates[updates == 0] = -2
        handle, dtype = new_variable(ops, x)
        scatter = getattr(ops, f"ResourceScatter{suffix}")
        if not scatter(resource=handle, indices=indices, updates=updates):
            ops.ReadVariableOp(resource=handle, dtype=dtype)


def test_slice_updates(ops, rng):
    for x in tensors(rng, 150, dtypes=NUMBERS):
        bounds = random_slice(rng, x.ndim)
        part = ops.StridedSlice(input=x, **bounds)
        shape = () if isinstance(part, Code) else part.shape
        value = sample(rng, pick(rng, (shape, shape, shape[1:], (1, *shape), (7,))), x.dtype)
        ops.TensorStridedSliceUpdate(input=x, value=value, **bounds)
        ops.StridedSliceGrad(shape=i32(x.shape), dy=value, **bounds)
        handle, dtype = new_variable(ops, x)
        ops.ResourceStridedSliceAssign(ref=handle, value=value, **bounds)
        ops.ReadVariableOp(resource=handle, dtype=dtype)


@pytest.mark.parametrize("name", ["InplaceUpdate", "InplaceAdd", "InplaceSub"])
def test_inplace(ops, rng, name):
    for rows in ([0, 2], [-1, 4], [1]):
        getattr(ops, name)(x=sample(rng, (3, 2)), i=i32(rows), v=sample(rng, (2, 2)))


def test_empty_and_counting(ops):
    for shape in ([2, 3], [], [-1]):
        ops.Empty(shape=i32(shape), dtype=tf.float32, init=True)
    handle, _ = new_variable(ops, i64(0))
    counts = [ops.ResourceCountUpTo(resource=handle, limit=2, T=tf.int64) for _ in range(3)]
    assert counts == [0, 1, Code.OUT_OF_RANGE]
