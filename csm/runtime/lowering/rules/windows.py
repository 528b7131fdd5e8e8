"""Convolution and pooling. The kernels work on channels-last images."""

import math

from csm.dtypes import DType
from csm.native.kernels.geometry import Geometry
from csm.ops.nn.channel_order import is_channels_first, split_axes
from csm.ops.nn.windows import Window, skipped_inputs, window
from csm.ops.numeric import finite_range
from csm.runtime.ir.builder import Builder, require
from csm.runtime.ir.instructions import Convolution, Depthwise, Pooling
from csm.runtime.ir.parameters import HALVES, Ints, Widened
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, left_to_kernel, lowers

_LONGEST_STEP = 1 << 20
_MOST_WORK_IN_A_LINE = 1 << 32
_FEWEST_INTEGER_CHANNELS = 16
# A float32 holds any sum of this many such products.
_TERMS_IN_A_FLOAT = (1 << 24) // 255**2


@lowers("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def _convolve(call: Call) -> Value:
    _, filters = call.floats(2)
    image, geometry = image_and_geometry(call, filters.dims[:-2])
    emit = depthwise if call.name == "DepthwiseConv2dNative" else convolve_in_groups
    return restore_format(call, emit(call.builder, image, filters, geometry))


def convolve_in_groups(builder: Builder, image: Value, filters: Value, geometry: Geometry) -> Value:
    """A group for each channel has a kernel of its own."""
    is_depthwise = filters.dims[-2] == 1 < image.dims[-1] and len(geometry.sizes) == 2
    return (depthwise if is_depthwise else convolve)(builder, image, filters, geometry)


def convolve_exactly(builder: Builder, image: Value, filters: Value, geometry: Geometry) -> Value:
    """Floats by integers, none beyond 255 in size, to int32. Shallow windows are best in floats."""
    require(filters.is_derivable, "it is on integers, and its filters are not weights")
    is_grouped, terms = filters.dims[-2] != image.dims[-1], math.prod(filters.dims[:-1])
    if (is_grouped or image.dims[-1] < _FEWEST_INTEGER_CHANNELS) and terms <= _TERMS_IN_A_FLOAT:
        widened = filters.as_parameter().derive(Widened(filters.dtype))
        floats = Value(DType.float32, filters.shape, widened)
        return builder.cast(convolve_in_groups(builder, image, floats, geometry), DType.int32)
    require(not is_grouped, "it is on integers, and has large groups")
    return convolve(builder, image, filters, geometry, DType.int32)


def convolve(
    builder: Builder, image: Value, filters: Value, geometry: Geometry, dtype: DType | None = None
) -> Value:
    count = filters.dims[-1]
    if not (filters.is_invariant and filters.reshaped((filters.size // count, count))):
        filters = builder.dense(filters)
    output = builder.buffer(dtype or image.dtype, (image.dims[0], *geometry.output, count))
    return builder.add(
        Convolution(builder.label, [builder.dense(image), filters], [output], geometry)
    )


def depthwise(builder: Builder, image: Value, filters: Value, geometry: Geometry) -> Value:
    channels = filters.dims[2] * filters.dims[3]
    repeated = image.view((*image.dims, channels // image.dims[3]), (*image.strides, 0))
    inputs = [
        builder.dense(x) for x in (builder.reshape(repeated, (*image.dims[:3], channels)), filters)
    ]
    output = builder.buffer(image.dtype, (image.dims[0], *geometry.output, channels))
    return builder.add(Depthwise(builder.label, inputs, [output], geometry))


@lowers("MaxPool", "AvgPool")
def _pool(call: Call) -> Value:
    call.floats(1)
    batch, sizes, channels = split_axes(call.attrs["ksize"], call.attrs["data_format"])
    require(batch == channels == 1, "it pools across images or channels")
    image, geometry = image_and_geometry(call, sizes)
    require(geometry.always_meets(image.dims[1:-1]), "a window is all padding")
    pooled = pool(call.builder, image, geometry, call.name == "MaxPool")
    if call.name == "MaxPool" and (stored := call.attrs["T"]) in HALVES:
        lowest = float(finite_range(stored.numpy)[0])  # where float32's would round to infinity
        pooled = call.builder.map("maximum", pooled, call.builder.scalar(lowest))
    return restore_format(call, pooled)


def pool(builder: Builder, image: Value, geometry: Geometry, takes_largest: bool) -> Value:
    output = builder.buffer(image.dtype, (image.dims[0], *geometry.output, image.dims[-1]))
    inputs, label = [builder.dense(image)], builder.label
    return builder.add(
        Pooling(label, inputs, [output], geometry, "largest" if takes_largest else "average")
    )


def image_and_geometry(call: Call, sizes: Ints) -> tuple[Value, Geometry]:
    image, found = channels_last(call, call.inputs[0]), window_of(call, call.inputs[0].dims, sizes)
    return image, geometry_of(image, found, call.attrs["padding"])


def geometry_of(image: Value, found: Window, scheme: str) -> Geometry:
    skipped = skipped_inputs(image.dims[1:-1], found, scheme)
    before = tuple(padding - count for padding, count in zip(found.before, skipped, strict=True))
    geometry = Geometry(found.sizes, found.strides, found.dilations, before, found.output)
    require_modest(image, geometry, *found.before, *found.after)
    return geometry


def require_modest(image: Value, window: Geometry, *paddings: int) -> None:
    """Offsets must not overflow, and a kernel cannot be stopped in the middle of a line."""
    steps = (*window.sizes, *window.strides, *window.dilations, *map(abs, paddings))
    require(max(steps) <= _LONGEST_STEP, "its window is very large")
    line = window.output[-1] * image.dims[-1] * math.prod(map(min, window.sizes, image.dims[1:]))
    require(line <= _MOST_WORK_IN_A_LINE, "a line of its output takes very long")


def window_of(call: Call, image_shape: Ints, sizes: Ints) -> Window:
    names = ("strides", "padding", "dilations", "explicit_paddings", "data_format")
    attrs = {name: call.attrs[name] for name in names if name in call.attrs}
    with left_to_kernel():
        return window(image_shape, sizes, **attrs)


def channels_last(call: Call, x: Value) -> Value:
    is_first = is_channels_first(call.attrs["data_format"])
    return x.transposed((0, *range(2, len(x.dims)), 1)) if is_first else x


def restore_format(call: Call, result: Value) -> Value:
    if not is_channels_first(call.attrs["data_format"]):
        return result
    rank = len(result.dims)
    return result.transposed((0, rank - 1, *range(1, rank - 1)))
