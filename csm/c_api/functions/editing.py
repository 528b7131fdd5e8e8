"""Change operations that are in a graph already."""

from collections.abc import Iterator
from contextlib import contextmanager

from csm.c_api.binding.handles import TF_Buffer
from csm.c_api.functions.graphs import (
    REFERENCE,
    Port,
    TF_Graph,
    TF_Operation,
    TF_OperationInput,
    TF_OperationOutputType,
)
from csm.c_api.functions.shapes import TF_GraphGetTensorShape, from_dims
from csm.dtypes import format_shape, shapes_agree
from csm.errors import invalid
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.parsing import copy_of


def TF_UpdateEdge(graph: TF_Graph, source: Port, port: Port) -> None:
    name, before = graph.tensor_name(source), TF_OperationInput(port)
    new, old = [TF_OperationOutputType(each) % REFERENCE for each in (source, before)]
    if new != old:
        raise invalid(f"{name} has another dtype than input {port[1]} of {port[0].name!r}")
    shapes = [from_dims(TF_GraphGetTensorShape(graph, each)) for each in (source, before)]
    if not shapes_agree(*shapes):
        raise invalid("{} has the shape {}, not {}".format(name, *map(format_shape, shapes)))
    with _changing(graph, port[0]) as node:
        node.input[port[1]] = name.removesuffix(":0")


def TF_AddOperationControlInput(
    graph: TF_Graph, operation: TF_Operation, source: TF_Operation
) -> None:
    if (edge := f"^{graph.own(source)}") not in operation.node.input:
        with _changing(graph, operation) as node:
            node.input.append(edge)


def TF_RemoveAllControlInputs(graph: TF_Graph, operation: TF_Operation) -> None:
    with _changing(graph, operation) as node:
        node.input[:] = [name for name in node.input if name[:1] != "^"]


def TF_SetAttr(graph: TF_Graph, operation: TF_Operation, name: str, buffer: TF_Buffer) -> None:
    value = copy_of(messages.AttrValue, buffer.data, "the buffer")
    with _changing(graph, operation) as node:
        node.attr[name].CopyFrom(value)


def TF_ClearAttr(graph: TF_Graph, operation: TF_Operation, name: str) -> None:
    if name in operation.node.attr:
        with _changing(graph, operation) as node:
            del node.attr[name]


def TF_SetRequestedDevice(graph: TF_Graph, operation: TF_Operation, device: str) -> None:
    with _changing(graph, operation, matters=False) as node:
        node.device = device


def TF_SetFullType(graph: TF_Graph, operation: TF_Operation, buffer: TF_Buffer) -> None:
    full_type = copy_of(messages.FullTypeDef, buffer.data, "the buffer")
    with _changing(graph, operation, matters=False) as node:
        node.experimental_type.CopyFrom(full_type)


@contextmanager
def _changing(graph: TF_Graph, operation: TF_Operation, matters: bool = True) -> Iterator[Message]:
    with graph.lock:
        graph.own(operation)
        graph.thaw()
        yield operation.node
        if matters:
            graph.note_change(operation)
