"""The kernel for attention, out of those for its layers."""

from csm.native.kernels.attention import Attention
from csm.runtime.ir import instructions as ir
from csm.runtime.ir.taping import made
from csm.runtime.passes.kernels import elements, products
from csm.runtime.passes.target import Target


def choose(source: ir.Attention, target: Target) -> ir.Launch:
    (first, chain, last), (output,) = source.layers, source.outputs
    scoring, mixing = products.matmul(first, target), products.matmul(last, target)
    weighing = elements.chain(chain, target)
    is_batch = output.dims[-2] == last.inputs[0].dims[-2]
    matrices = output.view(output.dims[:-2], output.strides[:-2]) if is_batch else None
    kernel = made(
        Attention,
        scoring=scoring.kernel,
        weighing=weighing.kernel,
        mixing=mixing.kernel,
        scored=[x.storage is scoring.outputs[0].storage for x in weighing.inputs],
        batch=matrices.walk if matrices else ((1,), (0,)),
        out_stride=output.strides[-2] if is_batch else output.dims[-1],
        threads=target.threads,
    )
    inner = {layer.outputs[0].storage for layer in source.layers}
    operands = [*scoring.inputs, *mixing.inputs, *weighing.inputs]
    inputs = [source.inputs[0] if x.storage in inner else x for x in operands]
    return ir.Launch(source.label, inputs, source.outputs, kernel, source)
