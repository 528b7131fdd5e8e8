"""Convolution and pooling. The kernels work on channels-last images."""

import math
from functools import partial
from typing import Literal

from csm.native.kernels.convolution import Convolution
from csm.native.kernels.geometry import Geometry
from csm.native.kernels.sliding import Sliding
from csm.ops.nn.channel_order import is_channels_first, split_axes
from csm.ops.nn.windows import Window, skipped_inputs, window
from csm.runtime.builder import Builder, require
from csm.runtime.lowering.dilation import Method, note_spaced_convolution
from csm.runtime.lowering.movement import ZeroPadded
from csm.runtime.lowering.products import multiply, pack
from csm.runtime.lowering.rules import Call, lowers
from csm.runtime.lowering.winograd import convolve_in_tiles
from csm.runtime.parameters import Ints
from csm.runtime.values import Value

_LONGEST_STEP = 1 << 20
_MOST_WORK_IN_A_LINE = 1 << 32


@lowers("Conv2D", "Conv3D")
def _convolve(call: Call) -> Value:
    _, filters = call.floats(2)
    image, geometry = _without_padding(*image_and_geometry(call, filters.dims[:-2]))
    is_depthwise = filters.dims[-2] == 1 and image.dims[-1] > 1 and len(geometry.sizes) == 2
    return _apply(call, _depthwise if is_depthwise else convolve, image, geometry)


def _apply(call: Call, method: Method, image: Value, geometry: Geometry) -> Value:
    result = method(call.builder, image, call.inputs[1], geometry)
    note_spaced_convolution(result, method, image, call.inputs[1], geometry)
    return restore_format(call, result)


def convolve(builder: Builder, image: Value, filters: Value, geometry: Geometry) -> Value:
    batch, *extents, channels = image.dims
    *_, group_channels, count = filters.dims
    groups, depth = channels // group_channels, filters.size // count
    is_pointwise = {*geometry.sizes, *geometry.strides} == {1} and geometry.output == tuple(extents)
    if is_pointwise and groups == 1 and not any(geometry.before):
        return multiply(builder, image, builder.reshape(filters, (depth, count)))
    if groups == 1 and (result := convolve_in_tiles(builder, image, filters, geometry)):
        return result
    by_group = builder.reshape(filters, (depth, groups, count // groups)).transposed((1, 0, 2))
    packed = pack(builder, by_group)
    create = partial(
        Convolution,
        image_shape=image.dims,
        window=geometry,
        filters=count,
        groups=groups,
        packed=bool(packed),
        threads=builder.settings.threads,
    )
    inputs = [builder.dense(image), packed or builder.dense(filters)]
    return builder.finishing(
        create,
        inputs,
        (batch, *geometry.output, count),
        filters.size if packed and groups == 1 else None,
    )


@lowers("DepthwiseConv2dNative")
def _convolve_depthwise(call: Call) -> Value:
    _, filters = call.floats(2)
    image, geometry = _without_padding(*image_and_geometry(call, filters.dims[:2]))
    return _apply(call, _depthwise, image, geometry)


def _depthwise(builder: Builder, image: Value, filters: Value, geometry: Geometry) -> Value:
    channels = filters.dims[2] * filters.dims[3]
    repeated = image.view((*image.dims, channels // image.dims[3]), (*image.steps, 0))
    image = builder.reshape(repeated, (*image.dims[:3], channels))
    return slide(builder, "weighted", [image, filters], geometry)


@lowers("MaxPool", "AvgPool")
def _pool(call: Call) -> Value:
    call.floats(1)
    batch, sizes, channels = split_axes(call.attrs["ksize"], call.attrs["data_format"])
    require(batch == channels == 1)
    image, geometry = image_and_geometry(call, sizes)
    if call.name == "MaxPool" and call.attrs["padding"] == "VALID":
        source, inner = _without_padding(image, geometry)
        if source is not image and _always_meets(source, inner):
            return restore_format(call, slide(call.builder, "largest", [source], inner, True))
    require(_always_meets(image, geometry))
    kind: Literal["largest", "average"] = "largest" if call.name == "MaxPool" else "average"
    return restore_format(call, slide(call.builder, kind, [image], geometry))


def _always_meets(image: Value, geometry: Geometry) -> bool:
    return all(
        before < size and (output - 1) * stride - before < extent
        for extent, size, stride, _, before, output in zip(image.dims[1:], *geometry, strict=False)
    )


def slide(
    builder: Builder,
    kind: Literal["weighted", "average", "largest"],
    inputs: list[Value],
    geometry: Geometry,
    pads_with_zeros: bool = False,
) -> Value:
    batch, _, _, channels = shape = inputs[0].dims
    threads = builder.settings.threads
    create = partial(
        Sliding,
        kind=kind,
        image_shape=shape,
        window=geometry,
        threads=threads,
        pads_with_zeros=pads_with_zeros,
    )
    dense = [builder.dense(value) for value in inputs]
    return builder.finishing(create, dense, (batch, *geometry.output, channels), by_lines=0)


def image_and_geometry(call: Call, sizes: Ints) -> tuple[Value, Geometry]:
    image, found = channels_last(call, call.inputs[0]), window_of(call, call.inputs[0].dims, sizes)
    # Offsets must not overflow, and a kernel cannot be stopped in the middle of a line.
    require(max(map(max, found[:-1])) <= _LONGEST_STEP)
    line = found.output[-1] * image.dims[-1] * math.prod(map(min, found.sizes, image.dims[1:]))
    require(line <= _MOST_WORK_IN_A_LINE)
    skipped = skipped_inputs(image.dims[1:-1], found, call.attrs["padding"])
    before = tuple(padding - count for padding, count in zip(found.before, skipped, strict=True))
    return image, Geometry(found.sizes, found.strides, found.dilations, before, found.output)


def window_of(call: Call, image_shape: Ints, sizes: Ints) -> Window:
    names = ("strides", "padding", "dilations", "explicit_paddings", "data_format")
    return window(
        image_shape, sizes, **{name: call.attrs[name] for name in names if name in call.attrs}
    )


def channels_last(call: Call, x: Value) -> Value:
    is_first = is_channels_first(call.attrs["data_format"])
    return x.transposed((0, *range(2, len(x.dims)), 1)) if is_first else x


def _without_padding(image: Value, geometry: Geometry) -> tuple[Value, Geometry]:
    """Go back to before a Pad of the spatial axes, and pad the window instead."""
    padded = getattr(image.storage, "origin", None)
    if isinstance(padded, ZeroPadded) and padded.whole is image:
        source = padded.source
        if (source.dims[0], source.dims[-1]) == (image.dims[0], image.dims[-1]):
            before = map(sum, zip(geometry.before, padded.before[1:-1], strict=True))
            return source, geometry._replace(before=tuple(before))
    return image, geometry


def restore_format(call: Call, result: Value) -> Value:
    if not is_channels_first(call.attrs["data_format"]):
        return result
    rank = len(result.dims)
    return result.transposed((0, rank - 1, *range(1, rank - 1)))
