"""Every rewrite of a plan, in order.

A pass is a module whose `run` takes instructions, which end in a `Return`, and a `Target`. It is
imported and run only if there is an instruction of the kinds that stand beside it.
"""

from importlib import import_module

from csm.runtime.ir import instructions as ir
from csm.runtime.passes.target import Target

PASSES: dict[str, type | tuple[type, ...]] = {
    "dilation": ir.BatchToSpace,  # with SpaceToBatch and a convolution -> a dilated convolution
    "padding": ir.Pad,  # with the window that reads it -> a padded window
    "pointwise": ir.Convolution,  # of one pixel -> MatMul
    "hoisting": ir.Jump,  # a product of a list's item on each pass -> one before the loop
    "masks": ir.Map,  # of small parts, that make a large mask -> maps beside each reader
    "dead_code": ir.Instruction,  # that nothing reads -> nothing
    "rearrangements": ir.Rearrangement,  # that is left -> copies
    "activations": ir.Map,  # that spell out GELU or SiLU -> one Map
    "epilogues": ir.Accumulation,  # with the maps that follow it -> one instruction
    "gathers": ir.Gather,  # with Reduce -> GatherReduce
    "softmax": ir.Reduce,  # with the maps around it, that spell one out -> one Map
    "chains": (ir.Map, ir.Reduce),  # -> Chain
    "attention": ir.MatMul,  # with a Chain and another -> Attention
    "bands": (ir.Depthwise, ir.Pooling),  # with the layers around it -> Bands
    "loop_exports": ir.Jump,  # a copy for Python code on each pass -> one before the loop
    "kernels": ir.Instruction,  # -> Launch, unless it is Python code or a jump
}


def run_passes(instructions: list[ir.Instruction], target: Target) -> list[ir.Instruction]:
    kinds = set(map(type, instructions))
    for name, wanted in PASSES.items():
        if any(issubclass(kind, wanted) for kind in kinds):
            instructions = import_module(f"{__name__}.{name}").run(instructions, target)
            kinds = set(map(type, instructions))
    return instructions
