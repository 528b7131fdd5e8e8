"""Ops that rearrange elements. Most become views, which cost nothing until they are read."""

import math
from collections.abc import Callable

import numpy as np

from csm.dtypes import Array
from csm.native.kernels.stages import MAX_RANK
from csm.ops.context import Context
from csm.ops.facts import normalize_axis
from csm.ops.registry import BoundKernel
from csm.runtime.ir.builder import TOO_MANY_AXES, Builder, frozen, require
from csm.runtime.ir.instructions import BatchToSpace, SpaceToBatch
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.taping import computed
from csm.runtime.ir.values import Value, constant, is_known
from csm.runtime.lowering.rules.table import Call, lowers

_ONE_BYTE = np.zeros(1, np.uint8)


@lowers("Shape", "ShapeN", "Size", "Rank", early=True)
def _measure(call: Call) -> list[Value]:
    dtype, measures = call.operation.dtypes[0], []
    for x in call.inputs:
        is_enough = is_known(x.shape) or (call.name == "Rank" and x.shape is not None)
        require(is_enough, "its input's shape depends on data")
        sizes = [len(x.dims)] if call.name == "Rank" else x.dims
        sizes = [math.prod(sizes)] if call.name == "Size" else sizes
        require(max(sizes, default=0) < 1 << 31, "a size may not fit its dtype")
        array = computed(frozen, sizes if call.name.startswith("Shape") else sizes[0], dtype)
        measures.append(constant(array, dtype))
    return measures


@lowers("Reshape", "ExpandDims", "Squeeze", "EnsureShape", view=True)
def _reshape(call: Call) -> Value:
    return call.builder.reshape(call.inputs[0], call.shape)


@lowers("Reshape", early=True)
def _reshape_what_is_not_native(call: Call) -> Value:
    """A vector of any length to a vector, or anything to a scalar, whose list of sizes is empty."""
    x, sizes = call.inputs
    if x.shape == (None,) and sizes.value is not None and sizes.value.tolist() == [-1]:
        return x
    require(sizes.shape == (0,) and x.value is None, "it is not to a scalar")
    return _reshape(call.checked(1))


@lowers("Transpose", view=True)
def _transpose(call: Call) -> Value:
    return call.inputs[0].transposed(call.constant(1).tolist())


@lowers("Slice", "StridedSlice", "Split", "SplitV", "Unpack", "ReverseV2", view=True)
def _select(call: Call) -> list[Value]:
    """These kernels return views, so running one on a stand-in shows the strides it would take."""
    position = 1 if call.name == "Split" else 0
    x = call.inputs[position]
    arrays = [call.constant(n) for n in range(len(call.inputs)) if n != position]
    kernel, context = call.operation.kernel, call.builder.settings.folding
    return [
        constant(computed(np.empty, shape, x.dtype.numpy), x.dtype)
        if 0 in shape
        else x.view(shape, strides, offset)
        for shape, strides, offset in computed(
            _selected, kernel, context, arrays, position, x.dims, x.strides
        )
    ]


def _selected(
    kernel: BoundKernel, context: Context, others: list[Array], position: int, *layout: Ints
) -> list[tuple[Ints, Ints, int]]:
    return selected(lambda x: kernel(context, [*others[:position], x, *others[position:]]), *layout)


def selected(
    select: Callable[[Array], list[Array]], shape: Ints, strides: Ints
) -> list[tuple[Ints, Ints, int]]:
    """The shape, strides and offset of each view that `select` takes of such a tensor."""
    # With one-byte elements, strides and offsets in bytes are counts of elements.
    stand_in = np.lib.stride_tricks.as_strided(_ONE_BYTE, shape, strides, writeable=False)
    return [(x.shape, x.strides, _address(x) - _address(stand_in)) for x in select(stand_in)]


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
    repeated = x.view(shape, [n for step in x.strides for n in (0, step)])
    return call.builder.reshape(repeated, call.shape)


@lowers("DepthToSpace", "SpaceToDepth")
def _shuffle_blocks(call: Call) -> Value:
    require(call.attrs["data_format"] == "NHWC", "its channels come first")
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


@lowers("Pack", early=True)
def _stack_one_weight(call: Call) -> Value:
    """As a view, where folding would copy it."""
    x, *others = call.inputs
    require(x.is_invariant and x.value is None and not others, "it is not of a single weight")
    return _reshape(call.checked(1))


@lowers("Pack")
def _stack(call: Call) -> Value:
    axis = normalize_axis(call.attrs["axis"], len(call.shape))
    shape = (*call.shape[:axis], 1, *call.shape[axis + 1 :])
    return _join(call, [call.builder.reshape(x, shape) for x in call.inputs], axis)


def _join(call: Call, parts: list[Value], axis: int) -> Value:
    require(all(len(part.dims) == len(call.shape) for part in parts), "its inputs differ in rank")
    return join(call.builder, parts, axis)


def join(builder: Builder, parts: list[Value], axis: int) -> Value:
    if len(parts) == 1:
        return parts[0]
    first, total = parts[0], sum(part.dims[axis] for part in parts)
    shape = (*first.dims[:axis], total, *first.dims[axis + 1 :])
    output, start = builder.buffer(first.dtype, shape, pinned=True), 0
    for part in parts:
        builder.write(output.narrowed(axis, start, part.dims[axis]), part)
        start += part.dims[axis]
    return output


@lowers("Pad", "PadV2")
def _pad(call: Call) -> Value:
    x, _, *filling = call.inputs
    return call.builder.pad(x, tuple(call.constant(1)[:, 0].tolist()), call.shape, *filling)


@lowers("SpaceToBatchND", "BatchToSpaceND")
def _move_blocks(call: Call) -> Value:
    builder, x = call.builder, call.inputs[0]
    block, before = tuple(call.constant(1).tolist()), tuple(call.constant(2)[:, 0].tolist())
    require(max(len(x.dims), 2 * len(block) + 2) <= MAX_RANK, TOO_MANY_AXES)
    move = SpaceToBatch if call.name == "SpaceToBatchND" else BatchToSpace
    return builder.add(
        move(builder.label, [x], [builder.buffer(x.dtype, call.shape)], before, block)
    )


@lowers("Gather", "GatherV2")
def _gather(call: Call) -> Value:
    require(call.attrs.get("batch_dims", 0) == 0, "it has batch dimensions")
    table, indices = call.inputs[:2]
    axis = call.constant(2).item() if call.name == "GatherV2" else 0
    return call.builder.gather(table, indices, normalize_axis(axis, len(table.dims)))
