"""Add a GraphDef's nodes to a graph."""

import re

from csm.c_api.binding.handles import Handle, TF_Buffer
from csm.c_api.functions.graphs import Port, TF_Graph
from csm.c_api.functions.shapes import LAST_VERSION_WITHOUT_SCALARS
from csm.errors import Error, invalid, not_found
from csm.graph.absent_ops import is_listed
from csm.graph.importing import import_graph, split_tensor_name
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.parsing import copy_of

# Families of TensorFlow's ops that csm leaves out. Training graphs are full of them, and only a
# run that reaches one should fail.
_LEFT_OUT = re.compile(
    "Queue|Dataset|Iterator|Reader|Quantiz|Requantiz|TPU|Xla|Collective|Nccl|PyFunc|Summary|Stage"
    "|Barrier|Accumulator|Cudnn|BoostedTrees|Sdca|CandidateSampler|Mutex|SymbolicGradient"
    "|Kmeans|KMC2|NearestNeighbors"
)


class TF_ImportGraphDefOptions(Handle):
    def __init__(self) -> None:
        self.prefix = self.device = ""
        self.replacements: dict[tuple[str, int], Port] = {}
        self.failure: Error | None = None

    def note_failure(self, error: Error) -> None:
        self.failure = self.failure or Error(error.code, error.message)


TF_NewImportGraphDefOptions = TF_ImportGraphDefOptions


def TF_ImportGraphDefOptionsSetPrefix(options: TF_ImportGraphDefOptions, prefix: str) -> None:
    options.prefix = prefix and prefix.removesuffix("/") + "/"


def TF_ImportGraphDefOptionsSetDefaultDevice(
    options: TF_ImportGraphDefOptions, device: str
) -> None:
    options.device = device


def TF_ImportGraphDefOptionsAddInputMapping(
    options: TF_ImportGraphDefOptions, name: str, index: int, replacement: Port
) -> None:
    options.replacements[name, index] = replacement


def TF_GraphImportGraphDef(
    graph: TF_Graph, buffer: TF_Buffer, options: TF_ImportGraphDefOptions | None
) -> None:
    options = options or TF_ImportGraphDefOptions()
    if options.failure:
        raise options.failure.within("the import options")
    graph_def = copy_of(messages.GraphDef, buffer.data, "the buffer")
    names = import_graph(graph_def)[1]  # which refuses repeated names and loose edges
    if absent := {name for name, _ in options.replacements} - names.keys():
        raise invalid(f"an input mapping names {min(absent)!r}, which is not in the GraphDef")
    functions = {function.signature.name: function for function in graph_def.library.function}
    _check_ops(graph_def, {*functions, *graph.functions})
    for node in graph_def.node:
        _rewrite(node, graph, options, graph_def.versions.producer)
    with graph.lock:
        for name in functions.keys() & graph.functions.keys():
            if functions.pop(name) != copy_of(messages.FunctionDef, graph.functions[name], name):
                raise invalid(f"the graph already has a different function named {name!r}")
        graph.extend(graph_def.node, list(functions.values()))


def _check_ops(graph_def: Message, functions: set[str]) -> None:
    for name in sorted({node.op for node in graph_def.node} - functions):
        if not (_LEFT_OUT.search(name) or find_op(name) or is_listed(name)):
            node = next(node.name for node in graph_def.node if node.op == name)
            raise not_found(f"node {node!r} has the op {name!r}, which csm does not know")


def _rewrite(
    node: Message, graph: TF_Graph, options: TF_ImportGraphDefOptions, producer: int
) -> None:
    def renamed(reference: str) -> str:
        if reference[:1] == "^":
            return f"^{options.prefix}{reference[1:]}"
        replacement = options.replacements.get(split_tensor_name(reference))
        return graph.tensor_name(replacement) if replacement else options.prefix + reference

    if options.prefix or options.replacements:
        node.name = options.prefix + node.name
        node.input[:] = list(map(renamed, node.input))
        if "_class" in node.attr:
            places, prefixed = node.attr["_class"].list.s, b"loc:@" + options.prefix.encode()
            places[:] = [place.replace(b"loc:@", prefixed, 1) for place in places]
    node.device = node.device or options.device
    is_old = node.op == "Placeholder" and producer <= LAST_VERSION_WITHOUT_SCALARS
    if is_old and not node.attr["shape"].shape.dim:
        node.attr["shape"].shape.unknown_rank = True
