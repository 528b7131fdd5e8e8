"""Fourier transforms over the last one, two or three axes."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import fft

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, unchanged
from csm.ops.operands import Operand, sizes_of
from csm.ops.registry import op
from csm.ops.sharing import share_calls
from csm.ops.shortcuts import FLOAT32, Fast
from csm.ops.signal._lanes import suits, transform

_FEWEST_SIGNALS = 4  # with fewer, most lanes of a vector would be idle
_CYCLES_PER_POINT = 25
# NumPy takes this many signals at once, and on ARM rounds those left over differently.
# So threads share whole groups.
_GROUP = 4
# Between these, a signal is cut up. Two tables of its size are then kept.
_LONGEST_WHOLE, _LONGEST = 8192, 1 << 21


def _check_rank(shape: tuple[int | None, ...], rank: int) -> None:
    if len(shape) < rank:
        raise invalid(f"the input must have rank {rank} or more, not shape {format_shape(shape)}")


def _real_transform_shape(x: Operand, fft_length: Array | None, rank: int, inverse: bool) -> Any:
    if x.shape is None:
        return None
    _check_rank(x.shape, rank)
    if fft_length is None:
        return (*x.shape[:-rank], *[None] * rank)
    sizes_of(fft_length, "fft_length", rank)
    signal = fft_length.tolist()
    if min(signal) < 0:
        raise invalid(f"fft_length must not be negative, but is {signal}")
    spectrum = [*signal[:-1], signal[-1] // 2 + 1]
    for size, needed in zip(x.shape[-rank:], spectrum if inverse else signal, strict=True):
        if size and size < needed:
            raise invalid(f"shape {format_shape(x.shape)} is too small for fft_length {signal}")
    return (*x.shape[:-rank], *(signal if inverse or not signal[-1] else spectrum))


def _by_lanes(
    rank: int, inverse: bool, context: Context, x: Array, *fft_length: Array
) -> Array | None:
    """The shortcut in single precision. A transform is real if it is given its lengths."""
    lengths = fft_length[0].tolist() if fft_length else x.shape[-rank:]
    if x.ndim < rank or not x.size or len(lengths) != rank:
        return None
    if rank == 1 and not fft_length and lengths[0] > _LONGEST_WHOLE:
        return _as_matrices(context, x, inverse)
    first = x.ndim - rank
    passes = [
        (first + n, size, bool(fft_length) and n == rank - 1) for n, size in enumerate(lengths)
    ]
    if x.size < _FEWEST_SIGNALS * max(lengths) or not all(suits(*each[1:]) for each in passes):
        return None
    for axis, length, is_real in passes if inverse else reversed(passes):
        x = transform(context, x, axis, length, is_real, inverse)
    return x


def _as_matrices(context: Context, x: Array, inverse: bool) -> Array | None:
    """Long signals, by the transforms of the columns and then of the rows of a matrix."""
    length = x.shape[-1]
    rows = next(n for n in range(math.isqrt(length), 0, -1) if length % n == 0)
    if length > _LONGEST or not (suits(rows, False) and suits(length // rows, False)):
        return None
    columns = transform(context, x.reshape(-1, rows, length // rows), 1, rows, False, inverse)
    columns *= _twiddles(rows, length // rows, inverse)
    return transform(context, columns, 2, length // rows, False, inverse).mT.reshape(x.shape)


@lru_cache(maxsize=2)
def _twiddles(rows: int, columns: int, inverse: bool) -> Array:
    turns = np.outer(range(rows), range(columns)) / (rows * columns)
    return np.exp((2j if inverse else -2j) * np.pi * turns).astype(np.complex64)


def _by_batches(
    context: Context, run: Callable[..., Array], x: Array, lengths: list[int], out: Array
) -> Array:
    rank = len(lengths)
    signals, results = [each.reshape(-1, *each.shape[-rank:]) for each in (x, out)]
    if len(signals) == 1:
        return run(x, lengths, range(-rank, 0))

    def some(groups: slice) -> None:
        rows = slice(groups.start * _GROUP, groups.stop * _GROUP)
        results[rows] = run(signals[rows], lengths, range(-rank, 0))

    share_calls(context, some, -(-len(signals) // _GROUP), _CYCLES_PER_POINT * x.size)
    return out


def _register_complex(name: str, rank: int, inverse: bool) -> None:
    fast = Fast(_by_lanes, rank, inverse, shares=True, Tcomplex=[DType.complex64])

    @op(f"{name}(input: Tcomplex=complex64) -> output: Tcomplex", shape=unchanged, fast=fast)
    def kernel(x: Array, *, context: Context) -> Array:
        _check_rank(x.shape, rank)
        run = fft.ifftn if inverse else fft.fftn
        lengths = list(x.shape[-rank:])
        return _by_batches(context, run, x, lengths, np.empty(x.shape, x.dtype)) if x.size else x


def _register_real(notation: str, rank: int, inverse: bool) -> None:
    def shape_rule(x: Fact, fft_length: Fact) -> Shape:
        shape: Shape = _real_transform_shape(x, fft_length.value, rank, inverse)
        return shape

    fast = Fast(_by_lanes, rank, inverse, shares=True, Treal=FLOAT32, Tcomplex=[DType.complex64])

    @op(notation, shape=shape_rule, fast=fast)
    def kernel(
        x: Array, fft_length: Array, *, Treal: DType, Tcomplex: DType, context: Context
    ) -> Array:
        if Tcomplex.numpy.itemsize != 2 * Treal.numpy.itemsize:
            raise invalid(f"{Treal} and {Tcomplex} differ in precision")
        shape = _real_transform_shape(x, fft_length, rank, inverse)
        dtype = (Treal if inverse else Tcomplex).numpy
        context.reserve(shape, dtype)
        if not x.size or 0 in shape:
            return np.zeros(shape, dtype)
        run: Callable[..., Array] = fft.irfftn if inverse else fft.rfftn
        return _by_batches(context, run, x, fft_length.tolist(), np.empty(shape, dtype))


_SIGNAL, _SPECTRUM = "Treal=float32", "Tcomplex=complex64"
for _rank, _name in enumerate(("FFT", "FFT2D", "FFT3D"), 1):
    _register_complex(_name, _rank, False)
    _register_complex("I" + _name, _rank, True)
    _register_real(
        f"R{_name}(input: {_SIGNAL}, fft_length: int32) -> output: {_SPECTRUM}", _rank, False
    )
    _register_real(
        f"IR{_name}(input: {_SPECTRUM}, fft_length: int32) -> output: {_SIGNAL}", _rank, True
    )
