"""Run one op as a graph of one node, so that the planner and the native kernels do the work."""

from functools import cache

from csm import Error
from csm.dtypes import DType
from csm.graph.core import Graph, Node
from csm.graph.importing import Library, argument_node
from csm.proto import messages
from csm.runtime.engine import Engine, Options
from csm.runtime.lowering.rules import has_rule

# The dtype attributes of inputs that hold data. Other integers give axes, sizes or offsets.
DATA_TYPES = ("T", "SrcT", "Tparams", "Tindices", "Ta", "Tb")


def planned_answers(op, inputs, attrs):
    """The op's outputs or error, once with all its data fed and once with only the first."""
    dtypes = op.input_dtypes(attrs)
    holds_objects = {DType.resource, DType.variant} & {*dtypes, *op.output_dtypes(attrs)}
    if (
        not op.is_pure
        or holds_objects
        or not (has_rule(op.name) or op.shortcut(op.with_defaults(attrs)))
    ):
        return
    data = [
        position
        for position, arg in enumerate(a for a in op.signature.inputs for _ in a.dtypes(attrs))
        if arg.type_attr in DATA_TYPES or dtypes[position] not in (DType.int32, DType.int64)
    ]
    for fed in (data, data[:1]) if data[1:] else (data,):
        try:
            executable = toolchain().executable(
                toolchain().program(one_node(op, inputs, attrs, fed))
            )
            yield executable.run([inputs[position] for position in fed])
        except Error as error:
            yield error


def one_node(op, inputs, attrs, fed):
    graph = Graph()
    sources = [
        graph.add(
            argument_node(f"x{position}", dtype)
            if position in fed
            else Node(f"x{position}", "Const", {"value": inputs[position].copy(), "dtype": dtype})
        )
        for position, dtype in enumerate(op.input_dtypes(attrs))
    ]
    node = graph.add(Node("op", op.name, attrs), [(source, 0) for source in sources])
    graph.arguments = [sources[position] for position in fed]
    graph.results = [(node, port) for port in range(len(op.output_dtypes(attrs)))]
    return graph


@cache
def toolchain():
    return Engine(Library(messages.GraphDef().library), Options(threads=2)).toolchain
