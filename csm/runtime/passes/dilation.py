"""Find the dilated convolution that Keras spells as a plain one between two rearrangements."""

from csm.native.kernels.geometry import Geometry
from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import (
    BatchToSpace,
    Convolution,
    Depthwise,
    Instruction,
    SpaceToBatch,
    Windowed,
)
from csm.runtime.ir.record import replace
from csm.runtime.ir.uses import Uses
from csm.runtime.ir.values import Value
from csm.runtime.passes.target import Target


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    uses, builder = Uses(instructions), Builder()
    for last in instructions:
        if (
            isinstance(last, BatchToSpace)
            and isinstance(layer := uses.source(last), Convolution | Depthwise)
            and isinstance(first := uses.source(layer), SpaceToBatch)
            and _is_dilated(first, layer, last)
        ):
            last = _dilated(builder, first, layer, last)
        builder.instructions.append(last)
    return builder.instructions


def _is_dilated(first: SpaceToBatch, layer: Windowed, last: BatchToSpace) -> bool:
    window, image, count = layer.window, layer.inputs[0], len(first.block)
    valid = tuple(size - taps + 1 for size, taps in zip(image.dims[1:], window.sizes, strict=False))
    return (
        first.block == last.block
        and {*window.strides, *window.dilations} == {1}
        and (set(window.before), window.output) == ({0}, valid)
        and _has_same_axes(first.outputs[0], image, count)
        and _has_same_axes(last.inputs[0], layer.outputs[0], count)
    )


def _has_same_axes(outer: Value, inner: Value, count: int) -> bool:
    """A one-dimensional convolution is done as two, the first of size 1."""
    ones = (1,) * (len(inner.dims) - len(outer.dims))
    return len(outer.dims) == count + 2 and inner.dims == (outer.dims[0], *ones, *outer.dims[1:])


def _dilated(
    builder: Builder, first: SpaceToBatch, layer: Windowed, last: BatchToSpace
) -> Instruction:
    builder.label, ones = first.label, (1,) * (len(layer.window.sizes) - len(first.block))
    image, output = [
        builder.reshape(builder.dense(x), (x.dims[0], *ones, *x.dims[1:]))
        for x in (first.inputs[0], last.outputs[0])
    ]
    before = [padding - crop for padding, crop in zip(first.before, last.before, strict=True)]
    sizes, strides = layer.window[:2]
    window = Geometry(
        sizes, strides, (*ones, *first.block), (*[0] * len(ones), *before), output.dims[1:-1]
    )
    return replace(layer, inputs=[image, layer.inputs[1]], outputs=[output], window=window).like(
        layer
    )
