"""Tensor lists of a known length and item shape, kept as the rows of one tensor."""

import numpy as np

from csm.dtypes import Shape, shapes_agree
from csm.native.kernels.moving import PutRow
from csm.native.kernels.stages import MAX_RANK
from csm.runtime.builder import NotNative, require
from csm.runtime.lowering.movement import LoopItem, gather_rows
from csm.runtime.lowering.rules import Call, lowers
from csm.runtime.values import Buffer, ListValue, Value, constant


@lowers("TensorListFromTensor", early=True)
def _from_tensor(call: Call) -> Value:
    stack, declared = call.inputs[0], _element_shape(call, 1)
    require(stack.is_native and 0 < len(stack.dims) <= MAX_RANK)
    require(shapes_agree(declared, stack.dims[1:]))
    return ListValue(stack.dtype, declared, stack.dims[0], call.builder.dense(stack))


@lowers("TensorListReserve", early=True)
def _reserve(call: Call) -> Value:
    length = call.constant(1)
    require(length.ndim == 0 and length > 0)
    return ListValue(call.attrs["element_dtype"], _element_shape(call, 0), int(length), None)


@lowers("TensorListLength", early=True)
def _length(call: Call) -> Value:
    return constant(np.array(_list(call).length, np.int32))


@lowers("TensorListGetItem", early=True)
def _get_item(call: Call) -> Value:
    require(call.inputs[1].shape == ())
    builder, stack = call.builder, _stack(call, 2)
    item = gather_rows(builder, stack, call.inputs[1])
    if builder.loop and call.inputs[0] in builder.loop.invariants:
        assert isinstance(item.storage, Buffer)
        item.storage.origin = LoopItem(builder.loop, stack, call.inputs[1])
    return item


@lowers("TensorListStack", early=True)
def _stack_items(call: Call) -> Value:
    require(call.attrs["num_elements"] in (-1, _list(call).length))
    return _stack(call, 1)


@lowers("TensorListSetItem", early=True)
def _set_item(call: Call) -> Value:
    builder, items, (_, index, item) = call.builder, _list(call), call.inputs
    require(call.may_overwrite and index.shape == () and item.is_native)
    require(not call.attrs["resize_if_index_out_of_bounds"] and len(item.dims) < MAX_RANK)
    require(shapes_agree(items.declared, item.shape))
    # Without a stack, the loop that owns the list will see this one, and start again with it.
    stack = items.stack or builder.buffer(item.dtype, (items.length, *item.dims), pinned=True)
    require(stack.dims[1:] == item.dims)
    row_bytes = item.size * item.itemsize
    kernel = PutRow(count=1, limit=items.length, row_bytes=row_bytes, index_size=index.itemsize)
    return items.holding(builder.native(kernel, [builder.dense(item), index], stack))


def _list(call: Call) -> ListValue:
    items = call.inputs[0]
    if not isinstance(items, ListValue):
        raise NotNative
    require(call.attrs.get("element_dtype", items.element_dtype) is items.element_dtype)
    return items


def _stack(call: Call, shape_position: int) -> Value:
    stack = _list(call).stack
    if stack is None:
        raise NotNative
    require(shapes_agree(_element_shape(call, shape_position), stack.dims[1:]))
    return stack


def _element_shape(call: Call, position: int) -> Shape:
    sizes = call.constant(position)
    require(sizes.ndim <= 1 and (sizes >= -1).all() and (sizes.ndim or sizes == -1))
    return tuple(None if size < 0 else size for size in sizes.tolist()) if sizes.ndim else None
