"""Private folders for work in progress. The next writer reclaims those whose writer was killed.

A writer holds a lock on its folder, which the kernel drops when the process ends. A network disk
may not show one machine's locks to another, so a folder's name also says which kernel made it.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from csm.system.files import lock_keeper

_NAME = re.compile(r"\.csm-([0-9a-f]{8}-)?[0-9a-f]{12}")
# After this long, an unlocked folder is taken for dead whoever made it.
_STALE_SECONDS = 24 * 3600
# Listing a crowded folder before each write would make filling it quadratic.
_CROWD, _SECONDS_BETWEEN_SWEEPS = 5000, 60
_next_sweep: dict[Path, float] = {}


class Scratch:
    """A new folder in `parent`, which only its owner can enter."""

    def __init__(self, parent: Path) -> None:
        reclaim(parent)
        self._owner = os.getpid()
        self._lock: int | None = None
        while self._lock is None:  # another writer may reclaim it before it is locked
            self.folder = parent / f".csm-{_kernel()}{os.urandom(6).hex()}"
            try:
                self.folder.mkdir(0o700)
                with suppress(FileNotFoundError, BlockingIOError):
                    self._lock = _lock(self.folder, is_own=True)
            except BaseException:
                with suppress(OSError):
                    self.folder.rmdir()
                raise

    def __enter__(self) -> Scratch:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            try:
                if os.getpid() == self._owner:  # a forked child leaves it for its parent
                    _remove_tree(self.folder)
            finally:
                os.close(lock)


def is_scratch(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def reclaim(parent: Path) -> None:
    """Remove what dead writers left in `parent`."""
    if time.monotonic() < _next_sweep.get(parent, 0):
        return
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(parent)  # noqa: PTH208 (several times as fast)
    if len(names) > _CROWD:
        _next_sweep[parent] = time.monotonic() + _SECONDS_BETWEEN_SWEEPS
    for name in filter(_NAME.fullmatch, names):
        with suppress(OSError):  # it is in use, or another user's
            lock = _lock(parent / name, is_own=False)
            try:
                is_stale = time.time() - os.fstat(lock).st_mtime > _STALE_SECONDS
                if is_stale or name.startswith(f".csm-{_kernel()}"):
                    _remove_tree(parent / name)
            finally:
                os.close(lock)


def _lock(folder: Path, is_own: bool) -> int:
    """Where the disk has no locks, a writer goes without, and so nothing can be reclaimed."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as cause:
            if isinstance(cause, BlockingIOError) or not is_own:
                raise
        folder.lstat()  # whoever had the lock before may have removed it
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def _remove_tree(top: Path) -> None:
    """As far as it can be. A model that was replaced may have had read-only folders."""
    with suppress(OSError):
        for parent, names, _ in os.walk(top):
            for folder in (Path(parent, name) for name in names):
                if not folder.is_symlink() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                    with suppress(OSError):
                        folder.chmod(0o700)
        shutil.rmtree(top, ignore_errors=True)


@cache
def _kernel() -> str:
    return f"{zlib.crc32(lock_keeper()):08x}-"
