"""Put a model into a folder so that, wherever this stops, the old model or the new one is whole.

The new model is first drafted in a scratch folder. That is renamed to the target if there is none,
and trades places with a target that holds a model, having been given links to its other files.
Where folders cannot trade places, files move in one by one, which is safe only if the target holds
no model, or the same one with other weights. They also do so where its files are symlinks, which
are then written through.
"""

from __future__ import annotations

import errno
import filecmp
import os
import re
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from csm.checkpoint.index import Gate, index_path
from csm.checkpoint.staging import SHARD_ENDING
from csm.checkpoint.writer import merge
from csm.errors import Code, Error, failed_precondition
from csm.model_files.fingerprint_pb.hashes import compute
from csm.model_files.fingerprint_pb.storage import FILE_NAME as FINGERPRINT_NAME
from csm.model_files.fingerprint_pb.storage import place_in, store
from csm.model_files.locating import CHECKPOINT_PREFIX, GRAPH_NAMES, graph_file, holds_model, stamp
from csm.model_files.reading import is_in_cache, is_own_file
from csm.system.files import exchange
from csm.writing.access import copy_access, creating
from csm.writing.scratch import Scratch, is_scratch, reclaim

_CHECKPOINT_FILE = re.compile(rf"{CHECKPOINT_PREFIX}(\.index|{SHARD_ENDING})")


class Draft:
    """`is_update` if the target has this model's graph. `obsolete` files go with its old model.

    Permissions are those of the model in `like`: the target, or the version before it.
    """

    def __init__(self, target: Path, like: Path, is_update: bool, obsolete: Iterable[Path]) -> None:
        if target.exists() and not target.is_dir():
            raise Error(Code.ALREADY_EXISTS, "it is a file, and a SavedModel is a folder")
        self._target, self._like = target, like
        self._is_update = is_update
        self._obsolete = {*map(str, obsolete), *GRAPH_NAMES, FINGERPRINT_NAME}
        self._written: list[Path] = []
        self._is_beside = not target.exists() or (holds_model(target) and _is_movable(target))
        self._old_graph = [graph_file(like)] if holds_model(like) else []
        self.old_weights = [*sorted(like.glob(f"{CHECKPOINT_PREFIX}.data-*")), *self._old_graph]

    def __enter__(self) -> Draft:
        self._target.parent.mkdir(parents=True, exist_ok=True)
        for folder in (self._target.parent, self._target, self._target / "variables"):
            reclaim(folder)
        self._scratch = Scratch(self._target.parent if self._is_beside else self._target)
        self.folder = self._scratch.folder / "model"
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.remove()

    def write(self, name: Path, data: bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with creating(self.folder / name, *self._permissions_for(name)) as file:
            file.write(data)
        self._written.append(name)

    def publish(self, gate: Gate) -> None:
        """`gate` says where the target's links may be followed."""
        permissions = self._permissions_for(Path(FINGERPRINT_NAME))
        store(compute(self.folder), self.folder / FINGERPRINT_NAME, *permissions)
        if not self._target.exists():
            self._copy_folders_access()
            _sync_tree(self.folder)
            self.folder.rename(self._target)
        elif not (self._is_beside and self._can_trade_places() and self._trade_places()):
            self._move_in(gate)
        _sync(self._target.parent)

    def _permissions_for(self, name: Path) -> list[Path]:
        return [self._like / name, *self._old_graph] if self._old_graph else []

    def _copy_folders_access(self) -> None:
        for folder, _, _ in os.walk(self.folder, topdown=False) if self._old_graph else ():
            copy_access(self._like / os.path.relpath(folder, self.folder), Path(folder))
        self.folder.chmod(self.folder.stat().st_mode | stat.S_IWUSR)  # or it cannot be moved

    def _can_trade_places(self) -> bool:
        """That would replace links, as it should only in a hub's cache or for another model."""
        target = self._target
        if not holds_model(target):
            return False
        if not self._is_update or is_in_cache(target, graph_file(target)):
            return True
        twins = [target / path.relative_to(self.folder) for path in self.folder.rglob("*")]
        return not any(map(Path.is_symlink, [*twins, *self.old_weights]))

    def _trade_places(self) -> bool:
        try:
            self._link_others(self._target, self.folder)
            _sync_tree(self.folder)
            exchange(self.folder, self._target)
        except OSError as cause:
            if cause.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            return False
        with suppress(OSError):  # for any file that was made in the meantime
            self._link_others(self.folder, self._target)
        return True

    def _link_others(self, old: Path, new: Path, within: str = "") -> None:
        """Give `new` the permissions of `old`, and each of its files that is not the model's."""
        reclaim(old)
        for path in old.iterdir():
            name, twin = within + path.name, new / path.name
            if is_scratch(path.name):
                raise OSError(errno.EBUSY, "another writer is at work in the folder")
            if path.is_dir() and not path.is_symlink():
                twin.mkdir(0o700, exist_ok=True)
                self._link_others(path, twin, f"{name}/")
            elif os.path.lexists(twin):
                if not twin.is_symlink() and path.is_dir() == twin.is_dir():
                    copy_access(path, twin)
            elif name not in self._obsolete and not _CHECKPOINT_FILE.fullmatch(name):
                os.link(path, twin, follow_symlinks=False)
        copy_access(old, new)

    def _move_in(self, gate: Gate) -> None:
        target = self._target
        graph, *others = self._written
        self._check_room(others)
        stored = place_in(target) if self._is_update else target / FINGERPRINT_NAME
        missing = [name for name in others if not os.path.lexists(target / name)]
        for name in missing:
            gate((target / name).parent)
        for name in missing:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.folder / name, target / name)
        self._move_weights_in(stored, gate)
        if not self._is_update:
            (self.folder / graph).rename(target / graph)
        drafted = self.folder / FINGERPRINT_NAME
        # No hash is taken through a link that leads out, but the draft's files are the same.
        is_own = is_own_file(target, index_path(str(target / CHECKPOINT_PREFIX)))
        hashed = target if is_own else self.folder
        store(compute(graph_file(hashed)), stored, drafted)
        _sync(target)

    def _move_weights_in(self, stored: Path, gate: Gate) -> None:
        """The old fingerprint is set aside first, since it would be wrong for the new weights."""
        new, old = str(self.folder / CHECKPOINT_PREFIX), str(self._target / CHECKPOINT_PREFIX)
        aside, before = self._scratch.folder / "old-fingerprint", stamp(index_path(old))
        try:
            with suppress(FileNotFoundError):
                stored.rename(aside)
            if index_path(new).exists():
                merge([new], old, lambda x: x if x.is_relative_to(self.folder) else gate(x))
        finally:
            if os.path.lexists(aside) and stamp(index_path(old)) == before:
                aside.rename(stored)

    def _check_room(self, names: list[Path]) -> None:
        target = self._target
        if holds_model(target) and not self._is_update:
            problem = "it holds another model, which cannot be replaced there in one step"
            raise failed_precondition(f"{problem}; save to a new folder")
        taken = [] if self._is_update else [f"{CHECKPOINT_PREFIX}.index", FINGERPRINT_NAME]
        for name in [*map(Path, taken), *names]:
            if os.path.lexists(target / name) and not _are_equal(target / name, self.folder / name):
                problem = f"it holds another {str(name)!r}, which would be lost"
                raise Error(Code.ALREADY_EXISTS, f"{problem}; move that, or save to a new folder")


def _are_equal(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def _is_movable(folder: Path) -> bool:
    """Whether another folder may take its place, without anything else changing."""
    return (
        os.geteuid() in (0, folder.stat().st_uid)
        and all(os.access(each, os.W_OK) for each in (folder, folder.parent))
        and not os.path.ismount(folder)
        and not Path.cwd().is_relative_to(folder)
    )


def _sync_tree(top: Path) -> None:
    for folder, _, _ in os.walk(top):
        _sync(Path(folder))


def _sync(folder: Path) -> None:
    with suppress(OSError):  # not every file system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
