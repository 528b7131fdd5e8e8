"""Read a GraphDef or a MetaGraphDef, binary or text, whatever its file is called, and write one."""

import re
from pathlib import Path

from google.protobuf.message import DecodeError

from csm.errors import Code, Error, data_loss, from_exception, invalid
from csm.process import limits
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.parsing import parse_text

# A parser's complaint quotes a whole line, which in a binary file may be all of it.
_LONGEST_COMPLAINT = 200
TEXT_SUFFIXES = (".pbtxt", ".pbtext", ".txtpb", ".textproto", ".txt")


def read_graph(file: Path) -> Message:
    if file.is_dir() or file.name in ("saved_model.pb", "saved_model.pbtxt"):
        raise invalid(f"{file} is not a graph's file; a SavedModel is for csm.load")
    try:
        limits.poll(file.stat().st_size)
        return parse_graph(file.read_bytes(), file)
    except OSError as cause:
        raise from_exception(cause) from None


def write_graph(graph: Message, file: Path) -> None:
    """As text if the file's name says so. A failure leaves the old file whole."""
    from google.protobuf import text_format

    from csm.writing.replacing import replacing

    is_text = file.suffix.lower() in TEXT_SUFFIXES
    data = (
        text_format.MessageToString(graph).encode()
        if is_text
        else graph.SerializeToString(deterministic=True)
    )
    try:
        with replacing(file) as stream:
            stream.write(data)
    except OSError as cause:
        raise from_exception(cause) from None


def parse_graph(data: bytes, source: object) -> Message:
    """Either message parses as the other often enough, so the test is that it has nodes."""
    for kind in (messages.GraphDef, messages.MetaGraphDef):
        try:
            if _has_nodes(message := kind.FromString(data)):
                return message
        except DecodeError:
            continue
    complaint = "it has no nodes"
    kind = messages.MetaGraphDef if _has_graph_def_field(data) else messages.GraphDef
    try:
        if _has_nodes(message := parse_text(kind, data, "it", poll=limits.poll)):
            return message
    except Error as error:
        if error.code is Code.DEADLINE_EXCEEDED:
            raise
        complaint = f"as text, {error.message.partition(': ')[2][:_LONGEST_COMPLAINT]!r}"
    raise data_loss(f"{source} is damaged, or is no GraphDef or MetaGraphDef: {complaint}")


def _has_graph_def_field(text: bytes) -> bool:
    return bool(re.search(rb"\bgraph_def\s*:?\s*[{<]\s*(node|library|versions)\b", text))


def _has_nodes(message: Message) -> bool:
    nodes = (message if isinstance(message, messages.GraphDef) else message.graph_def).node
    # A MetaGraphDef's first field can pass for one node.
    return bool(nodes) and all(node.name and node.op for node in nodes[:2])
