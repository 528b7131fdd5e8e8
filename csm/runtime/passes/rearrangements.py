"""Spell padding, and moves between space and batch, as copies of views."""

import math

from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import BatchToSpace, Instruction, Pad, SpaceToBatch
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.values import Value
from csm.runtime.passes.target import Target


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    builder = Builder()
    for each in instructions:
        builder.label = each.label
        if isinstance(each, Pad):
            _pad(builder, each.outputs[0], each.inputs[0], each.inputs[1], each.before)
        elif isinstance(each, SpaceToBatch):
            _space_to_batch(builder, each)
        elif isinstance(each, BatchToSpace):
            _batch_to_space(builder, each)
        else:
            builder.instructions.append(each)
    return builder.instructions


def _pad(builder: Builder, inside: Value, x: Value, filling: Value, before: Ints) -> None:
    for axis, (start, size, total) in enumerate(zip(before, x.dims, inside.dims, strict=True)):
        for first, count in ((0, start), (start + size, total - start - size)):
            if count:
                builder.write(inside.narrowed(axis, first, count), filling)
        inside = inside.narrowed(axis, start, size)
    builder.write(inside, x)


def _space_to_batch(builder: Builder, move: SpaceToBatch) -> None:
    (x,), (output,), count = move.inputs, move.outputs, len(move.block)
    pieces = list(zip(output.dims[1:], move.block, strict=False))
    rest = math.prod(x.dims[count + 1 :])
    padded = x = builder.reshape(x, (*x.dims[: count + 1], rest))
    if (shape := (x.dims[0], *map(math.prod, pieces), rest)) != x.shape:
        padded = builder.buffer(x.dtype, shape, pinned=True)
        _pad(builder, padded, x, builder.scalar(0, x.dtype), (0, *move.before, 0))
    split = builder.reshape(padded, (x.dims[0], *[n for pair in pieces for n in pair], rest))
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1)
    moved = split.transposed(order)
    builder.write(builder.reshape(output, moved.dims), moved)


def _batch_to_space(builder: Builder, move: BatchToSpace) -> None:
    (x,), (output,), count = move.inputs, move.outputs, len(move.block)
    batch, sizes, rest = output.dims[0], x.dims[1 : count + 1], math.prod(x.dims[count + 1 :])
    split = builder.reshape(x, (*move.block, batch, *sizes, rest))
    order = (count, *[n for axis in range(count) for n in (count + 1 + axis, axis)], 2 * count + 1)
    extents = map(math.prod, zip(sizes, move.block, strict=True))
    moved = builder.reshape(split.transposed(order), (batch, *extents, rest))
    for axis, start in enumerate(move.before, 1):
        moved = moved.narrowed(axis, start, output.dims[axis])
    builder.write(builder.reshape(output, moved.dims), moved)
