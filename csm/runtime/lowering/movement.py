"""Ops that rearrange elements. Most become views, which cost nothing until they are read."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.native.kernels.moving import GatherRows
from csm.ops.arrays.gather import gathered_shape
from csm.ops.facts import normalize_axis
from csm.runtime.builder import Builder, Loop, require
from csm.runtime.lowering.rules import Call, lowers
from csm.runtime.parameters import Ints
from csm.runtime.values import Buffer, Value, constant, is_known

_MEASURES: dict[str, Callable[[Any], object]] = {"Size": math.prod, "Rank": len}
_ONE_BYTE = np.zeros(1, np.uint8)


class ZeroPadded:
    """The origin of a buffer that holds `source` amid zeros. A window kernel can skip the copy."""

    def __init__(self, source: Value, before: Ints, whole: Value) -> None:
        self.source = source
        self.before = before
        self.whole = whole


class LoopItem:
    """The origin of a buffer that holds one row of a tensor which `loop` never changes."""

    def __init__(self, loop: Loop, stack: Value, position: Value) -> None:
        self.loop = loop
        self.stack = stack
        self.position = position


@lowers("Shape", "ShapeN", "Size", "Rank", early=True)
def _measure(call: Call) -> list[Value]:
    return [_measured(call.name, x.shape, call.operation.dtypes[0]) for x in call.inputs]


@lru_cache(maxsize=64)
def _measured(name: str, shape: Shape, dtype: DType) -> Value:
    """One value for one shape, so that the arithmetic on it is seen to repeat itself."""
    require(shape is not None and (name == "Rank" or is_known(shape)))
    array = np.array(_MEASURES.get(name, tuple)(shape), dtype.numpy)
    array.flags.writeable = False
    return constant(array, dtype)


@lowers("Reshape", "ExpandDims", "Squeeze", "EnsureShape", view=True)
def _reshape(call: Call) -> Value:
    return call.builder.reshape(call.inputs[0], call.shape)


@lowers("Reshape", early=True)
def _reshape_what_is_not_native(call: Call) -> Value:
    """A vector of any length to a vector, or anything to a scalar, whose list of sizes is empty."""
    x, sizes = call.inputs
    if x.shape == (None,) and sizes.value is not None and sizes.value.tolist() == [-1]:
        return x
    require(sizes.shape == (0,) and x.value is None)
    return _reshape(call.checked(1))


@lowers("Transpose", view=True)
def _transpose(call: Call) -> Value:
    return call.inputs[0].transposed(call.constant(1).tolist())


@lowers("Slice", "StridedSlice", "Split", "SplitV", "Unpack", "ReverseV2", view=True)
def _select(call: Call) -> list[Value]:
    """These kernels return views, so running one on a stand-in shows the strides it would take."""
    position = 1 if call.name == "Split" else 0
    x = call.inputs[position]
    # With one-byte elements, strides and offsets in bytes are counts of elements.
    stand_in = np.lib.stride_tricks.as_strided(_ONE_BYTE, x.dims, x.steps, writeable=False)
    arrays = [stand_in if n == position else call.constant(n) for n in range(len(call.inputs))]
    views = call.operation.kernel(call.builder.settings.context, arrays)
    return [
        x.view(view.shape, view.strides, _address(view) - _address(stand_in))
        if view.size
        else constant(np.empty(view.shape, x.dtype.numpy), x.dtype)
        for view in views
    ]


def _address(array: Array) -> int:
    return array.__array_interface__["data"][0]  # type: ignore[no-any-return]


@lowers("BroadcastTo", view=True)
def _broadcast(call: Call) -> Value:
    return call.inputs[0].broadcast(call.shape)


@lowers("Fill")
def _fill(call: Call) -> Value:
    return call.builder.reshape(call.inputs[1], ()).broadcast(call.shape)


@lowers("ZerosLike", "OnesLike")
def _fill_alike(call: Call) -> Value:
    return call.builder.scalar(call.name == "OnesLike", call.inputs[0].dtype).broadcast(call.shape)


@lowers("Tile")
def _tile(call: Call) -> Value:
    x = call.inputs[0]
    shape = [
        n for size, total in zip(x.dims, call.shape, strict=True) for n in (total // size, size)
    ]
    repeated = x.view(shape, [n for step in x.steps for n in (0, step)])
    return call.builder.reshape(repeated, call.shape)


@lowers("DepthToSpace", "SpaceToDepth")
def _shuffle_blocks(call: Call) -> Value:
    require(call.attrs["data_format"] == "NHWC")
    x, block = call.inputs[0], call.attrs["block_size"]
    if call.name == "DepthToSpace":
        split = (*x.dims[:3], block, block, call.shape[3])
    else:
        split = (x.dims[0], call.shape[1], block, call.shape[2], block, x.dims[3])
    shuffled = call.builder.reshape(x, split).transposed((0, 1, 3, 2, 4, 5))
    return call.builder.reshape(shuffled, call.shape)


@lowers("ConcatV2")
def _concatenate(call: Call) -> Value:
    return _join(call, call.inputs[:-1], normalize_axis(call.constant(-1).item(), len(call.shape)))


@lowers("Pack")
def _stack(call: Call) -> Value:
    axis = normalize_axis(call.attrs["axis"], len(call.shape))
    shape = (*call.shape[:axis], 1, *call.shape[axis + 1 :])
    return _join(call, [call.builder.reshape(x, shape) for x in call.inputs], axis)


def _join(call: Call, parts: list[Value], axis: int) -> Value:
    require(all(len(part.dims) == len(call.shape) for part in parts))
    if len(parts) == 1:
        return parts[0]
    output, start = call.builder.buffer(parts[0].dtype, call.shape, pinned=True), 0
    for part in parts:
        call.builder.write(output.narrowed(axis, start, part.dims[axis]), part)
        start += part.dims[axis]
    return output


@lowers("Pad", "PadV2")
def _pad(call: Call) -> Value:
    filling = call.inputs[2] if call.name == "PadV2" else None
    return pad(
        call.builder, call.inputs[0], tuple(call.constant(1)[:, 0].tolist()), call.shape, filling
    )


def pad(
    builder: Builder, x: Value, before: Ints, shape: Ints, filling: Value | None = None
) -> Value:
    if x.shape == shape:
        return x
    filling = filling or builder.scalar(0, x.dtype)
    output = inside = builder.buffer(x.dtype, shape, pinned=True)
    for axis, (start, size, total) in enumerate(zip(before, x.dims, shape, strict=True)):
        for first, count in ((0, start), (start + size, total - start - size)):
            if count:
                builder.write(inside.narrowed(axis, first, count), filling)
        inside = inside.narrowed(axis, start, size)
    builder.write(inside, x)
    if filling.value is not None and not filling.value.any():
        assert isinstance(output.storage, Buffer)
        output.storage.origin = ZeroPadded(x, before, output)
    return output


@lowers("Gather", "GatherV2")
def _gather(call: Call) -> Value:
    require(call.attrs.get("batch_dims", 0) == 0)
    table, indices = call.inputs[:2]
    axis = call.constant(2).item() if call.name == "GatherV2" else 0
    return gather_rows(call.builder, table, indices, normalize_axis(axis, len(table.dims)))


def gather_rows(builder: Builder, table: Value, indices: Value, axis: int = 0) -> Value:
    require(table.is_native and indices.is_native and indices.dtype.name in ("int32", "int64"))
    shape: Ints = gathered_shape(table.shape, indices, axis, 0)  # type: ignore[assignment]
    output = builder.buffer(table.dtype, shape)
    kernel = GatherRows(
        count=indices.size,
        limit=table.dims[axis],
        row_bytes=math.prod(table.dims[axis + 1 :]) * table.itemsize,
        index_size=indices.itemsize,
        outer=math.prod(table.dims[:axis]),
        threads=builder.settings.threads,
    )
    return builder.native(kernel, [builder.dense(table), builder.dense(indices)], output)
