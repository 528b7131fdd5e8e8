"""Work out a tensor that depends on nothing but constants and known shapes."""

import numpy as np

from csm.c_api.binding.handles import Tensor, copy_array
from csm.c_api.functions.graphs import Port, TF_Graph, TF_Operation, dtype_of
from csm.c_api.functions.shapes import TF_GraphGetTensorShape, upstream
from csm.dtypes import Array
from csm.graph.importing import Library
from csm.ops.context import Site
from csm.ops.registry import find_op
from csm.ops.traits import Cost
from csm.proto import messages
from csm.runtime.engine import Engine, Options
from csm.runtime.execution.context import Context


def TF_TryEvaluateConstant(graph: TF_Graph, output: Port) -> tuple[bool, Tensor | None]:
    graph.tensor_name(output)
    target, index = output
    needed = upstream(target, lambda each: not _measures_known_shapes(graph, each))
    if not all(map(_is_computed, needed)):
        return False, None
    engine = Engine(Library(messages.FunctionDefLibrary()), Options(threads=1))
    values: dict[TF_Operation, list[Array]] = {}
    for operation in needed:
        if _measures_known_shapes(graph, operation):
            inputs = [_stand_in(graph, source) for source in operation.inputs]
        else:
            inputs = [values[source][port] for source, port in operation.inputs]
        run = operation.op.bind(operation.op.complete(operation.attrs), Site(operation.name))
        with np.errstate(all="ignore"):
            values[operation] = run(Context(engine.environment), inputs)
    return True, copy_array(values[target][index], dtype_of(output))


def _is_computed(operation: TF_Operation) -> bool:
    op = find_op(operation.node.op)
    return op is not None and op.is_pure and op.name != "PlaceholderWithDefault"


def _measures_known_shapes(graph: TF_Graph, operation: TF_Operation) -> bool:
    if (op := find_op(operation.node.op)) is None or op.cost is not Cost.MEASURES:
        return False
    shapes = [TF_GraphGetTensorShape(graph, source) for source in operation.inputs]
    return all(dims is not None and (op.name == "Rank" or -1 not in dims) for dims in shapes)


def _stand_in(graph: TF_Graph, source: Port) -> Array:
    """It has the tensor's shape, and takes no memory."""
    dims = TF_GraphGetTensorShape(graph, source) or []
    return np.broadcast_to(np.zeros((), dtype_of(source).numpy), list(map(abs, dims)))
