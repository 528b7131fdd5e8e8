import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from tests.oracle.array_cases import i32, i64, near, pick
from tests.oracle.samples import sample
from tests.oracle.scripts import Script

FLOW = np.float32(0)


def new_ref(ops, x, kind="VariableV2"):
    ref = getattr(ops, kind)(shape=x.shape, dtype=tf.as_dtype(x.dtype))
    return ops.Assign(ref=ref, value=x)


@pytest.mark.parametrize("kind", ["Variable", "VariableV2", "TemporaryVariable"])
def test_assignments(rng, kind):
    with Script() as ops:
        ref = new_ref(ops, sample(rng, (2, 3)), kind)
        assert ops.IsVariableInitialized(ref=ref)
        ops.read(ops.AssignAdd(ref=ref, value=sample(rng, (2, 3))))
        ops.read(ops.AssignSub(ref=ref, value=sample(rng, (2, 3))))
        ops.read(ops.Assign(ref=ref, value=sample(rng, (4,)), validate_shape=False))
        ops.Assign(ref=ref, value=sample(rng, (2, 3)))
    assert ops.refusal == Code.INVALID_ARGUMENT


def test_uninitialized_ref():
    with Script() as ops:
        ref = ops.VariableV2(shape=[2], dtype=tf.int32)
        assert not ops.IsVariableInitialized(ref=ref)
        ops.AssignAdd(ref=ref, value=i32([1, 2]))
    assert ops.refusal == Code.FAILED_PRECONDITION
    with Script() as ops:
        ops.Assign(ref=ops.VariableV2(shape=[2], dtype=tf.int32), value=i32([1]))
    assert ops.refusal == Code.INVALID_ARGUMENT


def test_temporary_select_and_count():
    with Script() as ops:
        scratch = ops.TemporaryVariable(shape=[], dtype=tf.int32, var_name="scratch")
        ops.DestroyTemporaryVariable(ref=ops.Assign(ref=scratch, value=i32(5)), var_name="scratch")
        refs = [new_ref(ops, i64(start)) for start in (7, 0)]
        counter = ops.RefSelect(index=i32(1), inputs=refs)
        for _ in range(3):
            ops.CountUpTo(ref=counter, limit=2)
    assert ops.refusal == Code.OUT_OF_RANGE


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_ref_scatters(rng, dtype):
    with Script() as ops:
        ref = new_ref(ops, sample(rng, (4, 3), dtype))
        for suffix in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max"):
            updates = sample(rng, (5, 3), dtype)
            updates[updates == 0] = 2
            rows = i32([0, 3, 1, 3, 0])
            ops.read(getattr(ops, f"Scatter{suffix}")(ref=ref, indices=rows, updates=updates))
            if suffix not in ("Mul", "Div"):
                scatter = getattr(ops, f"ScatterNd{suffix}")
                ops.read(scatter(ref=ref, indices=rows[:, None], updates=updates[::-1]))
        bounds = {"begin": i32([3]), "end": i32([0]), "strides": i32([-2])}
        ops.read(ops.StridedSliceAssign(ref=ref, value=sample(rng, (2, 3), dtype), **bounds))
        ops.ScatterAdd(ref=ref, indices=i32(4), updates=dtype(1))
    assert ops.refusal == Code.INVALID_ARGUMENT


def test_stacks(rng):
    for pushes, pops in ((2, 2), (3, 0), (1, 2)):
        with Script() as ops:
            stack = ops.StackV2(max_size=i32(2), elem_type=tf.float32)
            for size in range(pushes):
                ops.StackPushV2(handle=stack, elem=sample(rng, (size,)))
            for _ in range(pops):
                ops.StackPopV2(handle=stack, elem_type=tf.float32)
            ops.StackCloseV2(handle=stack)
        assert (ops.refusal is None) == (pushes == pops)


def test_tensor_arrays_at_random(rng):
    def step(ops, array):
        on = {"handle": array, "flow_in": FLOW}
        some = i32(rng.permutation(4)[: rng.integers(4)])
        choices = [
            lambda: ops.TensorArrayWriteV3(
                **on, index=near(rng, 0, 4), value=sample(rng, (pick(rng, (1, 2, 2, 2)), 3))
            ),
            lambda: ops.TensorArrayReadV3(**on, index=near(rng, 0, 4), dtype=tf.float32),
            lambda: ops.TensorArrayGatherV3(**on, indices=some, dtype=tf.float32),
            lambda: ops.TensorArrayScatterV3(
                **on, indices=some, value=sample(rng, (len(some), 2, 3))
            ),
            lambda: ops.TensorArraySplitV3(**on, value=sample(rng, (8, 3)), lengths=i64([2] * 4)),
            lambda: ops.TensorArrayConcatV3(**on, dtype=tf.float32),
            lambda: ops.TensorArraySizeV3(**on),
        ]
        pick(rng, choices)()

    for _ in range(100):
        with Script() as ops:
            array, _ = ops.TensorArrayV3(
                size=i32(pick(rng, (0, 4, 4, 4))),
                dtype=tf.float32,
                element_shape=pick(rng, (None, [2, 3], [2, 3], [None, 3])),
                dynamic_size=bool(rng.integers(2)),
                clear_after_read=bool(rng.integers(2)),
                identical_element_shapes=bool(rng.integers(2)),
            )
            for _ in range(5):
                step(ops, array)
            ops.TensorArrayCloseV3(handle=array)


def test_tensor_array_gradients(rng):
    with Script() as ops:
        array, _ = ops.TensorArrayV3(size=i32(2), dtype=tf.float32)
        on = {"handle": array, "flow_in": FLOW}
        ops.TensorArraySplitV3(**on, value=sample(rng, (3, 2)), lengths=i64([1, 2]))
        for _ in range(2):
            gradient, _ = ops.TensorArrayGradV3(**on, source="a")
            ops.TensorArrayWriteV3(
                handle=gradient, index=i32(1), value=sample(rng, (2, 2)), flow_in=FLOW
            )
        ops.TensorArrayConcatV3(handle=gradient, flow_in=FLOW, dtype=tf.float32)
        batched, _ = ops.TensorArrayGradWithShape(**on, shape_to_prepend=i32([5]), source="b")
        ops.TensorArrayReadV3(handle=batched, index=i32(0), flow_in=FLOW, dtype=tf.float32)
        ops.TensorArrayGradV3(handle=gradient, flow_in=FLOW, source="c")
    assert ops.refusal == Code.INVALID_ARGUMENT


def test_mutex():
    with Script() as ops:
        mutex = ops.MutexV2()
        for _ in range(2):
            ops.ConsumeMutexLock(mutex_lock=ops.MutexLock(mutex=mutex))
    assert ops.refusal is None


def test_parallel_concat(rng):
    with Script() as ops:
        ops.ParallelConcat(values=[sample(rng, (1, 2)) for _ in range(3)], shape=[3, 2])
    assert ops.refusal is None


def test_early_tensor_arrays(rng):
    with Script(version=20) as ops:
        array = ops.TensorArrayV2(size=i32(2), dtype=tf.float32, dynamic_size=True)
        on = {"handle": array, "flow_in": FLOW}
        ops.TensorArraySplitV2(**on, value=sample(rng, (4, 3)), lengths=i64([2, 2]))
        ops.TensorArrayWriteV2(**on, index=i32(2), value=sample(rng, (1, 3)))
        ops.TensorArraySizeV2(**on)
        gradient = {**on, "handle": ops.TensorArrayGradV2(**on, source="a")}
        ops.TensorArrayScatterV2(**gradient, indices=i32([1]), value=sample(rng, (1, 2, 3)))
        ops.TensorArrayConcatV2(**gradient, dtype=tf.float32)
        ops.TensorArrayGatherV2(**on, indices=i32([1, 0]), dtype=tf.float32)
        ops.TensorArrayReadV2(**on, index=i32(2), dtype=tf.float32)
        ops.TensorArrayCloseV2(handle=array)
    assert ops.refusal is None
