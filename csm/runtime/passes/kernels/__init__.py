"""The last pass: give each instruction the kernel, and the layout of weights, that suit it."""

from csm.runtime.ir import instructions as ir
from csm.runtime.passes.kernels import elements, products
from csm.runtime.passes.target import Target


def run(instructions: list[ir.Instruction], target: Target) -> list[ir.Instruction]:
    return [_choose(each, target) for each in instructions]


def _choose(each: ir.Instruction, target: Target) -> ir.Instruction:
    match each:
        case ir.Chain():
            return elements.chain(each, target)
        case ir.MatMul():
            return products.matmul(each, target)
        case ir.Reduce():
            return elements.reduce(each, target)
        case ir.Gather() | ir.GatherReduce():
            return elements.gather(each, target)
        case ir.PutRow():
            return elements.put_row(each)
        case ir.Windowed() | ir.Bands():
            from csm.runtime.passes.kernels import windows  # which only models of images need

            return windows.choose(each, target)
    return each
