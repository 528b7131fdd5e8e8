import numpy as np
import tensorflow as tf

from csm import Code
from tests.oracle.array_cases import i32, near, new_variable, tensors
from tests.oracle.samples import FLOATS, sample


def test_assign_and_read(ops, rng):
    for x in tensors(rng, 20):
        handle, dtype = new_variable(ops, x)
        ops.ReadVariableOp(resource=handle, dtype=dtype)
        ops.ReadVariableOp(resource=handle, dtype=tf.int8)
        ops.VariableShape(input=handle, out_type=tf.int64)
        ops.DisableCopyOnRead(resource=handle)
        for validate_shape in (True, False):
            ops.AssignVariableOp(resource=handle, value=x[None], validate_shape=validate_shape)
            ops.ReadVariableOp(resource=handle, dtype=dtype)
        ops.AssignVariableOp(resource=handle, value=np.int8(1))


def test_add_and_subtract(ops, rng):
    for x in tensors(rng, 20, dtypes=(*FLOATS, np.int32, np.complex64)):
        handle, dtype = new_variable(ops, x)
        ops.AssignAddVariableOp(resource=handle, value=sample(rng, x.shape, x.dtype))
        ops.AssignSubVariableOp(resource=handle, value=sample(rng, x.shape, x.dtype))
        ops.AssignAddVariableOp(resource=handle, value=x[None])
        ops.ReadVariableOp(resource=handle, dtype=dtype)


def test_life_of_a_named_variable(ops):
    first, second = (ops.VarHandleOp(dtype=tf.int32, shape=[], shared_name="life") for _ in "ab")
    assert not ops.VarIsInitializedOp(resource=first)
    assert ops.ReadVariableOp(resource=first, dtype=tf.int32) == Code.FAILED_PRECONDITION
    ops.AssignVariableOp(resource=first, value=i32(3))
    assert ops.ReadVariableOp(resource=second, dtype=tf.int32) == 3
    ops.DestroyResourceOp(resource=second)
    assert not ops.VarIsInitializedOp(resource=first)
    ops.DestroyResourceOp(resource=second)
    ops.DestroyResourceOp(resource=second, ignore_lookup_error=False)


def test_gather(ops, rng):
    for x in tensors(rng, 40, ranks=[2, 3]):
        if x.size:
            handle, dtype = new_variable(ops, x)
            for indices in (near(rng, 0, len(x)), near(rng, 0, len(x), (2, 3))):
                ops.ResourceGather(resource=handle, indices=indices, dtype=dtype)
            indices = i32(rng.integers(x.shape[1], size=(len(x), 2)))
            ops.ResourceGather(resource=handle, indices=indices, dtype=dtype, batch_dims=1)
            ops.ResourceGatherNd(resource=handle, indices=indices, dtype=dtype)
