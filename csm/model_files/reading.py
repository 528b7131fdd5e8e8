"""Find and parse the files of a SavedModel."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from csm.checkpoint.index import open_regular_file
from csm.errors import Code, Error, data_loss, from_exception, invalid, listing, not_found
from csm.model_files import formats
from csm.model_files.budget import Budget
from csm.ops.file_gate import AnyPath, real_path
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.views import view_of

if TYPE_CHECKING:
    from csm.model_files.archives import Unpacked

BINARY_NAME = "saved_model.pb"
TEXT_NAME = "saved_model.pbtxt"
GRAPH_NAMES = (BINARY_NAME, TEXT_NAME)
CHECKPOINT_PREFIX = "variables/variables"
INDEX_NAME = f"{CHECKPOINT_PREFIX}.index"

Stamp = tuple[int, int, int] | None


def locate(path: AnyPath) -> Path:
    """The model's folder or its archive, given one of those, its graph or a folder of versions."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise invalid(f"path must be text or a path object, not {type(path).__name__}")
    given = Path(os.fsdecode(path)).absolute()
    try:
        if real_path(given).is_file() and given.name in GRAPH_NAMES:
            return given.parent
        if formats.is_archive(given):
            return given
        if holds_model(given):
            _refuse_to_hide_versions(given)
            return given
        if newest := _newest(versions_in(given)):
            return newest
        raise formats.explain(given)
    except OSError as cause:
        raise from_exception(cause) from None


@contextmanager
def opened(location: Path, budget: Budget) -> Iterator[Path]:
    """The folder of a model that `locate` found. An archive's lasts until the block ends."""
    if location.is_dir():
        yield location
        return
    from csm.model_files.archives import Unpacked

    unpacked = Unpacked(location, budget)
    try:
        with _named_as(location, unpacked):
            yield _folder_within(unpacked.folder)
    finally:
        unpacked.remove()


def model_folder(path: AnyPath) -> Path:
    """The model's folder, for a tool to read. The latest few archives stay unpacked until exit."""
    location = locate(path)
    if location.is_dir():
        return location
    try:
        unpacked = _unpacked(location, stamp(location))
    except OSError as cause:
        raise from_exception(cause) from None
    with _named_as(location, unpacked):
        return _folder_within(unpacked.folder)


def holds_model(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in GRAPH_NAMES)  # noqa: PTH113 (never raises)


def versions_in(folder: Path) -> list[Path]:
    """The numbered folders in it that hold a model."""
    entries = folder.iterdir() if folder.is_dir() and os.access(folder, os.R_OK) else ()
    return [each for each in entries if each.name.isdecimal() and holds_model(each)]


def stamp(file: Path) -> Stamp:
    """Changes when the file is written, replaced or removed."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def graph_file(folder: Path) -> Path:
    for name in GRAPH_NAMES:
        if (folder / name).is_file():
            return folder / name
    raise formats.explain(folder)


def read_saved_model(path: AnyPath) -> Message:
    """As a message of protobuf's, which can be changed and compared."""
    try:
        file = graph_file(model_folder(path))
        return editable(view_saved_model(file, file.read_bytes()), file)
    except OSError as cause:
        raise from_exception(cause) from None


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


@contextmanager
def reporting_failures() -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise from_exception(cause) from None


def _tag_set(tags: str | Iterable[str]) -> set[str]:
    if isinstance(tags, str):
        return {tag.strip() for tag in tags.split(",")} - {""}
    given = list(tags) if isinstance(tags, Iterable) else [tags]
    if not all(isinstance(tag, str) for tag in given):
        raise invalid(f"tags must be text, not {tags!r}")
    return set(given)


def _newest(folders: Iterable[Path]) -> Path | None:
    versions = [folder for folder in folders if folder.name.isdecimal()]
    return max(versions, key=lambda folder: (int(folder.name), folder.name), default=None)


def _refuse_to_hide_versions(folder: Path) -> None:
    """A model that lies beside numbered versions stands for its folder only if it is the latest."""
    if later := [each for each in versions_in(folder) if _written(each) >= _written(folder)]:
        raise _ambiguity(folder, later)


def _written(folder: Path) -> int:
    stamps = stamp(graph_file(folder)), stamp(folder / INDEX_NAME)
    return max((each[2] for each in stamps if each), default=0)


def _ambiguity(folder: Path, versions: list[Path]) -> Error:
    problem = f"{folder} holds both a model and numbered versions of one"
    return invalid(f"{problem}; name {graph_file(folder)} or {_newest(versions)}")


def _folder_within(root: Path) -> Path:
    """An archive has its model at the top, or wrapped in folders of any names."""
    from csm.writing.scratch import is_scratch

    graphs = [graph for name in GRAPH_NAMES for graph in root.rglob(name)]
    folders = {x.parent for x in graphs if not any(map(is_scratch, x.relative_to(root).parts))}
    outermost = {folder for folder in folders if folders.isdisjoint(folder.parents)}
    if len(outermost) == 1:
        if versions := versions_in(folder := outermost.pop()):
            raise _ambiguity(folder, versions).within("unpack the archive")
        return folder
    if not outermost:
        chunked = next(root.rglob("saved_model.cpb"), None)
        raise formats.explain(chunked or root)
    if len({folder.parent for folder in outermost}) == 1 and (newest := _newest(outermost)):
        return newest
    names = sorted(str(folder.relative_to(root)) for folder in outermost)
    raise invalid(f"{root} holds several models; unpack it and name one of {listing(names)}")


@lru_cache(maxsize=4)
def _unpacked(archive: Path, _: Stamp) -> Unpacked:
    from csm.model_files.archives import Unpacked

    return Unpacked(archive, Budget())


@contextmanager
def _named_as(archive: Path, unpacked: Unpacked) -> Iterator[None]:
    """Errors speak of the archive, which the user knows, and not of the scratch folder."""
    try:
        yield
    except Error as error:
        raise Error(error.code, error.message.replace(str(unpacked.folder), str(archive))) from None
