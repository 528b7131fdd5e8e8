"""Work out a large mask from its small parts wherever it is read, so that it is never whole."""

from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import Instruction, Map
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Storage, Value
from csm.runtime.passes.target import Target

_LARGE = 1 << 20
# Its parts are each this many times smaller than it, and it takes at most so many maps.
_LEAST_SAVING, _MOST_MAPS = 256, 12


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    """The maps that made a mask stay, for `dead_code` to drop."""
    builder, masks = Builder(), dict[Storage, tuple[Map, int]]()
    for each in instructions:
        if isinstance(each, Map) and not each.is_barrier:
            if cost := _cost_as_mask(each, masks):
                masks[each.outputs[0].storage] = each, cost
            elif any(x.storage in masks for x in each.inputs) and each.outputs[0].size >= _LARGE:
                each = replace(each, inputs=[_remade(x, masks, builder) for x in each.inputs])
        builder.instructions.append(each)
    return builder.instructions


def _cost_as_mask(each: Map, masks: dict[Storage, tuple[Map, int]]) -> int:
    """In maps, or 0 if it is no mask."""
    (output,), cost = each.outputs, 1
    if output.size < _LARGE or output.is_pinned:
        return 0
    for x in each.inputs:
        if x.storage in masks:
            cost += masks[x.storage][1]
        elif not x.is_view or x.is_pinned or x.distinct_size * _LEAST_SAVING > output.size:
            return 0
    return cost if cost <= _MOST_MAPS else 0


def _remade(view: Value, masks: dict[Storage, tuple[Map, int]], builder: Builder) -> Value:
    """The same elements from new maps in the view's own shape, if it keeps the mask's axes."""
    if view.storage not in masks or view.offset:
        return view
    maker = masks[view.storage][0]
    (mask,) = maker.outputs
    unpicked = [axis for axis, n in enumerate(mask.dims) if n > 1]
    picked: list[int | None] = []
    for n, step in zip(view.dims, view.strides, strict=True):
        axis = next((axis for axis in unpicked if n > 1 and mask.strides[axis] == step), None)
        if step and n > (1 if axis is None else mask.dims[axis]):
            return view
        picked.append(axis)
        unpicked = [other for other in unpicked if other != axis]
    parts = [
        x.view(view.dims, [0 if axis is None else x.strides[axis] for axis in picked])
        for x in maker.inputs
    ]
    inputs = [_remade(x, masks, builder) for x in parts]
    output = builder.buffer(view.dtype, view.dims)
    return builder.add(replace(maker, inputs=inputs, outputs=[output]))
