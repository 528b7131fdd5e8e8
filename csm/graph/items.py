"""A MetaGraph as a work item: a graph with what to feed it, fetch from it and run first."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError

from csm.dtypes import Array, DType
from csm.errors import invalid, listing
from csm.graph.sample_feeds import (
    PLACEHOLDERS,
    Input,
    make_samples,
    placeholder_input,
    signature_inputs,
)
from csm.native.hashes.farmhash import fingerprint64
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr
from csm.proto.canonical import canonical_bytes
from csm.proto.messages import Message
from csm.proto.parsing import parse_binary

_VARIABLE_COLLECTIONS = ("variables", "local_variables", "model_variables", "trainable_variables")
_SECONDS_TO_FILL_A_TABLE = 1800
_OUTPUT_INDEX = re.compile(r":[0-9]+\Z")


@dataclass(frozen=True, eq=False)
class Item:
    """docs/metagraphs.md describes each field."""

    id: str
    path: str
    graph: Message = field(repr=False)
    fetch: list[str]
    feed: list[tuple[str, Array]] = field(repr=False)
    feed_dtypes: list[DType] = field(repr=False)
    init_ops: list[str]
    expected_init_time: int
    keep_ops: list[str]
    queue_runners: list[Message]
    save_op: str
    restore_op: str
    save_restore_loc_tensor: str


def node_of(tensor: str) -> str:
    return _OUTPUT_INDEX.sub("", tensor.removeprefix("^"))


def collected_nodes(meta_graph: Message, collection: str) -> list[str]:
    if collection not in meta_graph.collection_def:
        return []
    return list(map(node_of, meta_graph.collection_def[collection].node_list.value))


def build_item(meta_graph: Message, path: str) -> Item:
    """Raises if the MetaGraph makes no item. Its graph, tidied in place, becomes the item's."""
    item_id, graph = str(fingerprint64(canonical_bytes(meta_graph))), meta_graph.graph_def
    fetch, inputs = _fetch(meta_graph), _inputs(meta_graph)
    tables = collected_nodes(meta_graph, "table_initializer")
    init_ops = [*_variable_initializers(meta_graph), *tables]
    _check_nodes_exist(graph, {"fetch": fetch, "feed": list(inputs), "init op": init_ops})
    _check_assets_exist(meta_graph)
    saver, collections = _saver(meta_graph), sorted(meta_graph.collection_def)
    return Item(
        id=item_id,
        path=path,
        queue_runners=_queue_runners(meta_graph),
        fetch=fetch,
        feed=list(zip(inputs, make_samples(list(inputs.values())), strict=True)),
        feed_dtypes=[each.dtype for each in inputs.values()],
        init_ops=init_ops,
        expected_init_time=_SECONDS_TO_FILL_A_TABLE * len(tables),
        keep_ops=[node for name in collections for node in collected_nodes(meta_graph, name)],
        save_op=saver.save_tensor_name,
        restore_op=saver.restore_op_name,
        save_restore_loc_tensor=saver.filename_tensor_name,
        graph=_tidy(graph),
    )


def _fetch(meta_graph: Message) -> list[str]:
    outputs = []
    for name, signature in sorted(meta_graph.signature_def.items()):
        for key, info in sorted(signature.outputs.items()):
            if info.HasField("coo_sparse"):
                parts = ("values", "indices", "dense_shape")
                outputs += [getattr(info.coo_sparse, f"{part}_tensor_name") for part in parts]
            elif info.name:
                outputs.append(info.name)
            else:
                raise invalid(f"the output {key!r} of signature {name!r} names no single tensor")
    fetch = [*collected_nodes(meta_graph, "train_op"), *dict.fromkeys(map(node_of, outputs))]
    if not fetch or "" in fetch:
        raise invalid("a fetch has no name" if fetch else "there is nothing to fetch")
    return fetch


def _inputs(meta_graph: Message) -> dict[str, Input]:
    """By node. A signature's word on a node comes before the placeholder's own."""
    inputs: dict[str, Input] = {}
    for _, signature in sorted(meta_graph.signature_def.items()):
        for _, info in sorted(signature.inputs.items()):
            for each in signature_inputs(info):
                inputs.setdefault(node_of(each.tensor), each)
    for node in meta_graph.graph_def.node:
        if node.op in PLACEHOLDERS:
            inputs.setdefault(node.name, placeholder_input(node))
    return inputs


def _variable_initializers(meta_graph: Message) -> Iterator[str]:
    for collection in _VARIABLE_COLLECTIONS:
        for variable in _parsable(messages.VariableDef, meta_graph, collection):
            if variable.initializer_name:
                yield node_of(variable.initializer_name)


def _saver(meta_graph: Message) -> Message:
    if "savers" not in meta_graph.collection_def:
        return meta_graph.saver_def
    savers = _parsable(messages.SaverDef, meta_graph, "savers")
    return next((saver for saver in savers if saver.filename_tensor_name), messages.SaverDef())


def _queue_runners(meta_graph: Message) -> list[Message]:
    entries = _collected_bytes(meta_graph, "queue_runners")
    runners = [parse_binary(messages.QueueRunnerDef, data, "a queue runner") for data in entries]
    for runner in runners:
        if not runner.cancel_op_name:
            raise invalid(f"the runner of queue {runner.queue_name!r} has no cancel op")
    return runners


def _check_nodes_exist(graph: Message, nodes_by_role: dict[str, list[str]]) -> None:
    present = {node.name for node in graph.node}
    for role, names in nodes_by_role.items():
        if missing := [name for name in names if name not in present]:
            raise invalid(f"the graph lacks the {role} {listing(missing)}")


def _check_assets_exist(meta_graph: Message) -> None:
    for path in map(os.fsdecode, _collected_bytes(meta_graph, "asset_filepaths")):
        if not os.path.exists(path):  # noqa: PTH110 - Path would take "" for the working directory
            raise invalid(f"the asset {path!r} does not exist")


def _tidy(graph: Message) -> Message:
    for node in graph.node:
        node.ClearField("device")
        attrs = node.attr
        for hint in ("_output_shapes", "_class"):
            if hint in attrs:
                del attrs[hint]
        for name, default in _default_attrs(node.op).items():
            if name not in attrs:
                attrs[name].CopyFrom(default)
        if node.op in PLACEHOLDERS:
            for dim in attrs["shape"].shape.dim:
                dim.ClearField("name")
    return graph


@lru_cache(maxsize=4096)
def _default_attrs(op_name: str) -> dict[str, Message]:
    op = find_op(op_name)
    return {name: encode_attr(name, value) for name, value in op.defaults.items()} if op else {}


def _parsable(kind: Any, meta_graph: Message, collection: str) -> Iterator[Message]:
    for data in _collected_bytes(meta_graph, collection):
        with suppress(DecodeError):
            yield kind.FromString(data)


def _collected_bytes(meta_graph: Message, collection: str) -> Sequence[bytes]:
    collections = meta_graph.collection_def
    return list(collections[collection].bytes_list.value) if collection in collections else []
