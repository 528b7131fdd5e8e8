"""Elementwise ops on tensors that are quantised by a scale and a zero point."""

from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.facts import Fact, broadcast_shapes
from csm.ops.nn.fake_quantization import round_half_away
from csm.ops.operands import sizes_of
from csm.ops.quantized.exact import as_read, centred
from csm.ops.registry import op

_LEVELS = (DType.qint8, DType.quint8, DType.qint32)
_FLOAT, _WORDS = (DType.float32,), (DType.qint32,)
WHOLE_RANGE = -(1 << 31), (1 << 31) - 1


class Scheme(NamedTuple):
    """Level q stands for (q - zero) * scale. Both broadcast against their tensor."""

    scale: Array
    zero: Array

    @staticmethod
    def of(shape: tuple[int, ...], scales: Array, zero_points: Array, axis: int) -> "Scheme":
        if not -1 <= axis < len(shape):
            raise invalid(f"a tensor of rank {len(shape)} has no quantization axis {axis}")
        sizes = () if axis == -1 else (shape[axis],)
        sizes_of(scales, "the scales", *sizes)
        sizes_of(zero_points, "the zero points", *sizes)
        if not (scales > 0).all():
            raise invalid("the scales must be positive")
        spread = sizes and sizes + (1,) * (len(shape) - axis - 1)
        return Scheme(scales.reshape(spread), zero_points.reshape(spread))


def arguments(*tensors: str) -> str:
    return ", ".join(f"{x}_scales: float32, {x}_zero_points: int32" for x in tensors)


def unread_bounds(*prefixes: str) -> dict[str, object]:
    return {f"{x}quantization_{end}_val": ... for x in prefixes for end in ("min", "max")}


def clamp(levels: Array, low: int, high: int) -> Array:
    if not WHOLE_RANGE[0] <= min(low, high) <= max(low, high) <= WHOLE_RANGE[1]:
        raise invalid(f"the bounds {low} and {high} must fit an int32")
    return np.maximum(np.minimum(levels, high), low)


def rescale(levels: Array, factor: Array) -> Array:
    """int32 levels times a float64, of which 31 bits count. Halves are rounded up."""
    if not np.isfinite(factor).all() or not factor.all():
        raise invalid("the ratio of the scales must be positive and finite")
    fraction, exponent = np.frexp(factor)
    multiplier = round_half_away(fraction * (1 << 31)).astype(np.int64)
    carries = multiplier >> 31
    multiplier, exponent = multiplier >> carries, exponent + carries
    multiplier = np.select([exponent < -31, exponent > 30], [0, WHOLE_RANGE[1]], multiplier)
    shift = 31 - np.clip(exponent, -31, 30)
    return clamp((levels * multiplier + (1 << (shift - 1))) >> shift, *WHOLE_RANGE).astype(np.int32)


def _in_steps_of(levels: Array, source: Scheme, target: Scheme) -> Array:
    return rescale(
        centred(as_read(levels).astype(np.int32), source.zero),
        source.scale.astype(float) / target.scale,
    )


def round_to_levels(x: Array, inverse_scale: Array, zero: Array, low: int, high: int) -> Array:
    return clamp(np.floor(x * inverse_scale + 0.5).astype(np.int32) + zero, low, high)


def _first_shape(x: Fact, *_: Fact) -> Shape:
    return x.shape


@op(
    "UniformQuantize(input: Tin, scales: float32, zero_points: int32) -> output: Tout",
    shape=_first_shape,
    dtypes={"Tin": _FLOAT, "Tout": _LEVELS},
)
def quantize(
    x: Array,
    scales: Array,
    zero_points: Array,
    *,
    Tout: DType,
    quantization_axis: int = -1,
    quantization_min_val: int,
    quantization_max_val: int,
) -> Array:
    scale, zero = Scheme.of(x.shape, scales, zero_points, quantization_axis)
    levels = round_to_levels(x, 1 / scale, zero, quantization_min_val, quantization_max_val)
    return levels.astype(Tout.numpy)


@op(
    "UniformDequantize(input: Tin, scales: float32, zero_points: int32) -> output: Tout",
    shape=_first_shape,
    dtypes={"Tin": _LEVELS, "Tout": _FLOAT},
    ignores=unread_bounds(""),
)
def dequantize(x: Array, scales: Array, zeros: Array, *, quantization_axis: int = -1) -> Array:
    scale, zero = Scheme.of(x.shape, scales, zeros, quantization_axis)
    return centred(as_read(x).astype(np.int32), zero).astype(np.float32) * scale


@op(
    f"UniformRequantize(input: Tin, {arguments('input', 'output')}) -> output: Tout",
    shape=_first_shape,
    dtypes={"Tin": _LEVELS, "Tout": _LEVELS},
    ignores=unread_bounds("input_"),
)
def requantize(
    x: Array,
    *schemes: Array,
    Tout: DType,
    input_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
) -> Array:
    source = Scheme.of(x.shape, schemes[0], schemes[1], input_quantization_axis)
    target = Scheme.of(x.shape, schemes[2], schemes[3], output_quantization_axis)
    if len({input_quantization_axis, output_quantization_axis} - {-1}) > 1:
        raise invalid("the input and the output are quantized along different axes")
    levels = _in_steps_of(x, source, target) + target.zero
    levels = clamp(levels, output_quantization_min_val, output_quantization_max_val)
    return levels.astype(Tout.numpy)


@op(
    f"UniformQuantizedAdd(lhs: T, rhs: T, {arguments('lhs', 'rhs', 'output')}) -> output: T",
    shape=lambda x, y, *_: broadcast_shapes(x.shape, y.shape),
    dtypes=_WORDS,
    ignores=unread_bounds("lhs_", "rhs_"),
)
def add(
    x: Array,
    y: Array,
    *schemes: Array,
    lhs_quantization_axis: int = -1,
    rhs_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
) -> Array:
    shape = np.broadcast_shapes(x.shape, y.shape)
    of_x = Scheme.of(x.shape, schemes[0], schemes[1], lhs_quantization_axis)
    of_y = Scheme.of(y.shape, schemes[2], schemes[3], rhs_quantization_axis)
    target = Scheme.of(shape, schemes[4], schemes[5], output_quantization_axis)
    if target.scale.ndim and {of_x.scale.ndim, of_y.scale.ndim} - {0, target.scale.ndim}:
        raise invalid("an input and the output are quantized along different axes")
    total = as_read(_in_steps_of(x, of_x, target)) + as_read(_in_steps_of(y, of_y, target))
    total = (total + target.zero).astype(np.int32)
    return clamp(total, output_quantization_min_val, output_quantization_max_val)


@op(
    "UniformQuantizedClipByValue(operand: T, min: T, max: T, scales: float32, zero_points: int32)"
    " -> output: T",
    shape=_first_shape,
    dtypes=_WORDS,
    ignores=unread_bounds(""),
)
def clip(x: Array, low: Array, high: Array, *scheme: Array, quantization_axis: int = -1) -> Array:
    spread = Scheme.of(x.shape, scheme[0], scheme[1], quantization_axis).scale.shape
    sizes_of(low, "min", *spread[:1])
    sizes_of(high, "max", *spread[:1])
    return np.minimum(np.maximum(x, low.reshape(spread)), high.reshape(spread))
