"""Multiply a recurrent layer's inputs by their weights all at once, before its loop.

A step's few rows would spend their time waiting for the weights to arrive.
"""

from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import Gather, Instruction, MatMul
from csm.runtime.ir.uses import Uses, loops, written_by
from csm.runtime.passes.target import Target

_FEW_ROWS = 8
# The products may take this many elements, or as much as an LSTM's gates beside its inputs.
_MOST_ELEMENTS = 1 << 20
_MOST_WIDENING = 4


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    bodies, uses, builder = loops(instructions), Uses(instructions), Builder()
    outer = {each: top for top, body in bodies.items() for each in body[1:]}
    written = {top: written_by(body) for top, body in bodies.items()}
    replacements: dict[Instruction, list[Instruction]] = {top: [top] for top in bodies}
    for product, top in outer.items():
        item = uses.source_before_widening(product) if isinstance(product, MatMul) else None
        if not (isinstance(product, MatMul) and isinstance(item, Gather)):
            continue
        (stack, position), builder.label = item.inputs, product.label
        # Each run of an inner loop may want only a few items of a list from further out.
        is_fresh = top not in outer or stack.storage in written[outer[top]]
        if is_fresh and stack.storage not in written[top] and _is_worthwhile(item, product):
            builder.instructions = []
            rows = builder.reshape(stack, (stack.dims[0], *product.inputs[0].dims))
            products = builder.matmul(builder.widen(rows), product.inputs[1])
            ahead = [x.like(product) if isinstance(x, MatMul) else x for x in builder.instructions]
            replacements[top][:0] = ahead
            replacements[product] = [Gather(item.label, [products, position], product.outputs)]
            if uses.sole_reader(item) is product:
                replacements[item] = []
    return [new for each in instructions for new in replacements.get(each, [each])]


def _is_worthwhile(item: Gather, product: MatMul) -> bool:
    left, right = product.inputs
    if not (item.is_list_item and right.is_invariant and len(right.dims) == 2):
        return False
    depth, columns = right.dims
    is_modest = item.inputs[0].size // depth * columns <= _MOST_ELEMENTS
    return left.dims[0] <= _FEW_ROWS and (is_modest or columns <= _MOST_WIDENING * depth)
