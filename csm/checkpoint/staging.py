"""Replace a checkpoint's files so that at every moment the index and its data files agree.

Renaming the index into place is the one atomic step there is, and the data must be there by then.
But the new data files usually have the names of the old. The way round is that those names include
the number of shards, which the index states. So the new checkpoint first goes live padded with an
empty shard, under names of its own. That frees the old names, and it then goes live under those.

An index that is a symlink gives the checkpoint two prefixes, and data files go beside both.
"""

from __future__ import annotations

import errno
import fcntl
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from csm.checkpoint.index import Gate, Index, index_path, shard_path
from csm.errors import from_exception
from csm.writing.access import copy_access, creating
from csm.writing.replacing import replacing
from csm.writing.scratch import Scratch

SHARD_ENDING = r"\.data-\d{5}-of-\d{5}"


class Stage:
    """Scratch files beside a checkpoint, and the way from them to the checkpoint itself.

    The new files get the permissions of the old, or of `like` if there are none.
    """

    def __init__(self, prefix: str, gate: Gate, like: Sequence[Path]) -> None:
        self._gate = gate
        named = changeable(index_path(prefix), gate)
        named.parent.mkdir(parents=True, exist_ok=True)
        self._index = changeable(Path(os.path.realpath(named)), gate)
        indexes = [each for each in (named, self._index) if each.name.endswith(".index")]
        self._prefixes = {
            os.path.realpath(each.parent) + os.sep + each.name.removesuffix(".index")
            for each in indexes
        }
        self._index_like = [self._index, *like]
        self._data_like = [*sorted(self._shards())[:1], self._index, *like]
        self._numbers = count()
        self._strays: list[Path] = []
        self._scratch = Scratch(self._index.parent)

    def new_file(self) -> AbstractContextManager[BinaryIO]:
        """A scratch data file, which is on the disk when the block ends."""
        return creating(self._scratch_path(), *self._data_like)

    def adopt(self, source: Path) -> Path:
        """A scratch data file with the bytes of `source`, which stays where it is."""
        path = self._scratch_path()
        try:
            os.link(source, path)
        except OSError:  # not every file system has hard links
            with source.open("rb") as original, creating(path, *self._data_like, source) as copy:
                shutil.copyfileobj(original, copy)
        else:
            if old := next(filter(os.path.exists, self._data_like), None):
                copy_access(old, path)
        return path

    def publish(self, index: Index, shards: Sequence[Path]) -> None:
        """Make `index` and the scratch files `shards` the checkpoint."""
        with _locked(self._index.parent) as folder:
            names = self._shard_names(len(shards))
            staged_index = self._stage(index.encode())
            if self._index.exists() and not self._is_unused(len(shards)):
                spare_count = next(n for n in count(len(shards) + 1) if self._is_unused(n))
                padded = [*map(self.adopt, shards)]
                padded += [self._stage(b"") for _ in range(spare_count - len(shards))]
                padded_index = Index(spare_count, index.big_endian, index.entries)
                self._go_live(self._stage(padded_index.encode()), padded, folder)
                try:
                    self._go_live(staged_index, shards, folder)
                except OSError:
                    return  # the padded checkpoint is as good
            else:
                self._go_live(staged_index, shards, folder)
            with suppress(OSError):
                for path in self._shards().difference(*names):
                    path.unlink()

    def clear(self) -> None:
        for path in self._strays:
            with suppress(OSError):
                path.unlink()
        self._scratch.remove()

    def _go_live(self, index: Path, shards: Sequence[Path], folder: int) -> None:
        """The names that `shards` get must not be those that the live index uses."""
        places = [{*map(self._place, names)} for names in self._shard_names(len(shards))]
        try:
            for shard, (first, *others) in zip(shards, places, strict=True):
                for place in others:
                    _move(self.adopt(shard), place)
                _move(shard, first)
            _sync_folder(folder)
            index.replace(self._index)
        except BaseException:
            if index.exists():  # an interrupt may also come just after the rename
                self._strays += [place for each in places for place in each]
            raise
        _sync_folder(folder)

    def _place(self, name: Path) -> Path:
        """Where a data file really goes. One that is on loan from another checkpoint is spared."""
        real = Path(os.path.realpath(name))
        lender = index_path(re.sub(f"{SHARD_ENDING}$", "", str(real)))
        is_on_loan = lender.exists() and Path(os.path.realpath(lender)) != self._index
        return name if is_on_loan else real

    def _shards(self) -> set[Path]:
        found = set()
        for index in map(index_path, self._prefixes):
            is_shard = re.compile(re.escape(index.name.removesuffix(".index")) + SHARD_ENDING)
            found |= {path for path in index.parent.iterdir() if is_shard.fullmatch(path.name)}
        return found

    def _shard_names(self, shard_count: int) -> list[list[Path]]:
        """For each shard, its name under each prefix."""
        return [
            [
                changeable(shard_path(each, shard, shard_count), self._gate)
                for each in self._prefixes
            ]
            for shard in range(shard_count)
        ]

    def _is_unused(self, shard_count: int) -> bool:
        return not any(
            os.path.lexists(x) for names in self._shard_names(shard_count) for x in names
        )

    def _stage(self, data: bytes) -> Path:
        with creating(path := self._scratch_path(), *self._index_like) as file:
            file.write(data)
        return path

    def _scratch_path(self) -> Path:
        return self._scratch.folder / str(next(self._numbers))


@contextmanager
def staging(prefix: str, gate: Gate, like: Sequence[Path] = ()) -> Iterator[Stage]:
    try:
        stage = Stage(prefix, gate, like)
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


def _move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as cause:
        if cause.errno != errno.EXDEV:  # a link may lead to another disk
            raise
        with source.open("rb") as original, replacing(target, source) as copy:
            shutil.copyfileobj(original, copy)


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
