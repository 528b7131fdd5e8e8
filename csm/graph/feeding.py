"""Cut a function out of a top-level graph, as a v1 Session does for feeds and fetches."""

from collections.abc import Sequence

from csm.dtypes import DType, Shape
from csm.errors import Code, Error, invalid, not_found
from csm.graph.core import Graph, Node
from csm.graph.importing import Library, Tensor, argument_node, import_graph, split_tensor_name
from csm.ops.attr_kinds import check_attr_kinds
from csm.ops.registry import find_op
from csm.process.forking import delaying_fork
from csm.proto.messages import Message

_PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
# A graph that was once a function has these at its edges. They become an op and its type attribute.
_FUNCTION_EDGES = {
    **dict.fromkeys(("_Arg", "_DeviceArg"), ("Placeholder", "dtype")),
    **dict.fromkeys(("_Retval", "_DeviceRetval"), ("Identity", "T")),
}
# Up to this version, a placeholder's empty shape meant an unknown one.
_LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21


class NamedGraph:
    """A GraphDef's top-level graph, whose tensors are addressed as `node:port`.

    `op_list` has the definitions that came with the graph, which tell of ops that csm lacks.
    """

    def __init__(
        self, graph_def: Message, library: Library, op_list: Message | None = None
    ) -> None:
        self.graph, self.numbers = import_graph(graph_def)
        self._library = library
        self._graph_def = graph_def
        self._op_list = op_list  # not its `op`: old protobufs crash on an empty one kept until exit
        self._producer = graph_def.versions.producer
        self._absent_dtypes: dict[int, list[DType]] = {}
        for number, node in enumerate(self.graph.nodes):
            if node.op in _FUNCTION_EDGES:
                op_name, type_attr = _FUNCTION_EDGES[node.op]
                attrs = {type_attr: node.attrs["T"]} if "T" in node.attrs else {}
                self.graph.replace(number, Node(node.name, op_name, attrs, node.proto))

    def node(self, name: str) -> int:
        if name not in self.numbers:
            raise not_found(f"the graph has no node {name!r}")
        return self.numbers[name]

    def tensor(self, name: str) -> Tensor:
        node_name, port = split_tensor_name(name)
        number = self.node(node_name)
        if port >= (count := len(self.output_dtypes(number))):
            raise Error(Code.OUT_OF_RANGE, f"{name!r} is past the {count} outputs of its node")
        return number, port

    def _fetched(self, name: str) -> Tensor:
        """An op that csm lacks is left for the compiler to refuse, and `csm check` to list."""
        node_name, port = split_tensor_name(name)
        try:
            return self.tensor(name)
        except Error as error:
            if error.code is not Code.UNIMPLEMENTED:
                raise
        return self.node(node_name), port

    def output_dtypes(self, number: int) -> list[DType]:
        node = self.graph.nodes[number]
        if function := self._library.definitions.get(node.op):
            return [DType.from_proto(arg.type) for arg in function.signature.output_arg]
        if (op := find_op(node.op)) is None:
            return self._dtypes_of_absent_op(number)
        try:
            check_attr_kinds(op, node.attrs)
            # An attribute that csm does not know matters only if the node has to run.
            return op.output_dtypes(op.defaults | node.attrs)
        except KeyError as name:
            raise invalid(f"{node.op} node {node.name!r}: attribute {name} is missing") from None
        except Error as error:
            raise error.within(f"{node.op} node {node.name!r}") from None

    def _dtypes_of_absent_op(self, number: int) -> list[DType]:
        with delaying_fork():
            from csm.graph.absent_ops import output_dtypes

        if number not in self._absent_dtypes:
            node = self.graph.nodes[number].proto
            self._absent_dtypes[number] = output_dtypes(node, self._graph_def, self._op_list)
        return self._absent_dtypes[number]

    def accepted(self, name: str) -> tuple[DType, Shape]:
        """What may be fed for a tensor."""
        number, port = self.tensor(name)
        node = self.graph.nodes[number]
        shape = node.attrs.get("shape") if node.op in _PLACEHOLDERS else None
        if shape == () and self._producer <= _LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS:
            shape = None
        return self.output_dtypes(number)[port], shape

    def cut(self, feeds: Sequence[str], fetches: Sequence[str], targets: Sequence[str]) -> Graph:
        """The function from `feeds` to `fetches` whose effects are the nodes `targets`."""
        graph = self.graph.copy()
        graph.results = [self._fetched(name) for name in fetches]
        graph.effects = [self.node(split_tensor_name(name)[0]) for name in targets]
        fed: dict[Tensor, Tensor] = {}
        placeholders = {}
        for name in feeds:
            tensor = self.tensor(name)
            if tensor in fed:
                raise invalid(f"{name!r} is fed twice")
            node = graph.nodes[tensor[0]]
            graph.arguments.append(graph.add(argument_node(name, self.accepted(name)[0])))
            fed[tensor] = graph.arguments[-1], 0
            if node.op in _PLACEHOLDERS:
                placeholders[tensor[0]] = graph.add(Node(node.name, "NoOp"))
        graph.redirect(fed, placeholders)
        return graph
