"""The dtypes that a node gives when csm lacks its op. Such a node cannot run, but can be fed."""

import re
from collections.abc import Mapping
from contextlib import suppress

from csm.dtypes import DType
from csm.errors import Error, invalid, unimplemented
from csm.graph.importing import split_tensor_name
from csm.ops.registry import find_op
from csm.ops.signature import MAX_LIST_LENGTH, Argument
from csm.proto.attrs import Attrs, decode_attr
from csm.proto.messages import Message

# TensorFlow's ops that bring data into a graph, with their outputs as `signature` spells types.
_OUTPUTS = {
    "MultiDeviceIteratorGetNextFromShard": "*output_types",
    "MultiDeviceIterator|(MultiDevice)?IteratorFromStringHandle(V2)?": "resource",
    "Queue(Close|Enqueue|EnqueueMany)(V2)?|Stage": "",
    "IteratorToStringHandle": "string",
    r"\w+Dataset(V\d)?": "variant",
    "QueueDequeue(Many|UpTo)?(V2)?": "*component_types",
    "(FIFO|PaddingFIFO|Priority|RandomShuffle)QueueV2": "resource",
    "QueueSize(V2)?": "int32",
    "ReaderRead(UpTo)?(V2)?": "string string",
    "RecordInput": "string",
    "Unstage|StagePeek|(Ordered)?Map(Unstage|Peek)|InfeedDequeueTuple": "*dtypes",
    "(Ordered)?MapUnstageNoKey": "int64 *dtypes",
    "InfeedDequeue|GetSessionTensor": "dtype",
    "PyFunc(Stateless)?|EagerPyFunc|SymbolicGradient|RemoteCall": "*Tout",
    "DecodeProtoV2": "int32 *output_types",
    "_(Host)?Recv|Recv": "tensor_type",
    "_(Device)?(Arg|Retval)": "T",
}


def is_listed(op_name: str) -> bool:
    return _listed_outputs(op_name) is not None


def output_dtypes(node: Message, graph_def: Message, op_list: Message | None) -> list[DType]:
    """By the MetaGraph's definition of the op, or the list above, or else the node's readers."""
    op_defs = () if op_list is None else op_list.op
    definition = next((each for each in op_defs if each.name == node.op), None)
    kinds = list(map(_kind, definition.output_arg)) if definition else _listed_outputs(node.op)
    if kinds is None:
        return _as_read(node, graph_def)
    stated = definition.attr if definition else ()
    defaults = {x.name: x.default_value for x in stated if x.HasField("default_value")}
    try:
        return _dtypes([Argument(f"output: {kind}") for kind in kinds], node, defaults)
    except (KeyError, TypeError, ValueError):
        raise invalid(f"{node.op} node {node.name!r} does not state its outputs' dtypes") from None


def _listed_outputs(op_name: str) -> list[str] | None:
    return next((x.split() for names, x in _OUTPUTS.items() if re.fullmatch(names, op_name)), None)


def _kind(arg: Message) -> str:
    if arg.type_list_attr:
        return f"*{arg.type_list_attr}"
    element = arg.type_attr or DType.from_proto(arg.type).name
    return f"{arg.number_attr}*{element}" if arg.number_attr else str(element)


def _dtypes(
    arguments: list[Argument],
    node: Message,
    default_protos: Mapping[str, Message],
    defaults: Attrs | None = None,
) -> list[DType]:
    """Only the attributes that state types are read, since the others may hold anything."""
    attrs = dict(defaults or {})
    for name in {name for arg in arguments for name in (arg.type_attr, arg.count_attr)}:
        if name in node.attr or name in default_protos:
            attrs[name] = decode_attr(
                node.attr[name] if name in node.attr else default_protos[name]
            )
    dtypes = [dtype for argument in arguments for dtype in argument.dtypes(attrs)]
    if not all(isinstance(dtype, DType) for dtype in dtypes):
        raise TypeError
    return dtypes


def _as_read(node: Message, graph_def: Message) -> list[DType]:
    """An output that no known op reads passes for a variant, which cannot be fed."""
    functions = {each.signature.name: each.signature for each in graph_def.library.function}
    found: dict[int, DType] = {}
    for reader in graph_def.node:
        sources = [split_tensor_name(name) for name in reader.input if name[:1] != "^"]
        if any(name == node.name for name, _ in sources):
            pairs = zip(sources, _input_dtypes(reader, functions), strict=False)
            found |= {port: dtype for (name, port), dtype in pairs if name == node.name}
    if not found or max(found) >= MAX_LIST_LENGTH:
        raise unimplemented(f"the op {node.op!r}, of node {node.name!r}, is not supported")
    return [found.get(port, DType.variant) for port in range(max(found) + 1)]


def _input_dtypes(node: Message, functions: Mapping[str, Message]) -> list[DType]:
    with suppress(Error, KeyError, TypeError):  # running the reader will say what is wrong
        if node.op in functions:
            return [DType.from_proto(arg.type) for arg in functions[node.op].input_arg]
        if op := find_op(node.op):
            return _dtypes(op.signature.inputs, node, {}, op.defaults)
    return []
