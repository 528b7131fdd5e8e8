"""Give a MetaGraph that has variables but no Saver, as a TF1 Hub module does, the default one."""

from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import DType, box
from csm.errors import Error, invalid
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr
from csm.proto.messages import Message
from csm.saved_model.tf1.graph_mode import variable_definitions

_VARIABLE_OPS = ("VarHandleOp", "VariableV2", "Variable")


class _Entry(NamedTuple):
    """A variable, with its place in the checkpoint."""

    node: Message
    key: str
    slice: str

    @property
    def dtype(self) -> DType:
        try:
            return DType.from_proto(self.node.attr["dtype"].type)
        except Error as error:
            raise error.within(f"variable {self.node.name!r}") from None


def with_default_saver(meta_graph: Message) -> Message:
    """A copy with the Saver's nodes, or `meta_graph` itself if it has nothing to save."""
    copy = messages.MetaGraphDef.FromString(meta_graph.SerializeToString())
    nodes = {node.name: node for node in copy.graph_def.node}
    # Freezing a graph turns its variables into constants, and may leave the collection behind.
    entries = [
        _entry(nodes[name], definition)
        for name, definition in variable_definitions(meta_graph, "variables").items()
        if name in nodes and nodes[name].op in _VARIABLE_OPS
    ]
    if not entries:
        return meta_graph
    scope = "default_saver"
    taken = {name.partition("/")[0] for name in nodes}
    while scope in taken:
        scope += "_"
    _add_saver(copy, entries, scope)
    return copy


def _entry(node: Message, definition: Message) -> _Entry:
    if not definition.HasField("save_slice_info_def"):
        return _Entry(node, node.name, "")
    part = definition.save_slice_info_def
    if not len(part.full_shape) == len(part.var_offset) == len(part.var_shape):
        raise invalid(f"variable {node.name!r} is not a slice of {part.full_name!r}")
    extents = ":".join(map("{},{}".format, part.var_offset, part.var_shape))
    return _Entry(node, part.full_name, " ".join([*map(str, part.full_shape), extents]))


def _add_saver(meta_graph: Message, entries: list[_Entry], scope: str) -> None:
    def add(name: str, op: str, *inputs: str, **attrs: Any) -> str:
        encoded = {key: encode_attr(key, value) for key, value in attrs.items()}
        meta_graph.graph_def.node.add(name=f"{scope}/{name}", op=op, input=inputs, attr=encoded)
        return f"{scope}/{name}"

    def add_strings(name: str, texts: list[str]) -> str:
        value = np.array([text.encode() for text in texts], object)
        return add(name, "Const", dtype=DType.string, value=value)

    prefix = add("prefix", "Const", dtype=DType.string, value=box(b"model"))
    keys = add_strings("keys", [entry.key for entry in entries])
    slices = add_strings("slices", [entry.slice for entry in entries])
    dtypes = tuple(entry.dtype for entry in entries)
    restored = add("RestoreV2", "RestoreV2", prefix, keys, slices, dtypes=dtypes)
    values, assignments = [], []
    for port, (entry, dtype) in enumerate(zip(entries, dtypes, strict=True)):
        name, value = entry.node.name, f"{restored}:{port}"
        if entry.node.op == "VarHandleOp":
            values.append(add(f"{name}/read", "ReadVariableOp", name, dtype=dtype))
            assignments.append(add(f"{name}/assign", "AssignVariableOp", name, value, dtype=dtype))
        else:
            values.append(name)
            assignments.append(add(f"{name}/assign", "Assign", name, value, T=dtype))
    saved = add("SaveV2", "SaveV2", prefix, keys, slices, *values, dtypes=dtypes)
    saver = meta_graph.saver_def
    saver.filename_tensor_name = f"{prefix}:0"
    saver.save_tensor_name = add("save", "Identity", prefix, f"^{saved}", T=DType.string) + ":0"
    saver.restore_op_name = add("restore", "NoOp", *[f"^{name}" for name in assignments])
