"""Write a loaded model, with its current state, as a SavedModel."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from csm.checkpoint.index import ungated
from csm.checkpoint.staging import SHARD_ENDING
from csm.checkpoint.writer import write_parts
from csm.errors import Error, failed_precondition, from_exception, invalid
from csm.model_files.locating import (
    BINARY_NAME,
    CHECKPOINT_PREFIX,
    TEXT_NAME,
    graph_file,
    holds_model,
    versions_in,
)
from csm.model_files.reading import asset_definitions, editable, read_saved_model
from csm.model_files.source import HUB_MARKER, KERAS_METADATA, Source
from csm.ops.file_gate import AnyPath, FileGate, real_path
from csm.proto.messages import Message
from csm.saved_model.loading import Loaded
from csm.saved_model.saving.publishing import Draft
from csm.saved_model.saving.snapshot import current_parts


def save(loaded: Loaded, folder: AnyPath) -> None:
    source = loaded.source
    if source is None:
        raise failed_precondition("only a model that csm.load gave can be saved")
    if not isinstance(folder, str | bytes | os.PathLike) or not os.fspath(folder):
        raise invalid(f"folder must name a folder, not be {folder!r}")
    target = real_path(folder)
    try:
        like = target
        if not holds_model(target) and (versions := versions_in(target)):
            like, target = max(versions, key=_number), _next_version(target)
        old = _model_in(target)
        is_update = old is not None and old == editable(source.saved_model, source.location)
        with Draft(target, like, is_update, [] if is_update else _files_of(old)) as draft:
            for name, data in _files(source, target if is_update else None):
                draft.write(name, data)
            if loaded.has_checkpoint:
                prefix = str(draft.folder / CHECKPOINT_PREFIX)
                with loaded.engine.environment.resources.turnstile.closed():
                    write_parts(prefix, current_parts(loaded), ungated, draft.old_weights)
            writable = FileGate((), [target, *loaded.engine.environment.files.writable_folders])
            gate = partial(_gate, writable, source.weight_folders)
            draft.publish(gate if holds_model(target) else ungated)
    except (Error, OSError) as cause:
        raise from_exception(cause).within(f"saving to {target}") from None


def _number(version: Path) -> int:
    return int(version.name)


def _next_version(folder: Path) -> Path:
    """Past every number there, since a folder with no model yet may be another writer's."""
    last = max((each for each in folder.iterdir() if each.name.isdecimal()), key=_number)
    return folder / str(_number(last) + 1).zfill(len(last.name))


def _gate(files: FileGate, weight_folders: set[Path], file: Path) -> Path:
    """A model's links are untrusted, but its weights may go back to where they were loaded from."""
    path = real_path(file)
    is_weights = re.search(rf"(\.index|{SHARD_ENDING})$", path.name)
    if path in weight_folders or (is_weights and path.parent in weight_folders):
        return path
    return files.writable(file)


def _files(source: Source, updated: Path | None) -> Iterator[tuple[Path, bytes]]:
    """Where the same model is `updated`, its extra files stay as their owner last left them."""
    if source.text is None:
        yield Path(BINARY_NAME), source.saved_model.SerializeToString()
    else:
        yield Path(TEXT_NAME), source.text
    for file in (*source.assets, *source.extras):
        name = Path(os.path.relpath(file, source.folder))
        if name.parts[0] == "..":
            continue  # the host lets the model read it where it lies
        if file in source.assets:
            yield name, source.assets[file]
        elif not (updated and os.path.lexists(updated / name)):
            yield name, source.extra(file)


def _model_in(folder: Path) -> Message | None:
    with suppress(Error):
        return read_saved_model(graph_file(folder)) if holds_model(folder) else None
    return None


def _files_of(old: Message | None) -> list[Path]:
    """What goes with the model that is being replaced, besides its graph and its checkpoint."""
    meta_graphs = old.meta_graphs if old else ()
    names = [asset.filename for each in meta_graphs for asset in asset_definitions(each)]
    return [Path(KERAS_METADATA), Path(HUB_MARKER), *[Path("assets", name) for name in names]]
