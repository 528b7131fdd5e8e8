"""Add a GraphDef's nodes to a graph."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, count

from csm.c_api.binding.handles import Handle, TF_Buffer
from csm.c_api.functions.graphs import Port, TF_Graph, TF_Operation, TF_Output, dtype_of
from csm.c_api.functions.library import absent_from
from csm.c_api.functions.shapes import LAST_VERSION_WITHOUT_SCALARS
from csm.dtypes import DType
from csm.errors import Error, invalid, not_found
from csm.graph.absent_ops import is_listed
from csm.graph.importing import split_tensor_name
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.attrs import attr_bytes
from csm.proto.messages import Message
from csm.proto.parsing import copy_of

# The index that stands for a control edge.
_CONTROL = -1
# Families of TensorFlow's ops that csm leaves out. Training graphs are full of them, and only a
# run that reaches one should fail.
_LEFT_OUT = re.compile(
    "Queue|Dataset|Iterator|Reader|Quantiz|Requantiz|TPU|Xla|Collective|Nccl|PyFunc|Summary|Stage"
    "|Barrier|Accumulator|Cudnn|BoostedTrees|Sdca|CandidateSampler|Mutex|SymbolicGradient"
    "|Kmeans|KMC2|NearestNeighbors"
)


class TF_ImportGraphDefOptions(Handle):
    """With `reads_graph`, a node may name one that the graph has already."""

    def __init__(self) -> None:
        self.prefix = self.device = ""
        self.uniquifies_names = self.uniquifies_prefix = self.reads_graph = False
        self.replacements: dict[tuple[str, int], Port] = {}
        self.controls: list[TF_Operation] = []
        self.outputs: list[tuple[str, int]] = []
        self.operations: list[str] = []
        self.failure: Error | None = None

    def note_failure(self, error: Error) -> None:
        self.failure = self.failure or Error(error.code, error.message)


class TF_ImportGraphDefResults(Handle):
    def __init__(
        self, outputs: list[TF_Output], operations: list[TF_Operation], unmet: list[tuple[str, int]]
    ) -> None:
        self.outputs, self.operations, self.unmet = outputs, operations, unmet


Options = TF_ImportGraphDefOptions
TF_NewImportGraphDefOptions = Options


def TF_ImportGraphDefOptionsSetPrefix(options: Options, prefix: str) -> None:
    options.prefix = prefix.removesuffix("/")


def TF_ImportGraphDefOptionsSetDefaultDevice(options: Options, device: str) -> None:
    options.device = device


def TF_ImportGraphDefOptionsSetUniquifyNames(options: Options, enable: int) -> None:
    options.uniquifies_names = bool(enable)


def TF_ImportGraphDefOptionsSetUniquifyPrefix(options: Options, enable: int) -> None:
    options.uniquifies_prefix = bool(enable)


def TF_ImportGraphDefOptionsAddInputMapping(
    options: Options, name: str, index: int, replacement: Port
) -> None:
    options.replacements[name, index] = replacement


def TF_ImportGraphDefOptionsRemapControlDependency(
    options: Options, name: str, replacement: TF_Operation
) -> None:
    options.replacements[name, _CONTROL] = replacement, _CONTROL


def TF_ImportGraphDefOptionsAddControlDependency(options: Options, operation: TF_Operation) -> None:
    options.controls.append(operation)


def TF_ImportGraphDefOptionsAddReturnOutput(options: Options, name: str, index: int) -> None:
    options.outputs.append((name, index))


def TF_ImportGraphDefOptionsAddReturnOperation(options: Options, name: str) -> None:
    options.operations.append(name)


def TF_ImportGraphDefOptionsNumReturnOutputs(options: Options) -> int:
    return len(options.outputs)


def TF_ImportGraphDefOptionsNumReturnOperations(options: Options) -> int:
    return len(options.operations)


def TF_ImportGraphDefResultsReturnOutputs(results: TF_ImportGraphDefResults) -> list[TF_Output]:
    return list(results.outputs)


def TF_ImportGraphDefResultsReturnOperations(
    results: TF_ImportGraphDefResults,
) -> list[TF_Operation]:
    return list(results.operations)


def TF_ImportGraphDefResultsMissingUnusedInputMappings(
    results: TF_ImportGraphDefResults,
) -> tuple[list[str], list[int]]:
    return [name for name, _ in results.unmet], [index for _, index in results.unmet]


def TF_GraphImportGraphDefWithResults(
    graph: TF_Graph, buffer: TF_Buffer, options: Options | None
) -> TF_ImportGraphDefResults:
    options = options or TF_ImportGraphDefOptions()
    if options.failure:
        raise options.failure.within("the import options")
    graph_def = copy_of(messages.GraphDef, buffer.data, "the buffer")
    with graph.lock:
        return _Import(graph, graph_def, options).run()


def TF_GraphImportGraphDef(graph: TF_Graph, buffer: TF_Buffer, options: Options | None) -> None:
    TF_GraphImportGraphDefWithResults(graph, buffer, options)


def TF_GraphImportGraphDefWithReturnOutputs(
    graph: TF_Graph, buffer: TF_Buffer, options: Options | None, room: int | None = None
) -> list[TF_Output]:
    if room not in (None, asked := len(options.outputs) if options else 0):
        raise invalid(f"{asked} outputs were asked for, but there is room for {room}")
    return TF_GraphImportGraphDefWithResults(graph, buffer, options).outputs


class _Import:
    """The graph is not changed until all is known to be well."""

    def __init__(self, graph: TF_Graph, graph_def: Message, options: Options) -> None:
        self._graph, self._graph_def, self._options = graph, graph_def, options
        self._nodes = {node.name: node for node in graph_def.node}
        if len(self._nodes) < len(graph_def.node):
            ((name, _),) = Counter(node.name for node in graph_def.node).most_common(1)
            raise invalid(f"two nodes are named {name!r}")
        self._functions = {x.signature.name: x for x in graph_def.library.function}
        self._prefix = options.prefix
        self._names = self._new_names()
        self._mappings_used: set[tuple[str, int]] = set()

    def run(self) -> TF_ImportGraphDefResults:
        graph, graph_def, options = self._graph, self._graph_def, self._options
        _check_ops(graph_def, {*self._functions, *graph.functions})
        functions = absent_from(graph.functions, graph_def.library.function)
        wanted = [x for x in options.outputs if x not in options.replacements]
        for name, index in [*wanted, *[(name, _CONTROL) for name in options.operations]]:
            if not self._has(name, index):
                asked = name if index == _CONTROL else f"{name}:{index}"
                raise invalid(f"{asked!r} was asked for, but is not in the GraphDef")
        unmet = {source for source in options.replacements if not self._has(*source)}
        for node in graph_def.node:
            self._rewrite(node)
        for name, node in self._nodes.items():
            node.name = self._names[name]
        graph.extend(graph_def.node, functions)
        gradients = graph.graph_def.library.gradient
        known = {each.function_name for each in gradients}
        gradients.extend(x for x in graph_def.library.gradient if x.function_name not in known)
        outputs = [
            options.replacements.get((name, index)) or (graph.by_name[self._names[name]], index)
            for name, index in options.outputs
        ]
        return TF_ImportGraphDefResults(
            [TF_Output(*output) for output in outputs],
            [graph.by_name[self._names[name]] for name in options.operations],
            sorted(unmet - self._mappings_used),
        )

    def _new_names(self) -> dict[str, str]:
        options = self._options
        uniquifies = options.uniquifies_names or options.uniquifies_prefix
        taken, own = map(_scopes, (self._graph.by_name, self._nodes) if uniquifies else ((), ()))

        def unique(wanted: str) -> str:
            if wanted not in taken:
                return wanted
            others = (f"{wanted}_{number}" for number in count(1))
            return next(name for name in others if name not in taken and name not in own)

        if self._prefix and options.uniquifies_prefix:
            self._prefix = unique(self._prefix)
        self._prefix += "/" if self._prefix else ""
        rename = unique if options.uniquifies_names else str
        return {name: rename(self._prefix + name) for name in self._nodes}

    def _output_types(self, name: str) -> list[int] | None:
        """None for an op that csm lacks."""
        node = self._nodes[name]
        if function := self._functions.get(node.op):
            return [argument.type for argument in function.signature.output_arg]
        is_known = find_op(node.op) or node.op in self._graph.functions
        return TF_Operation(self._graph, node).output_types if is_known else None

    def _has(self, name: str, index: int) -> bool:
        if name not in self._nodes or index < 0:
            return name in self._nodes and index == _CONTROL
        return (types := self._output_types(name)) is None or index < len(types)

    def _rewrite(self, node: Message) -> None:
        options = self._options
        sources = list(map(_source, node.input))
        inputs = [self._input(node, *pair) for pair in zip(node.input, sources, strict=True)]
        # A node that reads another imported one inherits the added control edges from it.
        if options.controls and not any(map(self._is_imported_earlier, sources)):
            inputs += [f"^{self._graph.own(each)}" for each in options.controls]
        controls = dict.fromkeys(name for name in inputs if name[:1] == "^")
        node.input[:] = [*[name for name in inputs if name not in controls], *controls]
        if "_class" in node.attr:
            places = node.attr["_class"].list.s
            places[:] = map(self._place, list(places))
        if node.op in ("Enter", "RefEnter") and "frame_name" in node.attr:
            node.attr["frame_name"].s = self._prefix.encode() + node.attr["frame_name"].s
        node.device = node.device or options.device
        is_old = self._graph_def.versions.producer <= LAST_VERSION_WITHOUT_SCALARS
        if is_old and node.op == "Placeholder" and not node.attr["shape"].shape.dim:
            node.attr["shape"].shape.unknown_rank = True

    def _is_imported_earlier(self, source: tuple[str, int]) -> bool:
        node = None if source in self._options.replacements else self._nodes.get(source[0])
        return node is not None and not node.op.endswith("NextIteration")

    def _input(self, node: Message, reference: str, source: tuple[str, int]) -> str:
        name = source[0]
        if replacement := self._options.replacements.get(source):
            self._mappings_used.add(source)
            return self._replacement(source, replacement)
        if name in self._names:
            return reference.replace(name, self._names[name], 1)
        if self._options.reads_graph and name in self._graph.by_name:
            return reference
        raise invalid(f"node {node.name!r} reads {name!r}, which is not defined")

    def _replacement(self, source: tuple[str, int], replacement: Port) -> str:
        name, index = source
        if (index == _CONTROL) != (replacement[1] == _CONTROL):
            raise invalid(f"the input mapping of {name!r} mixes a tensor with a control edge")
        if index == _CONTROL:
            return f"^{self._graph.own(replacement[0])}"
        tensor = self._graph.tensor_name(replacement)
        types = self._output_types(name) if self._has(name, index) else None
        if types and DType.from_proto(types[index]) != dtype_of(replacement):
            raise invalid(f"{name}:{index} is mapped to {tensor}, which has another dtype")
        return tensor.removesuffix(":0")

    def _place(self, place: bytes) -> bytes:
        if not place.startswith(b"loc:@"):
            return place
        name = place.removeprefix(b"loc:@").decode(errors="surrogateescape")
        return attr_bytes(f"loc:@{self._names.get(name, self._prefix + name)}")


def _source(reference: str) -> tuple[str, int]:
    return (reference[1:], _CONTROL) if reference[:1] == "^" else split_tensor_name(reference)


def _scopes(names: Iterable[str]) -> set[str]:
    """`a/b` takes up `a` as well as itself."""
    return {scope for name in names for scope in accumulate(name.split("/"), "{}/{}".format)}


def _check_ops(graph_def: Message, functions: set[str]) -> None:
    for name in sorted({node.op for node in graph_def.node} - functions):
        if not (_LEFT_OUT.search(name) or find_op(name) or is_listed(name)):
            node = next(node.name for node in graph_def.node if node.op == name)
            raise not_found(f"node {node!r} has the op {name!r}, which csm does not know")
