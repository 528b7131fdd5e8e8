"""Ops that move blocks of the spatial axes into the batch or the depth, and back."""

from math import prod

import numpy as np

from csm.dtypes import Array, Shape, format_shape
from csm.errors import invalid, unimplemented
from csm.ops.arrays.shaping import pad
from csm.ops.context import Context
from csm.ops.facts import known, unknown_sizes
from csm.ops.nn.channel_order import from_channels_last, join_axes, split_axes, to_channels_last
from csm.ops.operands import (
    Operand,
    integers,
    require_min_rank,
    require_rank,
    sizes_of,
    value_of,
    with_rank,
)
from csm.ops.registry import op
from csm.proto.attrs import Attrs


def _times(size: int | None, factor: int, extra: int = 0) -> int | None:
    return None if size is None else size * factor + extra


def _divided(size: int | None, divisor: int, what: str) -> int | None:
    if size is not None and size % divisor:
        raise invalid(f"{what} {size} is not divisible by {divisor}")
    return None if size is None else size // divisor


def _blocks_and_margins(
    x: Operand, block_shape: Operand, margins: Operand, name: str
) -> list[tuple[int, int]] | None:
    """For each spatial axis, its block size and the sum of its two margins."""
    blocks, amounts = integers(block_shape, "block_shape"), value_of(margins)
    if blocks is None:
        return None
    require_min_rank(x.shape, len(blocks) + 1, "input")
    sizes_of(margins, name, len(blocks), 2)
    if amounts is None or None in blocks:
        return None
    if min(known(blocks), default=1) < 1 or amounts.min(initial=0) < 0:
        raise invalid(
            f"block_shape {format_shape(blocks)} must be positive and {name} not negative"
        )
    return list(zip(known(blocks), map(sum, amounts.tolist()), strict=True))


def _batched_shape(x: Operand, block_shape: Operand, paddings: Operand) -> Shape:
    axes = _blocks_and_margins(x, block_shape, paddings, "paddings")
    if axes is None or x.shape is None:
        return unknown_sizes(x.shape)
    spatial = [
        _divided(_times(size, 1, margin), block, "the padded size")
        for size, (block, margin) in zip(x.shape[1:], axes, strict=False)
    ]
    batch = _times(x.shape[0], prod(block for block, _ in axes))
    return (batch, *spatial, *x.shape[len(axes) + 1 :])


@op(
    "SpaceToBatchND(input: T, block_shape: Tblock_shape=int32, paddings: Tpaddings=int32)"
    " -> output: T",
    shape=_batched_shape,
)
def space_to_batch(x: Array, block_shape: Array, paddings: Array, *, context: Context) -> Array:
    shape, end = known(_batched_shape(x, block_shape, paddings)), len(block_shape) + 1
    margins = np.zeros((x.ndim, 2), np.int64)
    margins[1:end] = paddings
    cut = [size for pair in zip(shape[1:end], block_shape.tolist(), strict=True) for size in pair]
    tiles = pad(x, margins, context=context).reshape(len(x), *cut, prod(shape[end:]))
    last = tiles.ndim - 1
    return tiles.transpose(*range(2, last, 2), 0, *range(1, last, 2), last).reshape(shape)


def _spread_shape(x: Operand, block_shape: Operand, crops: Operand) -> Shape:
    axes = _blocks_and_margins(x, block_shape, crops, "crops")
    if axes is None or x.shape is None:
        return unknown_sizes(x.shape)
    spatial = [
        _times(size, block, -margin)
        for size, (block, margin) in zip(x.shape[1:], axes, strict=False)
    ]
    if any(size is not None and size < 0 for size in spatial):
        raise invalid(f"crops leave the negative sizes {format_shape(tuple(spatial))}")
    batch = _divided(x.shape[0], prod(block for block, _ in axes), "the batch size")
    return (batch, *spatial, *x.shape[len(axes) + 1 :])


@op(
    "BatchToSpaceND(input: T, block_shape: Tblock_shape=int32, crops: Tcrops=int32) -> output: T",
    shape=_spread_shape,
)
def batch_to_space(x: Array, block_shape: Array, crops: Array) -> Array:
    shape, blocks = known(_spread_shape(x, block_shape, crops)), block_shape.tolist()
    count = len(blocks)
    tiles = x.reshape(*blocks, shape[0], *x.shape[1:])
    interleaved = [axis for block in range(count) for axis in (count + 1 + block, block)]
    tiles = tiles.transpose(count, *interleaved, *range(2 * count + 1, tiles.ndim))
    spatial = [size * block for size, block in zip(x.shape[1:], blocks, strict=False)]
    whole = tiles.reshape(shape[0], *spatial, *shape[count + 1 :])
    kept = zip([0, *crops[:, 0].tolist()], shape, strict=False)
    return whole[tuple(slice(start, start + size) for start, size in kept)]


def _square_blocks(x: Operand, block_size: int) -> Array:
    require_rank(x, "input", 4)
    return np.array([block_size, block_size])


def _batched_image_shape(x: Operand, paddings: Operand, *, block_size: int) -> Shape:
    return _batched_shape(x, _square_blocks(x, block_size), paddings)


@op("SpaceToBatch(input: T, paddings: Tpaddings=int32) -> output: T", shape=_batched_image_shape)
def image_to_batch(x: Array, paddings: Array, *, context: Context, block_size: int) -> Array:
    return space_to_batch(x, _square_blocks(x, block_size), paddings, context=context)


def _spread_image_shape(x: Operand, crops: Operand, *, block_size: int) -> Shape:
    return _spread_shape(x, _square_blocks(x, block_size), crops)


@op("BatchToSpace(input: T, crops: Tidx=int32) -> output: T", shape=_spread_image_shape)
def batch_to_image(x: Array, crops: Array, *, block_size: int) -> Array:
    return batch_to_space(x, _square_blocks(x, block_size), crops)


def _check_format(attrs: Attrs) -> None:
    if attrs["data_format"] not in ("NHWC", "NCHW"):
        raise unimplemented(f"data_format {attrs['data_format']!r} is not supported")


def _image_sizes(x: Operand, block_size: int, data_format: str) -> tuple[int | None, ...]:
    if block_size < 2:
        raise invalid(f"block_size must be at least 2, not {block_size}")
    batch, spatial, depth = split_axes(with_rank(x.shape, 4, "input"), data_format)
    return batch, *spatial, depth


def _deepened_shape(x: Operand, *, block_size: int, data_format: str) -> Shape:
    batch, height, width, depth = _image_sizes(x, block_size, data_format)
    spatial = _divided(height, block_size, "the height"), _divided(width, block_size, "the width")
    return join_axes(batch, spatial, _times(depth, block_size**2), data_format)


@op("SpaceToDepth(input: T) -> output: T", shape=_deepened_shape, check=_check_format)
def space_to_depth(x: Array, *, block_size: int, data_format: str = "NHWC") -> Array:
    shape = known(_deepened_shape(x, block_size=block_size, data_format=data_format))
    batch, (height, width), depth = split_axes(shape, data_format)
    image = to_channels_last(x, data_format)
    tiles = image.reshape(batch, height, block_size, width, depth // block_size).swapaxes(2, 3)
    return from_channels_last(tiles.reshape(batch, height, width, depth), data_format)


def _widened_shape(x: Operand, *, block_size: int, data_format: str) -> Shape:
    batch, height, width, depth = _image_sizes(x, block_size, data_format)
    spatial = _times(height, block_size), _times(width, block_size)
    return join_axes(batch, spatial, _divided(depth, block_size**2, "the depth"), data_format)


@op("DepthToSpace(input: T) -> output: T", shape=_widened_shape, check=_check_format)
def depth_to_space(x: Array, *, block_size: int, data_format: str = "NHWC") -> Array:
    shape = known(_widened_shape(x, block_size=block_size, data_format=data_format))
    batch, spatial, depth = split_axes(shape, data_format)
    image = to_channels_last(x, data_format)
    tiles = image.reshape(*image.shape[:3], block_size, block_size * depth).swapaxes(2, 3)
    return from_channels_last(tiles.reshape(batch, *spatial, depth), data_format)
