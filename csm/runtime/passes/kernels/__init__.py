"""The last pass: give each instruction the kernel, and the layout of weights, that suit it.

The kernels for attention, images and integers are imported only when a model needs them.
"""

from csm.dtypes import DType
from csm.runtime.ir import instructions as ir
from csm.runtime.passes.kernels import elements, products
from csm.runtime.passes.target import Target

_LARGE_TABLE = 1 << 20


def run(instructions: list[ir.Instruction], target: Target) -> list[ir.Instruction]:
    tables = [each.inputs[0] for each in instructions if isinstance(each, ir.Gather)]
    target = target._replace(tables={x.storage for x in tables if x.size >= _LARGE_TABLE})
    return [chosen for each in instructions for chosen in _choose(each, target)]


def _choose(each: ir.Instruction, target: Target) -> list[ir.Instruction]:
    match each:
        case ir.Chain():
            return [elements.chain(each, target)]
        case ir.Accumulation():
            return [*_accumulate(each, target)]
        case ir.Reduce():
            return [elements.reduce(each, target)]
        case ir.Gather() | ir.GatherReduce():
            return [elements.gather(each, target)]
        case ir.PutRows():
            return [elements.put_rows(each)]
        case ir.Attention():
            from csm.runtime.passes.kernels import attention

            return [attention.choose(each, target)]
        case ir.Bands():
            from csm.runtime.passes.kernels import windows

            layers = [launch for layer in each.layers for launch in _accumulate(layer, target)]
            return [windows.in_bands(each, layers, target)]
    return [each]


def _accumulate(each: ir.Accumulation, target: Target) -> list[ir.Launch]:
    if uses_integers(each):
        from csm.runtime.passes.kernels import integers

        return integers.choose(each, target)
    if not isinstance(each, ir.Windowed):
        return [products.matmul(each, target)]
    from csm.runtime.passes.kernels import windows

    return [windows.choose(each, target)]


def uses_integers(each: ir.Accumulation) -> bool:
    if each.precision == "float32":
        return each.outputs[0].dtype is DType.int32
    from csm.runtime.passes.kernels import integers

    return integers.suits(each)
