"""The kernels that map, reduce and move elements."""

import math

from csm.native.core.kernel import Kernel
from csm.native.kernels.chain import Chain
from csm.native.kernels.moving import GatherRows, PutRows, Transpose
from csm.native.kernels.reducing import GatheredReduction, Reduction
from csm.native.kernels.stages import Load
from csm.runtime.ir import instructions as ir
from csm.runtime.ir.taping import made
from csm.runtime.ir.values import Buffer, Value
from csm.runtime.passes.target import Target


def chain(source: ir.Chain, target: Target) -> ir.Launch:
    (output,), (shape, strides), threads = source.outputs, source.inputs[0].walk, target.threads
    is_copy = len(source.stages) == 1 and output.itemsize == 4 and output.is_dense
    if is_copy and strides[-1] not in (0, 1) and 1 in strides:
        axis = strides.index(1)
        return _launch(
            source, made(Transpose, shape=shape, strides=strides, axis=axis, threads=threads)
        )
    store = Load(0, *output.walk, output.itemsize, output.size == source.rows)
    kernel = made(
        Chain,
        stages=source.stages,
        output=store,
        rows=source.rows,
        length=source.length,
        threads=threads,
    )
    return ir.Launch(source.label, source.inputs, [output], kernel, source, _donors(source))


def _donors(source: ir.Chain) -> list[Buffer]:
    """The operands of which each element is needed only by the block that would replace it."""
    (output,) = source.outputs
    unfit = [x.storage for x in source.inputs if not (x.size == output.size and _fills(x, output))]
    buffers = [
        x.storage for x in source.inputs if x.storage not in unfit and _fills(output, output)
    ]
    return [buffer for buffer in buffers if isinstance(buffer, Buffer)]


def _fills(x: Value, output: Value) -> bool:
    """Whether its buffer is written just once, and holds just as much as the output."""
    buffer, nbytes = x.storage, output.size * output.itemsize
    is_fit = isinstance(buffer, Buffer) and not buffer.pinned and buffer.nbytes == nbytes
    return is_fit and x.is_dense and x.itemsize == output.itemsize


def reduce(source: ir.Reduce, target: Target) -> ir.Launch:
    outer, length, inner = source.inputs[0].dims
    kernel = made(
        Reduction,
        function=source.function,
        outer=outer,
        length=length,
        inner=inner,
        threads=target.threads,
        dtype=source.inputs[0].dtype.name,
    )
    return _launch(source, kernel)


def gather(source: ir.Gather | ir.GatherReduce, target: Target) -> ir.Launch:
    (table, indices), axis = source.inputs, getattr(source, "axis", 0)
    rows = made(
        GatherRows,
        count=indices.size,
        limit=table.dims[axis],
        row_bytes=math.prod(table.dims[axis + 1 :]) * table.itemsize,
        index_size=indices.itemsize,
        outer=math.prod(table.dims[:axis]),
        threads=target.threads,
    )
    if isinstance(source, ir.Gather):
        return _launch(source, rows)
    kernel = made(
        GatheredReduction,
        gather=rows,
        function=source.function,
        length=source.length,
        threads=target.threads,
    )
    return _launch(source, kernel)


def put_rows(source: ir.PutRows) -> ir.Launch:
    (rows, indices), limit = source.inputs, source.outputs[0].dims[0]
    kernel = made(
        PutRows,
        count=indices.size,
        limit=limit,
        row_bytes=rows.size // indices.size * rows.itemsize,
        index_size=indices.itemsize,
    )
    return _launch(source, kernel)


def _launch(source: ir.Instruction, kernel: Kernel) -> ir.Launch:
    return ir.Launch(source.label, source.inputs, source.outputs, kernel, source)
