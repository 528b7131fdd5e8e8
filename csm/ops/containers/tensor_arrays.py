"""TF1's TensorArray: a mutable array whose items are each written once.

Each execution makes its own, which is freed with its last handle. The `flow` scalars carry no
data: they only order the ops.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid, unimplemented
from csm.ops import variants
from csm.ops.containers.tensor_list import blank, rows_of, split_rows, stack_rows
from csm.ops.context import Context
from csm.ops.facts import known, merge_shapes, scalar
from csm.ops.operands import require_min_rank, require_rank, scalar_of, sizes, sizes_of
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.traits import Effect

_ELEMENTS = "the TensorArray's elements"


@dataclass(eq=False)
class TensorArray:
    dtype: DType
    size: int
    element_shape: Shape
    grows: bool
    clears_after_read: bool
    has_identical_shapes: bool
    # A gradient array adds up repeated writes.
    is_gradient: bool = False
    has_added: bool = False
    is_closed: bool = False
    # How many items a split wrote. Joining the gradient array gives only those.
    piece_count: int | None = None
    values: dict[int, Array] = field(default_factory=dict)
    # An index with a shape and no value reads as zeros.
    shapes: dict[int, tuple[int, ...]] = field(default_factory=dict)
    were_read: set[int] = field(default_factory=set)
    gradients: dict[str, TensorArray] = field(default_factory=dict)

    def write(self, index: int, value: Array) -> None:
        if index < 0 or (index >= self.size and not self.grows):
            raise self._out_of_range(index)
        merged = merge_shapes(self.element_shape, value.shape, _ELEMENTS)
        if index in self.were_read or (index in self.shapes and not self.is_gradient):
            raise invalid(f"index {index} of the TensorArray has already been written or read")
        merge_shapes(self.shapes.get(index), value.shape, f"the gradients of index {index}")
        if self.has_identical_shapes:
            self.element_shape = merged
        if index in self.values:
            value, self.has_added = variants.add(self.values[index], value), True
        self.values[index], self.shapes[index] = value, value.shape
        self.size = max(self.size, index + 1)

    def read(self, index: int, context: Context) -> Array:
        if index < 0 or (index >= self.size and not self.is_gradient):
            raise self._out_of_range(index)
        if self.clears_after_read and index in self.were_read:
            raise invalid(f"index {index} was cleared by an earlier read; see clear_after_read")
        if index not in self.values:
            shape = self.shapes.get(index, self.element_shape)
            if shape is None or None in shape:
                raise invalid(f"index {index} was never written, and its shape is not known")
            context.reserve(known(shape), self.dtype.numpy)
            self.values[index], self.shapes[index] = blank(known(shape), self.dtype), known(shape)
        self.were_read.add(index)
        return self.values.pop(index) if self.clears_after_read else self.values[index]

    def gradient(self, source: str, prefix: tuple[int, ...]) -> TensorArray:
        if self.has_added:
            raise invalid("a TensorArray that has added up several writes has no gradient")
        self.grows = False
        if source not in self.gradients:
            self.gradients[source] = TensorArray(
                self.dtype,
                self.size,
                None if self.element_shape is None else prefix + self.element_shape,
                grows=False,
                clears_after_read=True,
                has_identical_shapes=self.has_identical_shapes,
                is_gradient=True,
                piece_count=self.piece_count,
                shapes={index: prefix + shape for index, shape in self.shapes.items()},
            )
        return self.gradients[source]

    def _out_of_range(self, index: int) -> Exception:
        return invalid(f"index {index} is out of range for a TensorArray of size {self.size}")


class NamedHandle(bytes):
    """The last string of an early op's handle. It keeps its array alive, as a resource would."""

    array: TensorArray


def _array_of(handle: object) -> TensorArray:
    if isinstance(handle, np.ndarray):
        sizes_of(handle, "handle", 2)
        return expect(handle[1], NamedHandle).array
    return expect(handle, TensorArray)


def _open_array(handle: object, dtype: DType | None = None) -> TensorArray:
    array = _array_of(handle)
    if array.is_closed:
        raise invalid("the TensorArray has been closed")
    if dtype not in (None, array.dtype):
        raise invalid(f"the TensorArray holds {array.dtype}, not {dtype}")
    return array


def _shape_when_empty(shape: Shape) -> tuple[int, ...]:
    if shape is None or None in shape:
        raise unimplemented(f"there are no items, and shape {format_shape(shape)} is incomplete")
    return known(shape)


@op(
    "TensorArrayV3(size: int32) -> handle: resource, flow: float32",
    shape=lambda _: [(), ()],
    effect=Effect.ACTS,
    ignores={"tensor_array_name": ""},
)
def new_array(
    size: Array,
    *,
    dtype: DType,
    element_shape: Shape = None,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
) -> tuple[TensorArray, Array]:
    count = scalar_of(size, "size")
    if count < 0:
        raise invalid(f"a TensorArray cannot have size {count}")
    options = dynamic_size, clear_after_read, identical_element_shapes
    return TensorArray(dtype, count, element_shape, *options), np.zeros((), np.float32)


@op(
    "TensorArrayGradV3(handle: resource, flow_in: float32)"
    " -> grad_handle: resource, flow_out: float32",
    effect=Effect.ACTS,
)
@op(
    "TensorArrayGradWithShape(handle: resource, flow_in: float32, shape_to_prepend: int32)"
    " -> grad_handle: resource, flow_out: float32",
    effect=Effect.ACTS,
)
def gradient_array(
    handle: object, flow: Array, prefix: Array | None = None, *, source: str
) -> tuple[TensorArray, Array]:
    leading = () if prefix is None else known(sizes(prefix, "shape_to_prepend"))
    return _open_array(handle).gradient(source, leading), flow


@op(
    "TensorArrayWriteV3(handle: resource, index: int32, value: T, flow_in: float32)"
    " -> flow_out: float32",
    shape=lambda *inputs: inputs[-1].shape,
    effect=Effect.ACTS,
)
def write(handle: object, index: Array, value: Array, flow: Array, *, T: DType) -> Array:
    _open_array(handle, T).write(scalar_of(index, "index"), value)
    return flow


@op(
    "TensorArrayReadV3(handle: resource, index: int32, flow_in: float32) -> value: dtype",
    effect=Effect.ACTS,
)
def read(handle: object, index: Array, _: Array, *, context: Context, dtype: DType) -> Array:
    return _open_array(handle, dtype).read(scalar_of(index, "index"), context)


@op(
    "TensorArrayGatherV3(handle: resource, indices: int32, flow_in: float32) -> value: dtype",
    effect=Effect.ACTS,
)
def gather(
    handle: object,
    indices: Array,
    _: Array,
    *,
    context: Context,
    dtype: DType,
    element_shape: Shape = None,
) -> Array:
    array = _open_array(handle, dtype)
    array.element_shape = merge_shapes(array.element_shape, element_shape, _ELEMENTS)
    require_rank(indices, "indices", 1)
    rows = [array.read(index, context) for index in indices.tolist()]
    for shape in {row.shape for row in rows}:
        element_shape = merge_shapes(element_shape, shape, _ELEMENTS)
    shape = _shape_when_empty(element_shape)
    context.reserve((len(rows), *shape), dtype.numpy)
    return stack_rows(rows, shape, dtype)


@op(
    "TensorArrayScatterV3(handle: resource, indices: int32, value: T, flow_in: float32)"
    " -> flow_out: float32",
    shape=lambda *inputs: inputs[-1].shape,
    effect=Effect.ACTS,
)
def scatter(handle: object, indices: Array, rows: Array, flow: Array, *, T: DType) -> Array:
    array = _open_array(handle, T)
    require_min_rank(rows.shape, 1, "value")
    sizes_of(indices, "indices", len(rows))
    for index, row in zip(indices.tolist(), rows_of(rows), strict=True):
        array.write(index, row)
    return flow


@op(
    "TensorArrayConcatV3(handle: resource, flow_in: float32) -> value: dtype, lengths: int64",
    effect=Effect.ACTS,
)
def concat(
    handle: object, _: Array, *, context: Context, dtype: DType, element_shape_except0: Shape = None
) -> tuple[Array, Array]:
    array, row_shape = _open_array(handle, dtype), element_shape_except0
    count = (array.is_gradient and array.piece_count) or array.size
    context.reserve((count,), np.dtype(np.int64))
    pieces = [array.read(index, context) for index in range(count)]
    for piece in pieces:
        require_min_rank(piece.shape, 1, "each item")
        row_shape = merge_shapes(row_shape, piece.shape[1:], _ELEMENTS)
    nothing = np.empty((0, *_shape_when_empty(row_shape)), dtype.numpy)
    return np.concatenate([nothing, *pieces]), np.array(list(map(len, pieces)), np.int64)


@op(
    "TensorArraySplitV3(handle: resource, value: T, lengths: int64, flow_in: float32)"
    " -> flow_out: float32",
    shape=lambda *inputs: inputs[-1].shape,
    effect=Effect.ACTS,
)
def split(handle: object, value: Array, lengths: Array, flow: Array, *, T: DType) -> Array:
    array, pieces = _open_array(handle, T), split_rows(value, lengths)
    if len(pieces) < array.size:
        raise invalid(f"{len(pieces)} pieces do not fill a TensorArray of size {array.size}")
    array.piece_count = len(pieces)
    for index, piece in enumerate(pieces):
        array.write(index, piece)
    return flow


@op(
    "TensorArraySizeV3(handle: resource, flow_in: float32) -> size: int32",
    shape=scalar,
    effect=Effect.ACTS,
)
def size_of(handle: object, _: Array) -> Array:
    return np.array(_open_array(handle).size, np.int32)


@op("TensorArrayCloseV3(handle: resource)", effect=Effect.ACTS)
def close(handle: object) -> None:
    array = _array_of(handle)
    array.values.clear()
    array.is_closed = True
