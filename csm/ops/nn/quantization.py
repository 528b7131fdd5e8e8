"""Converting between floats and quantised integers, given the range that those stand for."""

from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid, unimplemented
from csm.ops.facts import Fact, unchanged
from csm.ops.nn.fake_quantization import range_along, round_half_away, scales_to_fit
from csm.ops.registry import op
from csm.proto.attrs import Attrs


def _check_axis(attrs: Attrs) -> None:
    if attrs["mode"] == "MIN_FIRST" and attrs["axis"] != -1:
        raise unimplemented("mode MIN_FIRST does not support an axis")


def _levels(dtype: np.dtype[Any], mode: str) -> tuple[int, int]:
    if mode not in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        raise invalid(f"mode must be MIN_COMBINED, MIN_FIRST or SCALED, not {mode!r}")
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _quantized_shapes(x: Fact, low: Fact, high: Fact, *, axis: int) -> list[Shape]:
    return [x.shape, *[() if axis == -1 else low.shape] * 2]


@op(
    "QuantizeV2(input: float32, min_range: float32, max_range: float32)"
    " -> output: T, output_min: float32, output_max: float32",
    shape=_quantized_shapes,
    check=_check_axis,
)
def quantize(
    x: Array,
    min_range: Array,
    max_range: Array,
    *,
    T: DType,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
) -> tuple[Array, Array, Array]:
    first, last = _levels(T.numpy, mode)
    if round_mode == "HALF_TO_EVEN" and mode != "SCALED":
        raise invalid("round_mode HALF_TO_EVEN needs mode SCALED")
    low, high = range_along(x, axis, min_range, max_range)
    if (high < low).any():
        raise invalid("min_range must not be greater than max_range")
    least_width = np.maximum(1, np.maximum(abs(low), abs(high))) * ensure_minimum_range
    low = np.minimum(low, 0)
    high = np.maximum(np.maximum(high, low + least_width), 0)
    if mode == "SCALED":
        start = first + narrow_range
        scale = np.minimum(*scales_to_fit(start, last, low, high))
        low, high = start / scale, last / scale
        low = np.where(abs(low) < np.finfo(np.float32).tiny, 0, low)  # TensorFlow flushes these
        rounded = np.rint if round_mode == "HALF_TO_EVEN" else round_half_away
        levels = rounded(np.clip(x, low, high) * scale)
    else:
        scale = ((last - first) / (high - low).astype(np.float64)).astype(np.float32)
        if mode == "MIN_FIRST":
            levels = round_half_away(x * scale) - (round_half_away(low * scale) - first)
        else:
            levels = round_half_away((np.clip(x, low, high) - low) * scale + first)
    quantized = np.clip(levels.astype(np.float64), first, last).astype(T.numpy)
    shape = () if axis == -1 else min_range.shape
    return quantized, low.reshape(shape), high.reshape(shape)


@op(
    "Dequantize(input: T, min_range: float32, max_range: float32) -> output: dtype=float32",
    shape=unchanged,
    check=_check_axis,
)
def dequantize(
    x: Array,
    min_range: Array,
    max_range: Array,
    *,
    dtype: DType,
    mode: str = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
) -> Array:
    first, last = _levels(x.dtype, mode)
    low, high = range_along(x, axis, min_range, max_range)
    levels, step = x.astype(np.float32), (high - low) / (last - first)
    if mode == "SCALED":
        step = np.maximum(low / (first + narrow_range), high / last) if first else high / last
        values = levels * step
    elif mode == "MIN_FIRST":
        start = round_half_away(low / step) * step if step else low
        values = (start - first * step) + levels * step
    else:
        values = (levels - first) * step + low
    return np.asarray(values, dtype.numpy)
