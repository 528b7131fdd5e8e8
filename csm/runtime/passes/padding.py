"""Have a window pad its own image, and not read a padded copy."""

from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import Instruction, Pad, Pooling, Windowed
from csm.runtime.ir.uses import Uses
from csm.runtime.passes.target import Target


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    uses, builder = Uses(instructions), Builder()
    for layer in instructions:
        pad = uses.source_before_widening(layer) if isinstance(layer, Windowed) else None
        if isinstance(layer, Windowed) and isinstance(pad, Pad):
            _fold(builder, pad, layer)
        builder.instructions.append(layer)
    return builder.instructions


def _fold(builder: Builder, pad: Pad, layer: Windowed) -> None:
    (source, filling), image, window = pad.inputs, layer.inputs[0], layer.window
    is_spatial = (source.dims[0], source.dims[-1]) == (image.dims[0], image.dims[-1])
    is_zeros = filling.value is not None and not filling.value.any()
    if not (is_spatial and is_zeros and image.shape == pad.outputs[0].shape):
        return
    before = tuple(map(sum, zip(window.before, pad.before[1:-1], strict=True)))
    if isinstance(layer, Pooling):
        # Its own padding counts for nothing, so it cannot have both kinds.
        if layer.function != "largest" or not window.stays_inside(image.dims[1:-1]):
            return
        if not window._replace(before=before).always_meets(source.dims[1:-1]):
            return
        layer.pads_with_zeros = True
    builder.label = pad.label
    layer.inputs[0] = builder.dense(builder.widen(source))
    layer.window = window._replace(before=before)
