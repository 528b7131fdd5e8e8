"""Tensor lists of a known length and item shape, kept as the rows of one tensor."""

import numpy as np

from csm.dtypes import Shape, shapes_agree
from csm.native.kernels.stages import MAX_RANK
from csm.runtime.ir.builder import TOO_MANY_AXES, NotNative, require
from csm.runtime.ir.instructions import PutRows
from csm.runtime.ir.values import ListValue, Value, constant
from csm.runtime.lowering.rules.table import Call, lowers, require_native

_OTHER_SHAPE = "its items differ in shape"


@lowers("TensorListFromTensor", early=True)
def _from_tensor(call: Call) -> Value:
    stack, declared = call.inputs[0], _element_shape(call, 1)
    require_native(stack)
    require(0 < len(stack.dims) <= MAX_RANK, "its input has no axis, or too many")
    require(shapes_agree(declared, stack.dims[1:]), _OTHER_SHAPE)
    return ListValue(stack.dtype, declared, stack.dims[0], call.builder.dense(stack))


@lowers("TensorListReserve", early=True)
def _reserve(call: Call) -> Value:
    length = call.constant(1)
    require(length.ndim == 0 and length > 0, "the list is empty")
    return ListValue(call.attrs["element_dtype"], _element_shape(call, 0), int(length), None)


@lowers("TensorListLength", early=True)
def _length(call: Call) -> Value:
    return constant(np.array(_list(call).length, np.int32))


@lowers("TensorListGetItem", early=True)
def _get_item(call: Call) -> Value:
    require(call.inputs[1].shape == (), "its index is not a scalar")
    return call.builder.gather(_stack(call, 2), call.inputs[1], is_item=True)


@lowers("TensorListStack", early=True)
def _stack_items(call: Call) -> Value:
    require(call.attrs["num_elements"] in (-1, _list(call).length), "it expects another length")
    return _stack(call, 1)


@lowers("TensorListSetItem", early=True)
def _set_item(call: Call) -> Value:
    builder, items, (_, index, item) = call.builder, _list(call), call.inputs
    require(call.may_overwrite, "the list is not a loop's own, or is needed again as it was")
    require(index.shape == (), "its index is not a scalar")
    require(not call.attrs["resize_if_index_out_of_bounds"], "the list may grow")
    require_native(item)
    require(len(item.dims) < MAX_RANK, TOO_MANY_AXES)
    # Without a stack, the loop that owns the list will see this one, and start again with it.
    stack = items.stack or builder.buffer(item.dtype, (items.length, *item.dims), pinned=True)
    require(shapes_agree(items.declared, item.shape) and stack.dims[1:] == item.dims, _OTHER_SHAPE)
    return items.holding(builder.add(PutRows(builder.label, [builder.dense(item), index], [stack])))


def _list(call: Call) -> ListValue:
    items = call.inputs[0]
    if not isinstance(items, ListValue):
        raise NotNative("the list is held by Python code")
    require(
        call.attrs.get("element_dtype", items.element_dtype) is items.element_dtype,
        "it expects another dtype",
    )
    return items


def _stack(call: Call, shape_position: int) -> Value:
    stack = _list(call).stack
    if stack is None:
        raise NotNative("the list has no items yet")
    require(shapes_agree(_element_shape(call, shape_position), stack.dims[1:]), _OTHER_SHAPE)
    return stack


def _element_shape(call: Call, position: int) -> Shape:
    sizes = call.constant(position)
    require(
        sizes.ndim <= 1 and (sizes >= -1).all() and (sizes.ndim or sizes == -1),
        "its element shape is malformed",
    )
    return tuple(None if size < 0 else size for size in sizes.tolist()) if sizes.ndim else None
