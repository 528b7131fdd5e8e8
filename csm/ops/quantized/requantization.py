"""Moving TF1's quantised tensors to another range, or another shape."""

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.composing import apply
from csm.ops.facts import Fact
from csm.ops.nn.fake_quantization import round_half_away
from csm.ops.operands import scalar_of
from csm.ops.quantized.exact import as_read
from csm.ops.quantized.ranges import Range
from csm.ops.registry import op

Ranged = tuple[Array, Array, Array]
_INPUT = "input: Tinput, input_min: float32, input_max: float32"
_RANGE = "output_min: float32, output_max: float32"
_FRACTION_BITS = 16


def shaped_like_first(x: Fact, *_: Fact) -> list[Shape]:
    return [x.shape, (), ()]


@op(
    f"Requantize({_INPUT}, requested_output_min: float32, requested_output_max: float32)"
    f" -> output: out_type, {_RANGE}",
    shape=shaped_like_first,
    dtypes={"Tinput": (DType.qint32,), "out_type": (DType.quint8, DType.qint8)},
)
def requantize(x: Array, *ends: Array, out_type: DType) -> Ranged:
    source, target = Range.of(x, *ends[:2]), Range.of(x, *ends[2:])._replace(dtype=out_type.numpy)
    if not (target.low <= 0 and target.low <= target.high):
        raise invalid(f"the range from {target.low} to {target.high} must run up from 0 or below")
    if out_type is DType.qint8:
        return target.with_levels(target.rough_levels(source.rough_values(x)))
    return _to_bytes(x, source, target)


def _to_bytes(x: Array, source: Range, target: Range) -> Ranged:
    """In fixed point."""
    if not (width := np.float64(target.high - target.low)):
        return target.with_levels(np.zeros(x.shape, np.uint8))
    one = 1 << _FRACTION_BITS
    scale = np.int64(255 * one * np.float64(source.high - source.low) / width)
    middle = np.int64((source.low + source.high) / 2 * np.float32(255 / width) * one)
    start = np.int64(round_half_away(one * (np.float64(target.low) * 255) / width))
    levels = ((as_read(x) * scale >> 32) + (middle - start + one // 2)) >> _FRACTION_BITS
    return target.with_levels(target.clamped(levels))


def _used_range(x: Array, source: Range) -> Range:
    low, high = source.values(np.array([x.min(initial=source.last), x.max(initial=source.first)]))
    return Range(min(np.float32(0), low), high, np.dtype(np.uint8))


@op(
    f"RequantizationRange({_INPUT}) -> {_RANGE}",
    shape=lambda *_: [(), ()],
    dtypes={"Tinput": (DType.qint32,)},
)
def requantization_range(x: Array, low: Array, high: Array) -> tuple[np.float32, np.float32]:
    return _used_range(x, Range.of(x, low, high))[:2]


@op(
    f"QuantizeDownAndShrinkRange({_INPUT}) -> output: out_type, {_RANGE}",
    shape=shaped_like_first,
    dtypes={"Tinput": (DType.qint32,), "out_type": (DType.quint8,)},
)
def shrink_range(x: Array, low: Array, high: Array) -> Ranged:
    source = Range.of(x, low, high)
    return _to_bytes(x, source, _used_range(x, source))


@op(
    "QuantizedReshape(tensor: T, shape: Tshape=int32, input_min: float32, input_max: float32)"
    f" -> output: T, {_RANGE}"
)
def reshape(x: Array, shape: Array, low: Array, high: Array) -> Ranged:
    ends = [end.reshape(()) for end in (low, high)]
    return Range.of(x, *ends).with_levels(np.asarray(apply("Reshape", x, shape)))


@op(
    "QuantizedConcat(concat_dim: int32, values: N*T, input_mins: N*float32, input_maxes: N*float32)"
    f" -> output: T, {_RANGE}",
    dtypes=(DType.quint8, DType.qint32),
)
def concatenate(axis: Array, parts: list[Array], lows: list[Array], highs: list[Array]) -> Ranged:
    if not 0 <= scalar_of(axis, "concat_dim") < parts[0].ndim:
        raise invalid(f"concat_dim must be from 0 to below {parts[0].ndim}, not {axis}")
    ends = [[end.reshape(()) for end in each] for each in (lows, highs)]
    ranges = list(map(Range.of, parts, *ends))
    low, high = min(np.float32(0), *(x.low for x in ranges)), max(x.high for x in ranges)
    whole = Range(low, high, parts[0].dtype)
    if whole.first:
        whole = Range.around_zero(whole.reach)
    moved = [
        x if own == whole else whole.rough_levels(own.rough_values(x))
        for x, own in zip(parts, ranges, strict=True)
    ]
    return whole.with_levels(np.concatenate(moved, int(axis)))
