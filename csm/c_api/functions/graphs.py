"""A graph that can only grow, and its operations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol
from weakref import WeakSet, ref

from csm.c_api.binding.handles import Handle, TF_Buffer
from csm.dtypes import Array, DType, Shape
from csm.errors import Code, Error, failed_precondition, invalid, unimplemented
from csm.graph.importing import split_tensor_name
from csm.ops.registry import Op, find_op
from csm.ops.signature import Argument
from csm.process.forking import cached_property, delaying_fork, new_lock
from csm.proto import messages
from csm.proto.attrs import Attrs, decode_attrs
from csm.proto.messages import Message
from csm.proto.views import View

# The GraphDef version of the TensorFlow release that TF_Version names.
_PRODUCER = 2474
REFERENCE = 100

Port = tuple["TF_Operation", int]


class TF_Output(NamedTuple):
    oper: TF_Operation
    index: int  # type: ignore[assignment]


class TF_Input(NamedTuple):
    oper: TF_Operation
    index: int  # type: ignore[assignment]


class Known(NamedTuple):
    """What is known of a tensor before the graph runs."""

    dtype: DType
    shape: Shape
    value: Array | None = None


class Follower(Protocol):
    def note_change(self, operation: TF_Operation) -> None: ...


class TF_Graph(Handle):
    def __init__(self) -> None:
        self.lock = new_lock()
        self.operations: list[TF_Operation] = []
        self.by_name: dict[str, TF_Operation] = {}
        self.functions: dict[str, Message] = {}
        self.op_list: Message | None = None
        self.followers: WeakSet[Follower] = WeakSet()
        self._readers: dict[str, list[TF_Input]] = defaultdict(list)
        self._indexed = 0

    @cached_property
    def graph_def(self) -> Message:
        return messages.GraphDef(versions={"producer": _PRODUCER})

    def adopt(self, meta_graph: Message) -> None:
        """Stand for a loaded model's own GraphDef."""
        with self.lock:
            self.check_empty()
            self.graph_def = meta_graph.graph_def
            self.op_list = meta_graph.meta_info_def.stripped_op_list
            self._catch_up(self.graph_def.library.function)

    def check_empty(self) -> None:
        if self.operations:
            raise invalid("a model can only be loaded into an empty graph")

    def extend(self, nodes: Sequence[Message], functions: Sequence[Message] = ()) -> None:
        with self.lock:
            for node in nodes:
                if node.name in self.by_name:
                    raise invalid(f"the graph already has a node named {node.name!r}")
            self.thaw()
            self.graph_def.node.extend(nodes)
            if functions:
                self.graph_def.library.function.extend(functions)
            self._catch_up(functions)

    def thaw(self) -> None:
        """A loaded model's GraphDef cannot be changed, so take a copy."""
        if isinstance(self.graph_def, View):
            self.graph_def = messages.GraphDef.FromString(self.graph_def.SerializeToString())
            for operation, node in zip(self.operations, self.graph_def.node, strict=True):
                operation.node = node

    def note_change(self, operation: TF_Operation) -> None:
        """Its inputs or attributes are not what they were."""
        vars(operation).pop("output_types", None)
        operation.outputs_known, self._indexed = None, 0
        self._readers.clear()
        for follower in self.followers:
            follower.note_change(operation)

    def own(self, operation: TF_Operation) -> str:
        """The operation's name, if it is one of this graph's."""
        if self.by_name.get(operation.name) is not operation:
            raise invalid(f"the operation {operation.name!r} belongs to another graph")
        return operation.name

    def tensor_name(self, output: Port) -> str:
        operation, index = checked(output)
        return f"{self.own(operation)}:{index}"

    def readers(self, reference: str) -> list[TF_Input]:
        """Of the tensor `node:port`, or of the control edge `^node`."""
        with self.lock:
            for operation in self.operations[self._indexed :]:
                for index, (source, port) in enumerate(operation.inputs):
                    self._readers[f"{source.name}:{port}"].append(TF_Input(operation, index))
                for control in operation.controls:
                    self._readers[f"^{control.name}"].append(TF_Input(operation, -1))
                self._indexed += 1
            return list(self._readers.get(reference, ()))

    def _catch_up(self, functions: Iterable[Message]) -> None:
        self.functions |= {function.signature.name: function for function in functions}
        added = [TF_Operation(self, node) for node in self.graph_def.node[len(self.operations) :]]
        self.by_name |= {operation.name: operation for operation in added}
        self.operations += added


class TF_Operation(Handle):
    """It refers to its graph weakly, so that deleting a graph frees it at once."""

    outputs_known: list[Known] | None = None

    def __init__(self, graph: TF_Graph, node: Message) -> None:
        self._graph = ref(graph)
        self.node = node
        self.name: str = node.name

    def __repr__(self) -> str:
        return f"<TF_Operation {self.node.op} {self.name!r}>"

    @property
    def graph(self) -> TF_Graph:
        if (graph := self._graph()) is None:
            raise failed_precondition(f"the graph of the operation {self.name!r} was deleted")
        return graph

    @property
    def op(self) -> Op:
        if (op := find_op(self.node.op)) is None:
            raise unimplemented(f"the op {self.node.op!r}, of node {self.name!r}, is not supported")
        return op

    @property
    def attrs(self) -> Attrs:
        return self.op.defaults | decode_attrs(self.node.attr)

    @property
    def inputs(self) -> list[TF_Output]:
        pairs = [split_tensor_name(name) for name in self.node.input if name[:1] != "^"]
        return [TF_Output(self.graph.by_name[name], index) for name, index in pairs]

    @property
    def controls(self) -> list[TF_Operation]:
        return [self.graph.by_name[name[1:]] for name in self.node.input if name[:1] == "^"]

    @cached_property
    def output_types(self) -> list[int]:
        if function := self.graph.functions.get(self.node.op):
            return [argument.type for argument in function.signature.output_arg]
        if find_op(self.node.op) is None:
            with delaying_fork():
                from csm.graph.absent_ops import output_dtypes

            return list(
                map(int, output_dtypes(self.node, self.graph.graph_def, self.graph.op_list))
            )
        return self.types_of(self.op.signature.outputs)

    def types_of(self, arguments: Sequence[Argument]) -> list[int]:
        attrs = self.attrs if any(x.type_attr or x.is_list for x in arguments) else {}
        return [dtype + REFERENCE * x.is_ref for x in arguments for dtype in x.dtypes(attrs)]

    def list_length(self, arguments: Sequence[Argument], name: str) -> int:
        if not (named := [argument for argument in arguments if argument.name == name]):
            raise invalid(f"{self.node.op} node {self.name!r} has no argument {name!r}")
        return len(self.types_of(named))


def checked(output: Port) -> Port:
    operation, index = output
    if not 0 <= index < (count := len(operation.output_types)):
        problem = f"node {operation.name!r} has {count} outputs, so none has the index {index}"
        raise Error(Code.OUT_OF_RANGE, problem)
    return output


def dtype_of(output: Port) -> DType:
    return DType.from_proto(TF_OperationOutputType(output))


TF_NewGraph = TF_Graph


def TF_GraphOperationByName(graph: TF_Graph, name: str) -> TF_Operation | None:
    return graph.by_name.get(name)


def TF_GraphNextOperation(graph: TF_Graph, position: int) -> TF_Operation | None:
    return graph.operations[position] if 0 <= position < len(graph.operations) else None


def TF_GraphToGraphDef(graph: TF_Graph, buffer: TF_Buffer) -> None:
    with graph.lock:
        buffer.fill(graph.graph_def.SerializeToString())


def TF_GraphVersions(graph: TF_Graph, buffer: TF_Buffer) -> None:
    buffer.fill(graph.graph_def.versions.SerializeToString())


def TF_OperationName(operation: TF_Operation) -> str:
    return operation.name


def TF_OperationOpType(operation: TF_Operation) -> str:
    return str(operation.node.op)


def TF_OperationDevice(operation: TF_Operation) -> str:
    return str(operation.node.device)


def TF_OperationToNodeDef(operation: TF_Operation, buffer: TF_Buffer) -> None:
    buffer.fill(operation.node.SerializeToString())


def TF_OperationNumInputs(operation: TF_Operation) -> int:
    return len(operation.inputs)


def TF_OperationNumOutputs(operation: TF_Operation) -> int:
    return len(operation.output_types)


def TF_OperationInputListLength(operation: TF_Operation, argument: str) -> int:
    return operation.list_length(operation.op.signature.inputs, argument)


def TF_OperationOutputListLength(operation: TF_Operation, argument: str) -> int:
    return operation.list_length(operation.op.signature.outputs, argument)


def TF_OperationInput(port: Port) -> TF_Output:
    operation, index = port
    if not 0 <= index < len(inputs := operation.inputs):
        raise Error(Code.OUT_OF_RANGE, f"node {operation.name!r} has no input {index}")
    return inputs[index]


def TF_OperationAllInputs(operation: TF_Operation) -> list[TF_Output]:
    return operation.inputs


def TF_OperationInputType(port: Port) -> int:
    source, (operation, index) = TF_OperationInput(port), port
    if find_op(operation.node.op) is None:
        return dtype_of(source)
    return operation.types_of(operation.op.signature.inputs)[index]


def TF_OperationOutputType(output: Port) -> int:
    operation, index = checked(output)
    return operation.output_types[index]


def TF_OperationOutputConsumers(output: Port) -> list[TF_Input]:
    return output[0].graph.readers(f"{output[0].name}:{output[1]}")


def TF_OperationOutputNumConsumers(output: Port) -> int:
    return len(TF_OperationOutputConsumers(output))


def TF_OperationGetControlInputs(operation: TF_Operation) -> list[TF_Operation]:
    return operation.controls


def TF_OperationNumControlInputs(operation: TF_Operation) -> int:
    return len(operation.controls)


def TF_OperationGetControlOutputs(operation: TF_Operation) -> list[TF_Operation]:
    return [reader.oper for reader in operation.graph.readers(f"^{operation.name}")]


def TF_OperationNumControlOutputs(operation: TF_Operation) -> int:
    return len(TF_OperationGetControlOutputs(operation))
