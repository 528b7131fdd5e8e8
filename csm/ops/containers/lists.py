"""The TensorList ops, which are what `tf.TensorArray` and loop gradients become in TF2.

A list keeps copies, since it can outlive the buffer that an item came from.
"""

from collections.abc import Sequence

import numpy as np

from csm.dtypes import Array, DType, Shape, box, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.containers.tensor_list import Item, TensorList, blank, rows_of, split_rows, stack_rows
from csm.ops.context import Context
from csm.ops.facts import known, merge_shapes, scalar, unchanged
from csm.ops.operands import require_min_rank, require_rank, scalar_of, sizes_of
from csm.ops.registry import op
from csm.ops.variants import unbox

_POINTER = np.dtype(object)
_ELEMENTS = "the list's elements"


def decode_element_shape(tensor: Array) -> Shape:
    """The scalar -1 is an unknown rank, and -1 in a vector an unknown size."""
    sizes = tensor.tolist()
    if sizes == -1:
        return None
    if tensor.ndim != 1 or min(sizes, default=0) < -1:
        raise invalid(f"element_shape {sizes} is neither -1 nor a vector of sizes")
    return tuple(None if size == -1 else size for size in sizes)


def _list_in(handle: Array, dtype: DType) -> TensorList:
    tensors = unbox(handle, TensorList)
    if tensors.dtype != dtype:
        raise invalid(f"the list holds {tensors.dtype}, not {dtype}")
    return tensors


def _check_fit(shape: Shape, element_shape: Shape) -> None:
    if shape != element_shape and not shapes_agree(shape, element_shape):
        raise invalid(
            f"an item of shape {format_shape(shape)} does not fit"
            f" a list whose elements have shape {format_shape(element_shape)}"
        )


def _check_room(tensors: TensorList, length: int) -> None:
    if tensors.capacity != -1 and length > tensors.capacity:
        raise invalid(f"the list holds at most {tensors.capacity} items, not {length}")


def _resized(tensors: TensorList, length: int, context: Context) -> TensorList:
    if length < 0:
        raise invalid(f"a list cannot have {length} items")
    context.reserve((max(length - tensors.length, 0),), _POINTER)
    return tensors.resized(length)


def _full_shape(shape: Shape, witnesses: set[tuple[int, ...]]) -> tuple[int, ...]:
    for witness in witnesses:
        shape = merge_shapes(shape, witness, _ELEMENTS)
    if shape is None or None in shape:
        raise invalid(f"no item is set, and element shape {format_shape(shape)} is incomplete")
    return known(shape)


def _declared_shape(tensors: TensorList, element_shape: Array) -> Shape:
    return merge_shapes(tensors.element_shape, decode_element_shape(element_shape), _ELEMENTS)


def _shapes_in(items: Sequence[Item]) -> set[tuple[int, ...]]:
    return {item.shape for item in items if item is not None}


def _unset_item(tensors: TensorList, element_shape: Array, context: Context) -> Array:
    shape = _declared_shape(tensors, element_shape)
    if shape is None or None in shape:
        shape = _full_shape(shape, _shapes_in(tensors.items()))
    context.reserve(known(shape), tensors.dtype.numpy)
    return blank(known(shape), tensors.dtype)


def _stacked(
    tensors: TensorList, items: Sequence[Item], element_shape: Array, context: Context
) -> Array:
    shape = _full_shape(_declared_shape(tensors, element_shape), _shapes_in(items))
    context.reserve((len(items), *shape), tensors.dtype.numpy)
    unset = np.broadcast_to(blank((), tensors.dtype), shape)
    return stack_rows([unset if x is None else x for x in items], shape, tensors.dtype)


@op(
    "EmptyTensorList(element_shape: shape_type, max_num_elements: int32) -> handle: variant",
    shape=scalar,
)
def empty(element_shape: Array, capacity: Array, *, element_dtype: DType) -> TensorList:
    shape = decode_element_shape(element_shape)
    return TensorList(element_dtype, shape, scalar_of(capacity, "max_num_elements"))


@op(
    "TensorListReserve(element_shape: shape_type, num_elements: int32) -> handle: variant",
    shape=scalar,
)
def reserve(
    element_shape: Array, length: Array, *, context: Context, element_dtype: DType
) -> TensorList:
    tensors = TensorList(element_dtype, decode_element_shape(element_shape))
    return _resized(tensors, scalar_of(length, "num_elements"), context)


@op(
    "TensorListFromTensor(tensor: element_dtype, element_shape: shape_type)"
    " -> output_handle: variant",
    shape=scalar,
)
def from_tensor(tensor: Array, element_shape: Array, *, element_dtype: DType) -> TensorList:
    shape = decode_element_shape(element_shape)
    require_min_rank(tensor.shape, 1, "tensor")
    _check_fit(tensor.shape[1:], shape)
    return TensorList(element_dtype, shape).with_items(rows_of(tensor))


@op("TensorListLength(input_handle: variant) -> length: int32", shape=scalar)
def length_of(handle: Array) -> Array:
    return np.array(unbox(handle, TensorList).length, np.int32)


@op("TensorListElementShape(input_handle: variant) -> element_shape: shape_type")
def element_shape_of(handle: Array, *, shape_type: DType) -> Array:
    shape = unbox(handle, TensorList).element_shape
    sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
    return np.array(sizes, shape_type.numpy)


@op("TensorListResize(input_handle: variant, size: int32) -> output_handle: variant", shape=scalar)
def resize(handle: Array, size: Array, *, context: Context) -> TensorList:
    return _resized(unbox(handle, TensorList), scalar_of(size, "size"), context)


@op(
    "TensorListGetItem(input_handle: variant, index: int32, element_shape: Tshape=int32)"
    " -> item: element_dtype"
)
def get_item(
    handle: Array, index: Array, element_shape: Array, *, context: Context, element_dtype: DType
) -> Array:
    tensors = _list_in(handle, element_dtype)
    item = tensors.get(index.item())
    return _unset_item(tensors, element_shape, context) if item is None else item


@op(
    "TensorListSetItem(input_handle: variant, index: int32, item: element_dtype)"
    " -> output_handle: variant",
    shape=scalar,
)
def set_item(
    handle: Array,
    index: Array,
    item: Array,
    *,
    context: Context,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool = False,
) -> TensorList:
    tensors, position = _list_in(handle, element_dtype), index.item()
    _check_fit(item.shape, tensors.element_shape)
    if resize_if_index_out_of_bounds and position >= tensors.length:
        _check_room(tensors, position + 1)
        tensors = _resized(tensors, position + 1, context)
    return tensors.with_item(position, item)


@op(
    "TensorListPushBack(input_handle: variant, tensor: element_dtype) -> output_handle: variant",
    shape=scalar,
)
def push_back(handle: Array, item: Array, *, element_dtype: DType) -> TensorList:
    tensors = _list_in(handle, element_dtype)
    _check_fit(item.shape, tensors.element_shape)
    _check_room(tensors, tensors.length + 1)
    return tensors.resized(tensors.length + 1).with_item(tensors.length, item)


@op(
    "TensorListPushBackBatch(input_handles: variant, tensor: element_dtype)"
    " -> output_handles: variant",
    shape=unchanged,
)
def push_back_batch(handles: Array, items: Array, *, element_dtype: DType) -> Array:
    require_min_rank(items.shape, 1, "tensor")
    sizes_of(handles, "input_handles", len(items))
    pushed = [
        push_back(handles[row, ...], items[row, ...], element_dtype=element_dtype)
        for row in range(len(items))
    ]
    return np.array(pushed, object)


@op(
    "TensorListPopBack(input_handle: variant, element_shape: int32)"
    " -> output_handle: variant, tensor: element_dtype"
)
def pop_back(
    handle: Array, element_shape: Array, *, context: Context, element_dtype: DType
) -> tuple[TensorList, Array]:
    tensors = _list_in(handle, element_dtype)
    if not tensors.length:
        raise invalid("cannot pop from an empty list")
    item = tensors.get(tensors.length - 1)
    if item is None:
        item = _unset_item(tensors.resized(0), element_shape, context)
    return tensors.resized(tensors.length - 1), item


@op("TensorListStack(input_handle: variant, element_shape: int32) -> tensor: element_dtype")
def stack(
    handle: Array,
    element_shape: Array,
    *,
    context: Context,
    element_dtype: DType,
    num_elements: int = -1,
) -> Array:
    tensors = _list_in(handle, element_dtype)
    if num_elements not in (-1, tensors.length):
        raise invalid(f"expected a list of {num_elements} items, not {tensors.length}")
    return _stacked(tensors, tensors.items(), element_shape, context)


@op(
    "TensorListGather(input_handle: variant, indices: int32, element_shape: int32)"
    " -> values: element_dtype"
)
def gather(
    handle: Array, indices: Array, element_shape: Array, *, context: Context, element_dtype: DType
) -> Array:
    tensors = _list_in(handle, element_dtype)
    items = list(map(tensors.get, indices.ravel().tolist()))
    return _stacked(tensors, items, element_shape, context)


def _scattered(tensors: TensorList, rows: Array, indices: Array, context: Context) -> TensorList:
    require_min_rank(rows.shape, 1, "tensor")
    sizes_of(indices, "indices", len(rows))
    positions = indices.tolist()
    if min(positions, default=0) < 0:
        raise invalid(f"indices must not be negative, but hold {min(positions)}")
    length = max(max(positions, default=-1) + 1, tensors.length)
    _check_room(tensors, max(positions, default=-1) + 1)
    items = _resized(tensors, length, context).items()
    for position, row in zip(positions, rows_of(rows), strict=True):
        items[position] = row
    return tensors.with_items(items)


@op(
    "TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype,"
    " indices: int32) -> output_handle: variant",
    shape=scalar,
)
def scatter_into(
    handle: Array, rows: Array, indices: Array, *, context: Context, element_dtype: DType
) -> TensorList:
    return _scattered(_list_in(handle, element_dtype), rows, indices, context)


@op(
    "TensorListScatter(tensor: element_dtype, indices: int32, element_shape: shape_type)"
    " -> output_handle: variant",
    shape=scalar,
)
@op(
    "TensorListScatterV2(tensor: element_dtype, indices: int32, element_shape: shape_type,"
    " num_elements: int32) -> output_handle: variant",
    shape=scalar,
)
def scatter(
    rows: Array,
    indices: Array,
    element_shape: Array,
    num_elements: Array | None = None,
    *,
    context: Context,
    element_dtype: DType,
) -> TensorList:
    tensors = TensorList(element_dtype, decode_element_shape(element_shape))
    length = -1 if num_elements is None else scalar_of(num_elements, "num_elements")
    if length != -1:
        tensors = _resized(tensors, length, context)
        if indices.max(initial=-1) >= length:
            raise invalid(f"index {indices.max()} is out of range for a list of {length} items")
    return _scattered(tensors, rows, indices, context)


def _row_shape(element_shape: Shape) -> Shape:
    if element_shape == ():
        raise invalid("the elements must have an axis to be joined or split along")
    return None if element_shape is None else element_shape[1:]


@op(
    "TensorListSplit(tensor: element_dtype, element_shape: shape_type, lengths: int64)"
    " -> output_handle: variant",
    shape=scalar,
)
def split(
    tensor: Array, element_shape: Array, lengths: Array, *, element_dtype: DType
) -> TensorList:
    shape = decode_element_shape(element_shape)
    _check_fit(tensor.shape[1:], _row_shape(shape))
    return TensorList(element_dtype, shape).with_items(split_rows(tensor, lengths))


def _concatenated(
    tensors: TensorList, declared: Shape, leading_dims: list[int], context: Context
) -> tuple[Array, Array]:
    items, dtype = tensors.items(), tensors.dtype
    # As in TensorFlow, the items are consulted only if the list leaves its shape open.
    is_open = tensors.element_shape is None or None in tensors.element_shape
    shapes = _shapes_in(items) if is_open else set()
    for shape in shapes:
        _check_fit(shape, declared)
    row = _full_shape(_row_shape(declared), {known(_row_shape(shape)) for shape in shapes})
    # An unset item that leading_dims does not reach is as long as the others, if they agree.
    usual = declared[0] if declared else None
    if usual is None and len(shapes) == 1:
        usual = shapes.pop()[0]
    pieces = [np.empty((0, *row), dtype.numpy)]
    for position, item in enumerate(items):
        if item is None:
            length = leading_dims[position] if position < len(leading_dims) else usual
            if length is None:
                raise invalid(f"item {position} is not set, and leading_dims lacks its length")
            item = np.broadcast_to(blank((), dtype), (length, *row))
        pieces.append(item)
    lengths = list(map(len, pieces[1:]))
    context.reserve((sum(lengths), *row), dtype.numpy)
    return np.concatenate(pieces), np.array(lengths, np.int64)


@op("TensorListConcat(input_handle: variant) -> tensor: element_dtype, lengths: int64")
def concat(
    handle: Array, *, context: Context, element_dtype: DType, element_shape: Shape = None
) -> tuple[Array, Array]:
    row = _row_shape(element_shape)
    declared = None if row is None else (None, *row)
    return _concatenated(_list_in(handle, element_dtype), declared, [], context)


@op(
    "TensorListConcatV2(input_handle: variant, element_shape: shape_type, leading_dims: int64)"
    " -> tensor: element_dtype, lengths: int64"
)
def concat_with_lengths(
    handle: Array, element_shape: Array, lengths: Array, *, context: Context, element_dtype: DType
) -> tuple[Array, Array]:
    require_rank(lengths, "leading_dims", 1)
    tensors = _list_in(handle, element_dtype)
    return _concatenated(
        tensors, _declared_shape(tensors, element_shape), lengths.tolist(), context
    )


@op("TensorListConcatLists(input_a: variant, input_b: variant) -> output: variant", shape=unchanged)
def concat_lists(first: Array, second: Array, *, element_dtype: DType) -> Array:
    sizes_of(second, "input_b", *first.shape)
    result = np.empty(first.shape, object)
    for position in np.ndindex(first.shape):
        head, tail = (_list_in(box(x[position]), element_dtype) for x in (first, second))
        if head.element_shape != tail.element_shape:
            raise invalid("the lists to join must declare the same element shape")
        result[position] = head.with_items(head.items() + tail.items())
    return result
