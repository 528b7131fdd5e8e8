"""XLA's general convolutions, and its reductions over windows."""

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from csm.dtypes import DType
from csm.native.kernels.geometry import Geometry
from csm.ops.xla.bodies import body_of, is_neutral
from csm.ops.xla.dimensions import ConvolutionDimensions, dimensions_of, inverse
from csm.ops.xla.geometry import Padding, Window
from csm.ops.xla.products import convolution_orders, convolution_windows
from csm.ops.xla.windows import reduction_windows
from csm.runtime.ir.builder import require
from csm.runtime.ir.parameters import Ints
from csm.runtime.ir.values import Value
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.rules.gradients import MOST_PIECES, convolve_transposed
from csm.runtime.lowering.rules.movement import join
from csm.runtime.lowering.rules.reductions import reduce_axes
from csm.runtime.lowering.rules.table import Call, lowers
from csm.runtime.lowering.rules.windows import (
    convolve_exactly,
    convolve_in_groups,
    depthwise,
    require_modest,
)
from csm.runtime.lowering.rules.xla_elementwise import function_of
from csm.runtime.lowering.rules.xla_indexing import pad

_IDLE = Window(1, 1, 1, Padding(0, 0))
# Along one axis, so that a chain can read them all.
_MOST_TAPS = 32


@lowers("XlaConv", "XlaConvV2")
def _convolve(call: Call) -> Value:
    builder, (image, filters) = call.builder, call.inputs[:2]
    if not (is_exact := call.operation.dtypes[0] is DType.int32):
        call.floats(2)
        require(call.operation.dtypes[0] is builder.real, "its result has another dtype")
    require(call.attrs.get("batch_group_count", 1) == 1, "it has groups of images")
    numbers = dimensions_of(ConvolutionDimensions, call.attrs["dimension_numbers"])
    windows = convolution_windows(filters, numbers, *call.inputs[2:6]) or []
    require(len(windows) <= 3, "it has more than three spatial axes")
    of_image, of_filters, of_output = convolution_orders(numbers)
    shape = [call.shape[axis] for axis in of_output]
    image, filters, ones = (
        image.transposed(of_image),
        filters.transposed(of_filters),
        _lacking(windows),
    )
    image = builder.reshape(image, (image.dims[0], *ones, *image.dims[1:]))
    filters = builder.reshape(filters, (*ones, *filters.dims))
    windows, output = [_IDLE] * len(ones) + windows, (*ones, *shape[1:-1])
    result = (_slide_bytes if is_exact else _slide)(builder, image, filters, windows, output)
    return builder.reshape(result, shape).transposed(inverse(of_output))


def _lacking(windows: Sequence[Window]) -> Ints:
    """The axes to add, for the kernels take at least two."""
    return (1,) * (2 - len(windows))


def _slide(
    builder: PlanBuilder, image: Value, filters: Value, windows: list[Window], output: Ints
) -> Value:
    geometry = _geometry(image, windows, output)
    gaps = tuple(window.padding.interior + 1 for window in windows)
    is_plain = {*geometry.strides, *geometry.dilations} == {1} and filters.dims[-2] == image.dims[
        -1
    ]
    if is_plain and 1 < math.prod(gaps) <= MOST_PIECES:
        # It is the gradient of a convolution that has the gaps for its strides.
        before = tuple(window.size - 1 - window.padding.low for window in windows)
        forward = Geometry(geometry.sizes, gaps, geometry.dilations, before, image.dims[1:-1])
        shape = (image.dims[0], *output, filters.dims[-1])
        return convolve_transposed(builder, image, _mirrored(filters), forward, shape)
    return convolve_in_groups(builder, _spread(builder, image, windows), filters, geometry)


def _slide_bytes(
    builder: PlanBuilder, image: Value, filters: Value, windows: list[Window], output: Ints
) -> Value:
    require(image.dtype is filters.dtype is DType.int8, "it is on integers other than int8")
    spread = _spread(builder, builder.cast(image, DType.float32), windows)
    return convolve_exactly(builder, spread, filters, _geometry(image, windows, output))


def _spread(builder: PlanBuilder, image: Value, windows: list[Window]) -> Value:
    """With zeros between its pixels."""
    gaps = 0, *[window.padding.interior for window in windows], 0
    return pad(builder, image, builder.scalar(0), [Padding(0, 0, gap) for gap in gaps])


def _mirrored(filters: Value) -> Value:
    """Reversed in space, with the inputs and the outputs exchanged."""
    *sizes, inputs, outputs = filters.dims
    *steps, input_step, output_step = filters.strides
    last = sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
    strides = (*[-step for step in steps], output_step, input_step)
    return filters.view((*sizes, outputs, inputs), strides, last)


def _geometry(image: Value, windows: Sequence[Window], output: Ints) -> Geometry:
    sizes, strides, dilations, paddings = zip(*windows, strict=True)
    geometry = Geometry(sizes, strides, dilations, tuple(x.low for x in paddings), output)
    require_modest(image, geometry, *itertools.chain(*paddings))
    return geometry


@lowers("XlaReduceWindow")
def _reduce_windows(call: Call) -> Value:
    builder, (x, initial, *geometry) = call.builder, call.inputs
    function = function_of(call, "computation")
    windows = reduction_windows(len(x.dims), *geometry) or []
    simple = body_of(call.attrs["computation"]).simple
    require(is_neutral(call.constant(1), simple), "its initial value counts")
    require(x.dtype in (builder.real, DType.int32, DType.int64), f"it is on {x.dtype}")
    is_float = x.dtype is builder.real
    whole = {n for n, y in enumerate(windows) if y == Window(x.dims[n], y.stride, 1, Padding(0, 0))}
    if is_float and whole:
        x = reduce_axes(builder, function, x, whole)
        windows = [_IDLE if n in whole else window for n, window in enumerate(windows)]
    require(max((y.size for y in windows), default=1) <= _MOST_TAPS, "its window is long")
    if is_float and function == "add" and _is_pooling(windows):
        ones = np.ones((windows[1].size, windows[2].size, 1, x.dims[-1]), x.dtype.numpy)
        layout = _geometry(x, windows[1:3], call.shape[1:3])
        return depthwise(builder, x, builder.constant(ones), layout)
    # The kernel for pooling passes over NaN, as TensorFlow does and XLA does not.
    x = pad(builder, x, initial, [Padding(0, 0, window.padding.interior) for window in windows])
    for axis, window in enumerate(windows):
        x = _reduce_along(builder, function, x, initial, axis, window, call.shape[axis])
    return x


def _is_pooling(windows: Sequence[Window]) -> bool:
    if len(windows) != 4 or not windows[0] == windows[3] == _IDLE:
        return False
    return windows[1].size * windows[2].size > 1 and not any(x.padding.interior for x in windows)


def _reduce_along(
    builder: PlanBuilder,
    function: str,
    x: Value,
    initial: Value,
    axis: int,
    window: Window,
    count: int,
) -> Value:
    """Each run of windows that have the same places on the padding is a chain of its own."""
    size, stride, dilation, (low, _, _) = window
    offsets = [place * dilation - low for place in range(size)]
    # The windows for which each place is inside.
    spans = [(-(offset // stride), -((offset - x.dims[axis]) // stride)) for offset in offsets]
    cuts = sorted({0, count, *[cut for span in spans for cut in span if 0 < cut < count]})
    parts = []
    for first, end in itertools.pairwise(cuts):
        shape, strides, step = [*x.dims], [*x.strides], x.strides[axis]
        shape[axis], strides[axis] = end - first, step * stride * (end - first > 1)
        taps = [
            x.view(shape, strides, (first * stride + offset) * step)
            for offset, span in zip(offsets, spans, strict=True)
            if span[0] <= first < span[1]
        ]
        total = reduce(partial(builder.map, function), taps or [initial])
        parts.append(total.broadcast(tuple(shape)))
    return join(builder, parts, axis)
