"""Find a model's folder and its graph, given a folder, a folder of versions or an archive."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from csm.errors import Error, from_exception, invalid, listing
from csm.model_files import formats
from csm.model_files.budget import Budget
from csm.ops.file_gate import AnyPath, real_path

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
    with reporting_failures():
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
    with reporting_failures():
        unpacked = _unpacked(location, stamp(location))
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


@contextmanager
def reporting_failures() -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise from_exception(cause) from None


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
