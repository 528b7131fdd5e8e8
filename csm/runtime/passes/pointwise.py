"""A convolution whose window is one pixel is a product of matrices."""

from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import Convolution, Instruction, MatMul
from csm.runtime.passes.target import Target


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    return [_as_product(x) if isinstance(x, Convolution) else x for x in instructions]


def _as_product(layer: Convolution) -> Instruction:
    (image, filters), window, reshape = layer.inputs, layer.window, Builder().reshape
    channels, count = filters.dims[-2:]
    keeps_pixels = {*window.sizes, *window.strides} == {1} and not any(window.before)
    if not keeps_pixels or image.dims[1:] != (*window.output, channels):
        return layer
    views = [
        reshape(image, (image.size // channels, channels)),
        reshape(filters, (channels, count)),
    ]
    return MatMul(layer.label, views, layer.outputs).like(layer)
