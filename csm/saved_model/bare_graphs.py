"""Load a graph that is not in a SavedModel: a GraphDef, or a `.meta` file with its checkpoint."""

import os
from pathlib import Path
from typing import Any

from csm.checkpoint import Checkpoint
from csm.checkpoint.index import index_path
from csm.checkpoint.locating import find_prefix
from csm.errors import Code, Error, failed_precondition, invalid
from csm.graph.files import parse_graph, read_graph
from csm.ops.file_gate import AnyPath
from csm.process.limits import Limits
from csm.proto import messages
from csm.proto.messages import Message
from csm.runtime.engine import Options, check_options
from csm.saved_model.loading import Loaded
from csm.saved_model.tf1.default_saver import with_default_saver
from csm.saved_model.tf1.graph_mode import lacks_saver


def load_bare_graph(source: Any, checkpoint: AnyPath | None, options: Options) -> Loaded:
    check_options(options)
    with Limits(options.timeout, options.memory_limit):
        return _load(source, checkpoint, options)


def _load(source: Any, checkpoint: AnyPath | None, options: Options) -> Loaded:
    if isinstance(source, str | os.PathLike):
        file = Path(os.fsdecode(source))
        graph = read_graph(file)
    else:
        file, graph = None, parse_graph(_bytes_of(source), "the graph")
    meta_graph = _as_meta_graph(graph)
    if lacks_saver(meta_graph):
        meta_graph = with_default_saver(meta_graph)
    loaded = Loaded(meta_graph, None, options)
    loaded.session.graph  # noqa: B018 - a graph whose edges lead nowhere fails to load
    has_saver = bool(loaded.meta_graph.saver_def.restore_op_name)
    if checkpoint is not None and not has_saver:
        raise failed_precondition("the graph has no Saver with which to restore a checkpoint")
    if checkpoint is not None:
        _restore(loaded, find_prefix(checkpoint))
    elif file and has_saver and (prefix := _checkpoint_beside(file)):
        _restore(loaded, prefix)
    return loaded


def _bytes_of(source: Any) -> bytes:
    if hasattr(source, "SerializeToString"):
        return bytes(source.SerializeToString())
    if not isinstance(source, bytes | bytearray | memoryview):
        raise invalid(f"a graph is a path, a message or bytes, not {type(source).__name__}")
    return bytes(source)


def _as_meta_graph(graph: Message) -> Message:
    if isinstance(graph, messages.MetaGraphDef):
        return graph
    return messages.MetaGraphDef(graph_def=graph)


def _checkpoint_beside(file: Path) -> str | None:
    """The one of the same name: `model-7.index` for `model-7.meta`."""
    prefix = file.absolute().with_suffix("")
    if prefix == file.absolute() or prefix.is_dir():
        return str(prefix) if index_path(str(prefix)).exists() else None
    try:
        return find_prefix(prefix)
    except Error as error:
        if error.code is Code.NOT_FOUND:
            return None
        raise


def _restore(loaded: Loaded, prefix: str) -> None:
    try:
        loaded.run_saver(Checkpoint(prefix))
    except Error as error:
        raise error.within(f"restoring {prefix}") from None
