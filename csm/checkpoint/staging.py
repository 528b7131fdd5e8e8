"""Replace a checkpoint's files so that at every moment the index and its data files agree.

Renaming the index into place is the one atomic step there is, and the data must be there by then.
But the new data files usually have the names of the old. The way round is that those names include
the number of shards, which the index states. So the new checkpoint first goes live padded with an
empty shard, under names of its own. That frees the old names, and it then goes live under those.
"""

from __future__ import annotations

import errno
import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from csm.checkpoint.index import Gate, Index, index_path, shard_path
from csm.errors import from_exception


class Stage:
    """Scratch files beside a checkpoint, and the way from them to the checkpoint itself."""

    def __init__(self, prefix: str, gate: Gate) -> None:
        self._gate = gate
        index = changeable(index_path(prefix), gate)
        self._folder = index.parent
        self._prefix = str(index).removesuffix(".index")
        self._scratch: list[Path] = []
        self._folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def new_file(self) -> Iterator[BinaryIO]:
        """A scratch file, which is on the disk when the block ends."""
        path = self._scratch_path()
        with path.open("xb") as file:
            self._keep_permissions(path)
            yield file
            file.flush()
            os.fsync(file.fileno())

    def adopt(self, source: Path) -> Path:
        """A scratch file with the bytes of `source`, which stays as it is."""
        path = self._scratch_path()
        _duplicate(source, path)
        self._keep_permissions(path)
        return path

    def publish(self, index: Index, shards: Sequence[Path]) -> None:
        """Make `index` and the scratch files `shards` the checkpoint."""
        with _locked(self._folder) as folder:
            names = self._shard_names(len(shards))
            staged_index = self._stage_index(index)
            if os.path.lexists(index_path(self._prefix)) and any(map(os.path.lexists, names)):
                spare_count = next(n for n in count(len(shards) + 1) if self._is_unused(n))
                padded = [*shards, *[self._stage_bytes(b"")] * (spare_count - len(shards))]
                padded_index = Index(spare_count, index.big_endian, index.entries)
                self._go_live(self._stage_index(padded_index), padded, _duplicate, folder)
                try:
                    self._go_live(staged_index, shards, os.replace, folder)
                except OSError:
                    return  # the padded checkpoint is as good
            else:
                self._go_live(staged_index, shards, os.replace, folder)
            with suppress(OSError):
                self._remove_shards_but(names)

    def clear(self) -> None:
        for path in self._scratch:
            with suppress(OSError):
                path.unlink()

    def _go_live(
        self, index: Path, shards: Sequence[Path], place: Callable[[Path, Path], None], folder: int
    ) -> None:
        """The names that `shards` get must not be those that the live index uses."""
        names = self._shard_names(len(shards))
        try:
            for shard, name in zip(shards, names, strict=True):
                place(shard, name)
            _sync_folder(folder)
            index.replace(index_path(self._prefix))
        except BaseException:
            if index.exists():  # an interrupt may also come just after the rename
                self._scratch += names
            raise
        _sync_folder(folder)

    def _remove_shards_but(self, live: Sequence[Path]) -> None:
        pattern = re.escape(index_path(self._prefix).name.removesuffix(".index"))
        is_shard = re.compile(pattern + r"\.data-\d{5}-of-\d{5}").fullmatch
        for path in {*self._folder.iterdir()}.difference(live):
            if is_shard(path.name):
                path.unlink()

    def _shard_names(self, shard_count: int) -> list[Path]:
        names = [shard_path(self._prefix, shard, shard_count) for shard in range(shard_count)]
        return [changeable(name, self._gate) for name in names]

    def _is_unused(self, shard_count: int) -> bool:
        return not any(map(os.path.lexists, self._shard_names(shard_count)))

    def _stage_index(self, index: Index) -> Path:
        return self._stage_bytes(index.encode())

    def _stage_bytes(self, data: bytes) -> Path:
        with self.new_file() as file:
            file.write(data)
        return Path(file.name)

    def _scratch_path(self) -> Path:
        path = self._gate(Path(f"{self._prefix}.tmp-{os.urandom(6).hex()}"))
        self._scratch.append(path)
        return path

    def _keep_permissions(self, path: Path) -> None:
        with suppress(OSError):  # there may be no old checkpoint, or no permissions on this disk
            shutil.copymode(index_path(self._prefix), path)


@contextmanager
def staging(prefix: str, gate: Gate) -> Iterator[Stage]:
    try:
        stage = Stage(prefix, gate)
        try:
            yield stage
        finally:
            stage.clear()
    except (OSError, MemoryError) as cause:
        raise from_exception(cause).within(f"writing {prefix}") from None


def changeable(path: Path, gate: Gate) -> Path:
    """`path`, to rename over or remove. For a link, that changes its folder, not its target."""
    gate(path)
    return gate(path.parent) / path.name


def _duplicate(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # not every file system has hard links
        with source.open("rb") as original, target.open("xb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """Two writers taking turns step by step could leave one's index with the other's data."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # not every file system has locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing would leave it with a forked child
        os.close(descriptor)


def _sync_folder(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as cause:
        if cause.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
