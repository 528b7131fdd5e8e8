"""Activations, pooling, normalisation and resizing of TF1's quantised tensors."""

import math

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.nn.pooling import max_pool, pooling_window, reduce_windows
from csm.ops.nn.windows import Ints, Sliding, check_window
from csm.ops.operands import sizes_of
from csm.ops.quantized.exact import as_read
from csm.ops.quantized.ranges import Range, truncated_quotient
from csm.ops.quantized.requantization import Ranged, shaped_like_first
from csm.ops.registry import op

_IMAGES = (None,) * 4


def _rectifier(name: str, ceiling: float | None) -> None:
    @op(
        f"{name}(features: Tinput, min_features: float32, max_features: float32) ->"
        " activations: out_type=quint8, min_activations: float32, max_activations: float32",
        shape=shaped_like_first,
        dtypes={"Tinput": (DType.quint8, DType.qint32)},
    )
    def kernel(x: Array, low: Array, high: Array, *, out_type: DType) -> Ranged:
        if out_type.numpy != x.dtype:
            raise invalid("out_type must be the same as Tinput")
        own = Range.of(x, low, high)
        return own.with_levels(np.clip(x, own.levels(0), ceiling and own.levels(ceiling)))


_rectifier("QuantizedRelu", None)
_rectifier("QuantizedRelu6", 6)


def _average_pool(x: Array, ksize: Ints, sliding: Sliding) -> Array:
    window = pooling_window(x.shape, ksize, sliding)
    sums = reduce_windows(x.astype(np.int32), window, np.add, 0)
    counts = reduce_windows(np.ones((1, *x.shape[1:3], 1), np.int32), window, np.add, 0)
    return truncated_quotient(sums, counts).astype(x.dtype)


def _pooling(name: str) -> None:
    @op(
        f"{name}(input: T, min_input: float32, max_input: float32)"
        " -> output: T, min_output: float32, max_output: float32",
        dtypes=(DType.quint8, DType.qint8),
        check=check_window,
    )
    def kernel(x: Array, *ends: Array, ksize: Ints, strides: Ints, padding: str) -> Ranged:
        sizes_of(x, "input", *_IMAGES)
        pool = max_pool if name == "QuantizedMaxPool" else _average_pool
        return Range.of(x, *ends).with_levels(pool(x, ksize, Sliding(strides, padding, "NHWC")))


_pooling("QuantizedMaxPool")
_pooling("QuantizedAvgPool")


@op(
    "QuantizedBatchNormWithGlobalNormalization("
    + ", ".join(
        f"{name}: Tinput, {name}_min: float32, {name}_max: float32"
        for name in ("t", "m", "v", "beta", "gamma")
    )
    + ") -> result: out_type, result_min: float32, result_max: float32",
    shape=shaped_like_first,
    dtypes={"Tinput": (DType.quint8,), "out_type": (DType.qint32,)},
)
def batch_norm(*inputs: Array, variance_epsilon: float, scale_after_normalization: bool) -> Ranged:
    channels = sizes_of(inputs[0], "t", *_IMAGES)[3]
    for statistic in inputs[3::3]:
        sizes_of(statistic, "each of m, v, beta and gamma", channels)
    x, mean, variance, beta, gamma = [
        Range.of(levels, low.reshape(()), high.reshape(())).values(levels)
        for levels, low, high in zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
    ]
    scale = 1 / np.sqrt(variance + variance_epsilon) * (gamma if scale_after_normalization else 1)
    result = Range.around_zero(1 << 20)
    scaled = truncated_quotient(result.levels(x) * result.levels(scale), result.levels(1))
    return result.with_levels(scaled + result.levels(beta - mean * scale))


@op(
    "QuantizedInstanceNorm(x: T, x_min: float32, x_max: float32)"
    " -> y: T, y_min: float32, y_max: float32",
    shape=shaped_like_first,
    dtypes=(DType.quint8,),
)
def instance_norm(
    x: Array,
    low: Array,
    high: Array,
    *,
    output_range_given: bool = False,
    given_y_min: float = 0.0,
    given_y_max: float = 0.0,
    variance_epsilon: float = 1e-5,
    min_separation: float = 1e-3,
) -> Ranged:
    own = Range.of(x, low, high).require_width()
    sizes_of(x, "x", *_IMAGES)
    levels = x.astype(np.float32)
    deviations = (own.high - own.low) / 255 * (levels - levels.mean((1, 2), keepdims=True))
    variance = np.square(deviations).mean((1, 2), keepdims=True)
    values = deviations * (1 / np.sqrt(variance + variance_epsilon))
    if output_range_given:
        result = Range(np.float32(given_y_min), np.float32(given_y_max), x.dtype).require_width()
    else:
        result = Range(values.min(), values.max(), x.dtype)
    if result.high - result.low < min_separation:
        result = result._replace(high=result.low + np.float32(min_separation))
    return result.with_levels(result.rough_levels(values))


@op(
    "QuantizedResizeBilinear(images: T, size: int32, min: float32, max: float32)"
    " -> resized_images: T, out_min: float32, out_max: float32",
    dtypes=(DType.quint8, DType.qint32, DType.float32),
)
def resize(
    x: Array,
    size: Array,
    *ends: Array,
    context: Context,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Ranged:
    batch, height, width, channels = sizes_of(x, "images", *_IMAGES)
    sizes_of(size, "size", 2)
    if min(height, width, channels, size.min()) < 1:
        raise invalid("the images and the new size must not be empty")
    if align_corners and half_pixel_centers:
        raise invalid("align_corners and half_pixel_centers cannot both be set")
    context.reserve((batch, math.prod(size.tolist()), channels, 4), np.dtype(np.int64))
    (above, below, down), (left, right, across) = [
        _neighbours(extent, count, align_corners, half_pixel_centers)
        for extent, count in zip((height, width), size.tolist(), strict=True)
    ]
    down, across = down[:, None, None], across[:, None]
    corners = [x[:, rows[:, None], columns] for rows in (above, below) for columns in (left, right)]
    return Range.of(x, *ends).with_levels(_blend(corners, down, across))


def _blend(corners: list[Array], down: Array, across: Array) -> Array:
    """Integers are blended in fixed point."""
    if (dtype := corners[0].dtype) == np.float32:
        top, bottom = [a + (b - a) * across for a, b in (corners[:2], corners[2:])]
        return np.asarray(top + (bottom - top) * down)
    one = 1 << (7 if dtype == np.uint8 else 30)
    corners = list(map(as_read, corners))
    down, across, *corners = [x.astype(np.int64) for x in (down * one, across * one, *corners)]
    top, bottom = [a * one + (b - a) * across for a, b in (corners[:2], corners[2:])]
    between = top + truncated_quotient(bottom - top, one) * down
    return truncated_quotient(between + one // 2, one).astype(dtype)


def _neighbours(extent: int, count: int, aligns: bool, centres: bool) -> tuple[Array, Array, Array]:
    """For each output, the inputs on either side of it, and the share of the second."""
    ends = int(aligns and count > 1)
    scale, steps = np.float32(extent - ends) / (count - ends), np.arange(count, dtype=np.float32)
    places = (steps + 0.5) * scale - 0.5 if centres else steps * scale
    first, second = [np.clip(f(places), 0, extent - 1).astype(int) for f in (np.floor, np.ceil)]
    return first, second, places - np.floor(places)
