import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from tests.oracle.array_cases import dtype_of, i32, i64, near, pick
from tests.oracle.lockstep import Paired
from tests.oracle.samples import sample

ELEMENT_SHAPES = (i32(-1), i32([2, 3]), i32([-1, 3]), i32([-1, -1]))


def inspect(ops, rng, handle, dtype):
    on = {"input_handle": handle, "element_dtype": dtype}
    shape = pick(rng, (*ELEMENT_SHAPES, i32(-1)))
    length = int(ops.TensorListLength(input_handle=handle))
    ops.TensorListElementShape(input_handle=handle, shape_type=tf.int64)
    ops.TensorListGetItem(**on, index=near(rng, 0, length), element_shape=shape)
    ops.TensorListStack(**on, element_shape=shape, num_elements=pick(rng, (-1, length, 2)))
    ops.TensorListGather(**on, indices=near(rng, 0, length, rng.integers(3)), element_shape=shape)
    ops.TensorListConcat(**on, element_shape=pick(rng, (None, [2, 3], [None, 3])))
    ops.TensorListConcatV2(
        **on, element_shape=shape, leading_dims=i64([1, 2, 3][: rng.integers(4)])
    )


@pytest.mark.parametrize("kind", [np.float32, object])
def test_lists_at_random(ops, rng, kind):
    def values(*leading):
        return sample(rng, (*leading, pick(rng, (1, 2, 2, 2, 2)), 3), kind)

    dtype = dtype_of(values())
    makers = [
        lambda s: ops.EmptyTensorList(
            element_shape=s, max_num_elements=near(rng, -1, 3).clip(-1), element_dtype=dtype
        ),
        lambda s: ops.TensorListReserve(
            element_shape=s, num_elements=near(rng, 0, 4), element_dtype=dtype
        ),
        lambda s: ops.TensorListFromTensor(tensor=values(rng.integers(4)), element_shape=s),
        lambda s: ops.TensorListScatter(
            tensor=sample(rng, (2, 2, 3), kind), indices=near(rng, 0, 4, 2), element_shape=s
        ),
        lambda s: ops.TensorListScatterV2(
            tensor=sample(rng, (2, 2, 3), kind),
            indices=near(rng, 0, 3, 2),
            element_shape=s,
            num_elements=near(rng, -1, 5),
        ),
        lambda s: ops.TensorListSplit(
            tensor=sample(rng, (4, 3), kind), element_shape=s, lengths=i64([2, near(rng, 2, 3)])
        ),
    ]
    changes = [
        lambda h: ops.TensorListPushBack(input_handle=h, tensor=values()),
        lambda h: ops.TensorListPopBack(input_handle=h, element_shape=i32(-1), element_dtype=dtype),
        lambda h: ops.TensorListSetItem(
            input_handle=h,
            index=i32(rng.integers(4)),
            item=values(),
            resize_if_index_out_of_bounds=bool(rng.integers(2)),
        ),
        lambda h: ops.TensorListResize(input_handle=h, size=near(rng, 0, 5)),
        # Leave no gap: TensorFlow fills one with empty float vectors, whatever the list holds.
        lambda h: ops.TensorListScatterIntoExistingList(
            input_handle=h,
            tensor=sample(rng, (2, 2, 3), kind),
            indices=i32([ops.TensorListLength(input_handle=h), 0]),
        ),
        lambda h: ops.TensorListConcatLists(input_a=h, input_b=h, element_dtype=dtype),
        lambda h: ops.TensorListPushBack(input_handle=h, tensor=np.int8(1)),
    ]
    for _ in range(50):
        handle = pick(rng, makers)(pick(rng, ELEMENT_SHAPES))
        for _ in range(0 if isinstance(handle, Code) else 4):
            changed = pick(rng, changes)(handle)
            changed = changed[0] if isinstance(changed, list) else changed
            handle = changed if isinstance(changed, Paired) else handle
            inspect(ops, rng, handle, dtype)


def stacked(ops, handle, dtype=tf.float32):
    return ops.TensorListStack(input_handle=handle, element_shape=i32(-1), element_dtype=dtype)


def test_long_lists_of_scalars(ops, rng):
    for x in (sample(rng, (600,)), sample(rng, (600,), object)):
        handle = ops.TensorListFromTensor(tensor=x, element_shape=i32([]))
        for size in (513, 512, 255, 256, 700):
            handle = ops.TensorListResize(input_handle=handle, size=i32(size))
            handle = ops.TensorListPushBack(input_handle=handle, tensor=x[0, ...])
            stacked(ops, handle, dtype_of(x))


def test_list_gradients_and_nesting(ops, rng):
    full = ops.TensorListFromTensor(tensor=sample(rng, (3, 2)), element_shape=i32([2]))
    sparse = ops.TensorListScatter(
        tensor=sample(rng, (1, 2)), indices=i32([2]), element_shape=i32(-1)
    )
    stacked(ops, ops.ZerosLike(x=sparse))
    stacked(ops, ops.AddN(inputs=[full, sparse, sparse]))
    batch = ops.Pack(values=[full, sparse])
    batch = ops.TensorListPushBackBatch(input_handles=batch, tensor=sample(rng, (2, 2)))
    outer = ops.TensorListFromTensor(tensor=batch, element_shape=i32([]))
    outer = ops.AddN(inputs=[outer, ops.ZerosLike(x=outer)])
    for inner in ops.Unpack(value=stacked(ops, outer, tf.variant), num=2):
        stacked(ops, inner)


def test_optionals(ops, rng):
    some = ops.OptionalFromValue(components=[sample(rng, (2,)), i32(3)])
    none = ops.OptionalNone()
    sums = [ops.AddN(inputs=[x, x]) for x in (some, none)]
    for optional in (some, none, ops.ZerosLike(x=some), ops.ZerosLike(x=none), *sums):
        ops.OptionalHasValue(optional=optional)
        for types, shapes in (
            ([tf.float32, tf.int32], [[None], []]),
            ([tf.float32, tf.int32], [[3], []]),
            ([tf.float32], [[2]]),
        ):
            ops.OptionalGetValue(optional=optional, output_types=types, output_shapes=shapes)
    assert ops.AddN(inputs=[some, none]) == Code.INVALID_ARGUMENT


def test_maps(ops, rng):
    def same_rows(ours, theirs):
        assert sorted(ours.tolist()) == sorted(theirs.tolist())

    empty = handle = ops.EmptyTensorMap()
    for key in (1, 2, 1, 3):
        handle = ops.TensorMapInsert(
            input_handle=handle, key=i32([key, 0]), value=sample(rng, (2,))
        )
    smaller = ops.TensorMapErase(input_handle=handle, key=i32([2, 0]), value_dtype=tf.float32)
    for each in (empty, smaller, ops.AddN(inputs=[handle, smaller]), ops.ZerosLike(x=handle)):
        ops.TensorMapSize(input_handle=each)
        ops.TensorMapStackKeys(input_handle=each, key_dtype=tf.int32, compare=same_rows)
        for key in (i32([1, 0]), i32([2, 0])):
            ops.TensorMapHasKey(input_handle=each, key=key)
            ops.TensorMapLookup(input_handle=each, key=key, value_dtype=tf.float32)
            ops.TensorMapErase(input_handle=each, key=key, value_dtype=tf.float32)


def test_composite_tensors(ops, rng):
    parts = [sample(rng, (2, 3)), i32([1])]
    encoded = ops.CompositeTensorVariantFromComponents(components=parts, metadata="")
    for types in ([tf.float32, tf.int32], [tf.float32, tf.int64], [tf.float32]):
        ops.CompositeTensorVariantToComponents(encoded=encoded, metadata="", Tcomponents=types)
