"""TensorFlow's five hashes of a SavedModel, bit for bit."""

import os
from pathlib import Path

from csm.dtypes import DType
from csm.errors import data_loss, invalid, not_found
from csm.model_files.fingerprint_pb.record import Fingerprint, Version
from csm.model_files.fingerprint_pb.rules import (
    GRAPH_CHECKSUM_PRODUCER,
    UUID_ONLY_PRODUCER,
    Rules,
    rules_of_release,
)
from csm.model_files.locating import BINARY_NAME, INDEX_NAME, model_folder
from csm.model_files.reading import read_own_file
from csm.native.hashes.farmhash import fingerprint64, fingerprint_cat64
from csm.ops.file_gate import AnyPath
from csm.proto import messages
from csm.proto.canonical import canonical_bytes, canonicalize
from csm.proto.messages import Message

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def compute(path: AnyPath, tf_version: str | None = None) -> Fingerprint:
    """The fingerprint that this release of TensorFlow, by default the newest, gives the model."""
    return compute_with(rules_of_release(tf_version), model_folder(path))


def compute_with(rules: Rules, folder: Path) -> Fingerprint:
    uuid = str(int.from_bytes(os.urandom(16), "big")) if rules.has_uuid else ""
    data = read_own_file(folder, BINARY_NAME)
    if data is None:
        if not rules.accepts_text_models:
            raise not_found(f"{folder} has no {BINARY_NAME}, which TensorFlow before 2.22 needs")
        return Fingerprint(Version(UUID_ONLY_PRODUCER), uuid=uuid)

    # Every part of canonical bytes is canonical too, so most need never be parsed.
    saved_model = canonicalize(messages.SavedModel, data, folder / BINARY_NAME)
    meta_graphs = messages.ShallowSavedModel.FromString(saved_model).meta_graphs
    if not meta_graphs:
        raise data_loss(f"{folder / BINARY_NAME} holds no MetaGraph")
    first, index = meta_graphs[0], read_own_file(folder, INDEX_NAME)
    checksummed = first.graph_def if rules.producer == GRAPH_CHECKSUM_PRODUCER else saved_model
    return Fingerprint(
        Version(rules.producer),
        saved_model_checksum=fingerprint64(checksummed),
        graph_def_program_hash=_program_hash(first.graph_def, rules),
        signature_def_hash=_signature_hash(first.signature_def, rules),
        saved_object_graph_hash=_object_graph_hash(first.object_graph_def, rules),
        checkpoint_hash=0 if index is None else fingerprint64(index),
        uuid=uuid,
    )


def _program_hash(graph: bytes, rules: Rules) -> int:
    program = messages.ShallowGraphDef.FromString(graph)
    program.library = program.versions = b""
    for node in program.node:
        if node.op in _CALLS:
            if "f" in node.attr:
                node.attr["f"].func.name = rules.without_uid(node.attr["f"].func.name)
            if "config_proto" in node.attr:
                node.attr["config_proto"].s = b""
        elif node.op == "Const" and _holds_strings(node.attr):
            node.attr["value"].ClearField("value")
    return fingerprint64(canonical_bytes(program))


def _holds_strings(attrs: Message) -> bool:
    return "value" in attrs and "dtype" in attrs and attrs["dtype"].type == DType.string


def _signature_hash(signatures: Message, rules: Rules) -> int:
    result = 0
    for name in sorted(signatures):
        if rules.hashes_signature_names:
            result = fingerprint_cat64(result, fingerprint64(name))
        result = fingerprint_cat64(result, fingerprint64(signatures[name]))
    return result


def _object_graph_hash(objects: Message, rules: Rules) -> int:
    name_of_uid = {}
    for name in sorted(objects.concrete_functions):
        if (uid := rules.uid(name)) is not None:
            name_of_uid[uid] = name
        elif rules.requires_uids:
            raise invalid(f"the name of the concrete function {name!r} does not end in a number")
    result = 0
    for _, name in sorted(name_of_uid.items()):
        result = fingerprint_cat64(result, fingerprint64(rules.without_uid(name)))
        result = fingerprint_cat64(result, fingerprint64(objects.concrete_functions[name]))
    return result
