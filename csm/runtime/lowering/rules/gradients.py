"""Transposed convolution, and the gradients that take most of a training step."""

import itertools
import math

from csm.dtypes import DType
from csm.native.kernels.geometry import Geometry
from csm.ops.nn.windows import Window
from csm.runtime.ir.builder import Builder, require
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers
from csm.runtime.lowering.rules.windows import (
    channels_last,
    convolve,
    pool,
    restore_format,
    window_of,
)

# Images' windows are copied out a few at a time: so many floats that they stay in the cache, but
# enough pixels that adding up the pieces' results costs little.
_PATCH_FLOATS = 1 << 17
_FEWEST_PIXELS = 512
MOST_PIECES = 64


@lowers("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def _convolve_transposed(call: Call) -> Value:
    builder, (_, filters, gradient) = call.builder, call.inputs
    window, gradient = window_of(call, call.shape, filters.dims[:-2]), channels_last(call, gradient)
    shape = channels_last(call, builder.buffer(builder.real, call.shape)).dims
    require(filters.dtype is builder.real, f"its native kernel is for floats, not {filters.dtype}")
    require(filters.dims[-2] == shape[-1], "it has groups")
    require(set(window.dilations) == {1}, "it is dilated")
    require(math.prod(window.strides) <= MOST_PIECES, "its strides are long")
    return restore_format(call, convolve_transposed(builder, gradient, filters, window, shape))


def convolve_transposed(
    builder: Builder, gradient: Value, filters: Value, window: Window | Geometry, shape: Ints
) -> Value:
    """The outputs that are a stride apart share their taps, so each such phase is a convolution."""
    if set(window.strides) == {1}:
        return _convolve_phase(builder, gradient, filters, window, (0,) * len(window.sizes), shape)
    output = builder.buffer(builder.real, shape, pinned=True)
    for starts in itertools.product(*map(range, map(min, window.strides, shape[1:]))):
        target = _spaced(output, starts, window.strides)
        builder.write(
            target, _convolve_phase(builder, gradient, filters, window, starts, target.dims)
        )
    return output


def _convolve_phase(
    builder: Builder,
    gradient: Value,
    filters: Value,
    window: Window | Geometry,
    starts: Ints,
    shape: Ints,
) -> Value:
    sizes, steps, before, offset = [], [], [], 0
    axes = zip(starts, window.sizes, window.strides, window.before, filters.strides, strict=False)
    for start, size, stride, padding, step in axes:
        shift, first_tap = divmod(start + padding, stride)
        count = len(range(first_tap, size, stride))
        if count == 0:
            return builder.scalar(0)
        sizes.append(count)
        steps.append(-stride * step)
        before.append(count - 1 - shift)
        offset += (first_tap + (count - 1) * stride) * step
    flipped = filters.view(
        (*sizes, *filters.dims[:-3:-1]), (*steps, *filters.strides[:-3:-1]), offset
    )
    ones = (1,) * len(sizes)
    geometry = Geometry(tuple(sizes), ones, ones, tuple(before), shape[1:-1])
    return convolve(builder, gradient, flipped, geometry)


@lowers("Conv2DBackpropFilter")
def _filter_gradient(call: Call) -> Value:
    """The product of the gradient with the image's windows, summed over every pixel."""
    builder, (image, _, gradient) = call.builder, call.inputs
    window = window_of(call, image.dims, call.shape[:2])
    image, gradient = channels_last(call, image), channels_last(call, gradient)
    batch, *extents, channels = image.dims
    call.floats(1)
    require(channels == call.shape[2], "it has groups")
    require(gradient.dims == (batch, *window.output, call.shape[3]), "it refuses its inputs")
    padded_extents = map(sum, zip(window.before, extents, window.after, strict=True))
    image = builder.pad(image, (0, *window.before, 0), (batch, *padded_extents, channels))
    whole, down, across, deep = image.strides
    moves = [down * window.strides[0], across * window.strides[1]]
    taps = [down * window.dilations[0], across * window.dilations[1]]
    windows = image.view((batch, *window.output, *call.shape[:3]), (whole, *moves, *taps, deep))
    depth, filters = math.prod(call.shape[:3]), call.shape[3]
    pixels = max(_PATCH_FLOATS // depth, _FEWEST_PIXELS)
    at_once = max(pixels // math.prod(window.output), -(-batch // MOST_PIECES))
    total = None
    for first in range(0, batch, at_once):
        left, right = [
            x.narrowed(0, first, min(at_once, batch - first)) for x in (gradient, windows)
        ]
        left = builder.reshape(left, (left.size // filters, filters)).transposed((1, 0))
        part = builder.matmul(left, builder.reshape(right, (right.size // depth, depth)))
        total = builder.map("add", total, part) if total else part
    assert total
    return builder.reshape(total.transposed((1, 0)), call.shape)


@lowers("MaxPoolGrad")
def _max_pool_gradient(call: Call) -> Value:
    """Where windows tile the image, each passes its gradient to the first of its largest inputs."""
    builder, (image, pooled, gradient) = call.builder, call.floats(3)
    require(call.attrs["data_format"] == "NHWC", "its channels come first")
    window = window_of(call, image.dims, call.attrs["ksize"][1:3])
    shape = (image.dims[0], *window.output, image.dims[3])
    is_tiled = call.attrs["ksize"] == call.attrs["strides"] and not any(
        window.before + window.after
    )
    require(
        is_tiled and pooled.shape == gradient.shape == shape, "its windows do not tile the image"
    )
    require(math.prod(window.sizes) <= MOST_PIECES, "its window is large")
    geometry = Geometry(window.sizes, window.strides, (1, 1), (0, 0), window.output)
    largest, zero = pool(builder, image, geometry, takes_largest=True), builder.scalar(0)
    output = builder.buffer(builder.real, image.dims, pinned=True)
    if output.size > gradient.size * math.prod(window.sizes):
        builder.write(output, zero)
    for tap in itertools.product(*map(range, window.sizes)):
        source, target = [_spaced(x, tap, window.strides, window.output) for x in (image, output)]
        is_smaller = builder.map("less", source, largest, dtype=DType.bool)
        builder.write(target, builder.map("select", is_smaller, zero, gradient))
        gradient = builder.map("select", is_smaller, gradient, zero)
    return output


def _spaced(x: Value, starts: Ints, strides: Ints, counts: Ints | None = None) -> Value:
    """Every so many pixels of a channels-last tensor."""
    spatial = x.strides[1:-1]
    counts = counts or tuple(map(len, map(range, starts, x.dims[1:-1], strides)))
    steps = [step * stride for step, stride in zip(spatial, strides, strict=True)]
    offset = sum(step * start for step, start in zip(spatial, starts, strict=True))
    return x.view((x.dims[0], *counts, x.dims[-1]), (x.strides[0], *steps, x.strides[-1]), offset)
