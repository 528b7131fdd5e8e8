"""Read a model's graph, and the other files that really are its own."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from csm.checkpoint.index import open_regular_file
from csm.errors import Code, Error, data_loss, invalid, listing, not_found
from csm.model_files import formats
from csm.model_files.locating import (
    TEXT_NAME,
    graph_file,
    model_folder,
    reporting_failures,
)
from csm.ops.file_gate import AnyPath, real_path
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.views import view_of

ASSETS_COLLECTION = "saved_model_assets"


def read_saved_model(path: AnyPath) -> Message:
    """As a message of protobuf's, which can be changed and compared."""
    with reporting_failures():
        file = graph_file(model_folder(path))
        return editable(view_saved_model(file, file.read_bytes()), file)


def editable(saved_model: Message, source: object) -> Message:
    from csm.proto.parsing import parse_binary

    return parse_binary(messages.SavedModel, saved_model.SerializeToString(), source)


def view_saved_model(file: Path, data: bytes, poll: Callable[[], None] = lambda: None) -> Message:
    formats.refuse_lfs_pointer(file, data)
    if file.name == TEXT_NAME:
        from csm.proto.parsing import parse_text

        data = parse_text(messages.SavedModel, data, file, poll=poll).SerializeToString()
    saved_model = view_of("SavedModel", data, file)
    if not saved_model.meta_graphs:
        raise data_loss(f"{file} holds no MetaGraph")
    return saved_model


def tags_of(meta_graph: Message) -> frozenset[str]:
    return frozenset(meta_graph.meta_info_def.tags)


def choose_meta_graph(saved_model: Message, tags: str | Iterable[str] | None) -> Message:
    """With no tags given: the only MetaGraph, the one tagged just `serve`, or the untagged one."""
    meta_graphs = saved_model.meta_graphs
    if tags is None and len(meta_graphs) == 1:
        return meta_graphs[0]
    wanted = _tag_set("serve" if tags is None else tags)
    for acceptable in (wanted, set()) if tags is None else (wanted,):
        for meta_graph in meta_graphs:
            if tags_of(meta_graph) == acceptable:
                return meta_graph
    offered = listing(",".join(sorted(tags_of(meta_graph))) for meta_graph in meta_graphs)
    asked = ",".join(sorted(wanted))
    raise not_found(f"no MetaGraph has the tags {asked!r}; the tag sets are {offered}")


def asset_definitions(meta_graph: Message) -> list[Message]:
    """Older exporters list them in a collection."""
    if meta_graph.asset_file_def or ASSETS_COLLECTION not in meta_graph.collection_def:
        return list(meta_graph.asset_file_def)
    packed = meta_graph.collection_def[ASSETS_COLLECTION].any_list.value
    return [view_of("AssetFileDef", item.value, "an asset's definition") for item in packed]


def is_own_file(folder: Path, file: Path) -> bool:
    """Whether `file` really lies in the model, allowing for a hub cache's symlinks."""
    if (path := real_path(file)).is_relative_to(real_path(folder)):
        return True
    home = real_path(graph_file(folder)).parent
    return path.parent in (home, home / "assets", home / "variables")


def is_in_cache(folder: Path, file: Path) -> bool:
    """Whether `file` is a link to a hub cache's copy, which other revisions may share."""
    return is_own_file(folder, file) and not real_path(file).is_relative_to(real_path(folder))


def own_file(folder: Path, name: str) -> Path:
    """The model's file of that relative name. PERMISSION_DENIED if it leads out of the model."""
    if not is_own_file(folder, folder / name):
        raise Error(Code.PERMISSION_DENIED, f"{name!r} leads out of the model's folder {folder}")
    return folder / name


def read_own_file(folder: Path, name: str) -> bytes | None:
    """None if the model has no such file."""
    if not os.path.lexists(folder / name):
        return None
    with open_own_file(folder, name) as file:
        return file.read()


@contextmanager
def open_own_file(folder: Path, name: str) -> Iterator[BinaryIO]:
    with reporting_failures(), os.fdopen(open_regular_file(own_file(folder, name)), "rb") as file:
        yield file


def _tag_set(tags: str | Iterable[str]) -> set[str]:
    if isinstance(tags, str):
        return {tag.strip() for tag in tags.split(",")} - {""}
    given = list(tags) if isinstance(tags, Iterable) else [tags]
    if not all(isinstance(tag, str) for tag in given):
        raise invalid(f"tags must be text, not {tags!r}")
    return set(given)
