"""Make a function of a part of a graph."""

import re
from hashlib import sha256

from csm.c_api.functions.definitions import attr_type
from csm.c_api.functions.graphs import (
    REFERENCE,
    Port,
    TF_Graph,
    TF_Operation,
    TF_OperationOutputType,
)
from csm.c_api.functions.library import TF_Function, TF_FunctionOptions
from csm.errors import Error, invalid
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.parsing import copy_of


class _Extraction:
    """Arguments, results and nodes share one space of names."""

    def __init__(self, graph: TF_Graph, name: str, reserved: list[str]) -> None:
        if len(set(reserved)) != len(reserved):
            raise invalid("two of its results have the same name")
        self.definition = messages.FunctionDef(signature={"name": name})
        self._graph, self._taken = graph, set(reserved)
        self._arguments: dict[Port, str] = {}
        self._nodes: dict[TF_Operation, str] = {}

    def add_argument(self, port: Port) -> None:
        if port in self._arguments:
            raise invalid(f"{self._graph.tensor_name(port)} is among its inputs twice")
        name = self._arguments[port] = self.name_after(port)
        self.definition.signature.input_arg.add(name=name, type=self._dtype(port))

    def add_result(self, port: Port, name: str) -> None:
        self.definition.signature.output_arg.add(name=name, type=self._dtype(port))
        self.definition.ret[name] = self._tensor(port)

    def add_effect(self, operation: TF_Operation, name: str) -> None:
        if name in self.definition.control_ret or operation not in self._nodes:
            raise invalid(f"its control output {name!r} is repeated, or is not in its body")
        self.definition.signature.control_output.append(name)
        self.definition.control_ret[name] = self._nodes[operation]

    def add_body(self, body: list[TF_Operation]) -> None:
        self._nodes = {each: self._unique(self._graph.own(each)) for each in dict.fromkeys(body)}
        for operation, name in self._nodes.items():
            node = copy_of(messages.NodeDef, operation.node, name)
            node.name = name
            node.input[:] = map(self._tensor, operation.inputs)
            node.input.extend(map(self._control, operation.controls))
            self.definition.node_def.append(node)
            self._declare(operation)

    def name_after(self, port: Port) -> str:
        letters = re.sub("[^a-z0-9]", "_", port[0].name.lower()).lstrip("_0123456789")
        return self._unique(letters or "unknown")

    def _unique(self, wanted: str) -> str:
        name, number = wanted, 0
        while name in self._taken:
            name, number = f"{wanted}_{number}", number + 1
        self._taken.add(name)
        return name

    def _dtype(self, port: Port) -> int:
        name, dtype = self._graph.tensor_name(port), TF_OperationOutputType(port)
        if dtype > REFERENCE:
            raise invalid(f"{name} is a reference, which a function cannot take or give")
        return dtype

    def _declare(self, operation: TF_Operation) -> None:
        """What the signature must say of a node: that it has state, or leaves attributes open."""
        signature, op = self.definition.signature, find_op(operation.node.op)
        called = self._graph.functions.get(operation.node.op)
        signature.is_stateful |= called.signature.is_stateful if called else not (op and op.is_pure)
        for name, value in operation.node.attr.items():
            if value.placeholder and all(x.name != value.placeholder for x in signature.attr):
                signature.attr.add(name=value.placeholder, type=attr_type(operation.op, name))

    def _tensor(self, port: Port) -> str:
        """A function names a tensor by an output argument of its op, and a place in that."""
        operation, index = port
        if port in self._arguments:
            return self._arguments[port]
        if operation not in self._nodes:
            raise invalid(f"{operation.name}:{index} is neither among its inputs nor in its body")
        if called := self._graph.functions.get(operation.node.op):
            places = [f"{arg.name}:0" for arg in called.signature.output_arg]
        else:
            lengths = {
                arg.name: len(operation.types_of([arg])) if arg.is_list else 1
                for arg in operation.op.signature.outputs
            }
            places = [f"{name}:{n}" for name, length in lengths.items() for n in range(length)]
        return f"{self._nodes[operation]}:{places[index]}"

    def _control(self, source: TF_Operation) -> str:
        if (name := self._nodes.get(source) or self._arguments.get((source, 0))) is None:
            raise invalid(f"a control edge comes from {source.name!r}, which is not in its body")
        return f"^{name}"


def TF_GraphToFunctionWithControlOutputs(
    graph: TF_Graph,
    name: str,
    append_hash: int,
    body: list[TF_Operation] | None,
    inputs: list[Port],
    outputs: list[Port],
    output_names: list[str] | None,
    effects: list[TF_Operation],
    effect_names: list[str] | None,
    options: TF_FunctionOptions | None,
    description: str | None,
) -> TF_Function:
    try:
        with graph.lock:
            extraction = _Extraction(graph, name, output_names or [])
            for port in inputs:
                extraction.add_argument(port)
            output_names = output_names or list(map(extraction.name_after, outputs))
            extraction.add_body(_all_but(graph, inputs) if body is None else body)
            for pair in zip(outputs, output_names, strict=True):
                extraction.add_result(*pair)
            for effect in zip(effects, effect_names or [x.name for x in effects], strict=True):
                extraction.add_effect(*effect)
    except Error as error:
        raise error.within(f"function {name!r}") from None
    definition = extraction.definition
    if append_hash:
        definition.signature.name += f"_{_hash(definition)}"
    definition.signature.description = description or ""
    return TF_Function(definition)


def TF_GraphToFunction(
    graph: TF_Graph,
    name: str,
    append_hash: int,
    body: list[TF_Operation] | None,
    inputs: list[Port],
    outputs: list[Port],
    output_names: list[str] | None,
    options: TF_FunctionOptions | None,
    description: str | None,
) -> TF_Function:
    return TF_GraphToFunctionWithControlOutputs(
        graph, name, append_hash, body, inputs, outputs, output_names, [], [], options, description
    )


def _all_but(graph: TF_Graph, inputs: list[Port]) -> list[TF_Operation]:
    sources = {operation for operation, _ in inputs}
    if several := [each.name for each in sources if len(each.output_types) > 1]:
        raise invalid(f"its input {min(several)!r} has several outputs, so its body must be listed")
    return [operation for operation in graph.operations if operation not in sources]


def _hash(definition: Message) -> str:
    return sha256(definition.SerializeToString(deterministic=True)).hexdigest()[:11]
