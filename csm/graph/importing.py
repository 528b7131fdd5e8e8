"""Build graphs from GraphDefs and FunctionDefs."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from csm.dtypes import DType
from csm.errors import Error, invalid, not_found, unimplemented
from csm.graph.core import Graph, Node
from csm.ops.registry import find_op
from csm.process import limits
from csm.process.forking import delaying_fork
from csm.proto.messages import Message

Tensor: TypeAlias = tuple[int, int]

ARGUMENT = "_Arg"
# It ends the name of a function as it is when a compiled one calls it.
_COMPILED = " (compiled)"


def argument_node(name: str, dtype: DType) -> Node:
    return Node(name, ARGUMENT, {"T": dtype})


def must_compile(function: Message) -> bool:
    return "_XlaMustCompile" in function.attr and bool(function.attr["_XlaMustCompile"].b)


def split_tensor_name(name: str) -> tuple[str, int]:
    """`node:2` or, for port 0, just `node`."""
    node, colon, port = name.rpartition(":")
    if colon and port.isascii() and port.isdigit() and len(port) < 7:
        return node, int(port)
    return name, 0


def import_graph(graph_def: Message) -> tuple[Graph, dict[str, int]]:
    """The top-level graph, and the number of each of its nodes."""
    graph = Graph()
    numbers: dict[str, int] = {}

    def tensor(reference: str) -> Tensor:
        name, port = split_tensor_name(reference)
        return numbers[name], port

    _add_nodes(graph, graph_def.node, numbers, tensor)
    return graph, numbers


class Library:
    """A GraphDef's functions. Each becomes a graph when it is first asked for."""

    def __init__(self, library: Message) -> None:
        self.definitions = {function.signature.name: function for function in library.function}
        self._graphs: dict[str, Graph] = {}
        # By the id of a node's proto: that proto, and the function that its module has become.
        self.modules: dict[int, tuple[Message, str]] = {}
        self._first_outputs: set[tuple[str, str]] = set()  # as ops spell them: "AddV2", "z:0"

    def add(self, name: str, graph: Graph) -> None:
        """A function that the GraphDef does not hold, such as a part of a StableHLO module."""
        self._graphs[name] = graph

    def graph(self, name: str) -> Graph:
        """The function's graph. It is shared, so copy it before changing it."""
        if name not in self._graphs:
            if name not in self.definitions:
                raise not_found(f"the function {name!r} is not in the graph's library")
            try:
                graph = self.import_function(self.definitions[name])
                if name.endswith(_COMPILED) or must_compile(self.definitions[name]):
                    self._mark_compiled(name, graph)
                self._graphs[name] = graph
            except Error as error:
                raise error.within(f"function {name!r}") from None
        return self._graphs[name]

    def _mark_compiled(self, name: str, graph: Graph) -> None:
        with delaying_fork():
            from csm.graph.compiled import draws, mark

        def twin(callee: str) -> str:
            if not draws(callee, self.definitions):
                return callee
            # Replaced whole, since other threads may be going through it.
            self.definitions = self.definitions | {callee + _COMPILED: self.definitions[callee]}
            return callee + _COMPILED

        if draws(name, self.definitions):
            mark(graph, self.definitions, twin)

    def import_function(self, function: Message) -> Graph:
        graph, signature = Graph(), function.signature
        for arg in (*signature.input_arg, *signature.output_arg):
            if template := arg.type_attr or arg.type_list_attr or arg.number_attr:
                raise unimplemented(
                    f"the function template attribute {template!r} is not supported"
                )
        graph.arguments = [
            graph.add(argument_node(arg.name, DType.from_proto(arg.type)))
            for arg in signature.input_arg
        ]
        numbers = {graph.nodes[number].name: number for number in graph.arguments}

        def tensor(reference: str) -> Tensor:
            name, _, output = reference.partition(":")
            node = graph.nodes[numbers[name]]
            if not output or (node.op, output) in self._first_outputs:
                return numbers[name], 0
            return numbers[name], self._port(node, output)

        _add_nodes(graph, function.node_def, numbers, tensor)
        returned = dict(function.ret)
        try:
            graph.results = [tensor(returned[arg.name]) for arg in signature.output_arg]
            graph.effects = sorted(numbers[name] for name in function.control_ret.values())
        except KeyError as missing:
            raise invalid(f"its result {missing} is not defined") from None
        return graph

    def _port(self, node: Node, output: str) -> int:
        """A function names a tensor by an output argument of its op, and a place in that."""
        name, _, place = output.partition(":")
        if not (place.isascii() and place.isdigit() and len(place) < 7):
            raise invalid(f"{node.name}:{output} does not name a tensor")
        port = int(place)
        if node.op in self.definitions:
            names = [arg.name for arg in self.definitions[node.op].signature.output_arg]
            if name in names:
                return names.index(name) + port
        elif op := find_op(node.op):
            if op.signature.outputs and (op.signature.outputs[0].name, 0) == (name, port):
                self._first_outputs.add((node.op, output))
            for arg in op.signature.outputs:
                if arg.name == name:
                    return port
                port += len(arg.dtypes(op.with_defaults(node.attrs))) if arg.is_list else 1
        else:
            return port  # whatever needs this node is refused, by the op's name
        raise invalid(f"{node.op} node {node.name!r} has no output {name!r}")


def _add_nodes(
    graph: Graph,
    node_defs: Iterable[Message],
    numbers: dict[str, int],
    tensor: Callable[[str], Tensor],
) -> None:
    first = len(graph)
    for node_def in node_defs:
        limits.poll()
        node = Node(node_def.name, node_def.op, None, node_def)
        number = graph.add(node)
        if numbers.setdefault(node.name, number) != number:
            raise invalid(f"two nodes are named {node.name!r}")
    for number, node in enumerate(graph.nodes[first:], first):
        if references := node.proto.input[:]:
            try:
                inputs = [tensor(name) for name in references if name[:1] != "^"]
                controls = [numbers[name[1:]] for name in references if name[:1] == "^"]
            except KeyError as missing:
                raise invalid(f"node {node.name!r} reads {missing}, which is not defined") from None
            graph.connect(number, inputs, controls)
