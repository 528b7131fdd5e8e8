"""Ops that reflect or rotate a tensor along its axes."""

import numpy as np

from csm.dtypes import Array, Shape, format_shape
from csm.errors import invalid
from csm.ops.arrays.gather import check_indices
from csm.ops.arrays.shaping import padded_shape
from csm.ops.facts import known, normalize_axis
from csm.ops.operands import Operand, require_min_rank, require_rank, sizes_of, value_of
from csm.ops.registry import op

# How many elements at the edge the reflection leaves out.
EDGE_OF_MODE = {"REFLECT": 1, "SYMMETRIC": 0}


def _check_reflection(shape: Shape, paddings: Array | None, mode: str) -> None:
    if mode not in EDGE_OF_MODE:
        raise invalid(f"mode must be REFLECT or SYMMETRIC, not {mode!r}")
    if shape is None or paddings is None:
        return
    for size, pair in zip(shape, paddings.tolist(), strict=True):
        if size is not None and max(pair) > size - EDGE_OF_MODE[mode]:
            raise invalid(f"paddings {pair} are too wide to {mode} shape {format_shape(shape)}")


def _mirrored_shape(x: Operand, paddings: Operand, *, mode: str) -> Shape:
    shape = padded_shape(x, paddings)
    _check_reflection(x.shape, value_of(paddings), mode)
    return shape


@op("MirrorPad(input: T, paddings: Tpaddings=int32) -> output: T", shape=_mirrored_shape)
def mirror_pad(x: Array, paddings: Array, *, mode: str) -> Array:
    _mirrored_shape(x, paddings, mode=mode)
    edge = EDGE_OF_MODE[mode]
    for axis, (before, after) in enumerate(paddings.tolist()):
        if before or after:
            rows = x.swapaxes(0, axis)
            head, tail = rows[edge : edge + before][::-1], rows[::-1][edge : edge + after]
            x = np.concatenate([head.swapaxes(0, axis), x, tail.swapaxes(0, axis)], axis)
    return x


def _folded_shape(x: Operand, paddings: Operand, *, mode: str) -> Shape:
    shape, amounts = padded_shape(x, paddings), value_of(paddings)
    if amounts is not None and x.shape is not None:
        pairs = zip(x.shape, amounts.tolist(), strict=True)
        shape = tuple(None if size is None else size - sum(pair) for size, pair in pairs)
        if any(size is not None and size < 1 for size in shape):
            raise invalid(f"paddings leave nothing of shape {format_shape(x.shape)}")
    _check_reflection(shape, amounts, mode)
    return shape


@op("MirrorPadGrad(input: T, paddings: Tpaddings=int32) -> output: T", shape=_folded_shape)
def mirror_pad_gradient(x: Array, paddings: Array, *, mode: str) -> Array:
    shape, edge = known(_folded_shape(x, paddings, mode=mode)), EDGE_OF_MODE[mode]
    for axis, (before, after) in enumerate(paddings.tolist()):
        if before or after:
            rows, end = x.swapaxes(0, axis), before + shape[axis]
            inner = rows[before:end].copy("K")
            inner[edge : edge + before] += rows[:before][::-1]
            inner[::-1][edge : edge + after] += rows[end:]
            x = inner.swapaxes(0, axis)
    return x


def _rolled_shape(x: Operand, shift: Operand, axis: Operand) -> Shape:
    require_min_rank(x.shape, 1, "input")
    require_rank(axis, "axis", 1, 0)
    if axis.shape is not None:
        sizes_of(shift, "shift", *axis.shape)
    return x.shape


@op("Roll(input: T, shift: Tshift, axis: Taxis) -> output: T", shape=_rolled_shape)
def roll(x: Array, shift: Array, axis: Array) -> Array:
    _rolled_shape(x, shift, axis)
    axes = [normalize_axis(along, x.ndim) for along in axis.ravel().tolist()]
    return np.roll(x, shift.ravel().tolist(), axes) if axes else x


def _sequences_shape(x: Operand, lengths: Operand, *, seq_dim: int, batch_dim: int) -> Shape:
    if seq_dim == batch_dim or min(seq_dim, batch_dim) < 0:
        raise invalid(
            f"seq_dim {seq_dim} and batch_dim {batch_dim} must differ and not be negative"
        )
    require_min_rank(x.shape, max(seq_dim, batch_dim) + 1, "input")
    sizes_of(lengths, "seq_lengths", None if x.shape is None else x.shape[batch_dim])
    return x.shape


@op("ReverseSequence(input: T, seq_lengths: Tlen=int64) -> output: T", shape=_sequences_shape)
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int = 0) -> Array:
    _sequences_shape(x, lengths, seq_dim=seq_dim, batch_dim=batch_dim)
    check_indices(lengths, x.shape[seq_dim] + 1, "seq_lengths")
    steps, ends = np.arange(x.shape[seq_dim]), lengths[:, None]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    sequences = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    flipped = sequences[np.arange(len(lengths))[:, None], sources]
    return np.moveaxis(flipped, (0, 1), (batch_dim, seq_dim))
