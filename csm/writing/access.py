"""Give a new file the owner, mode and access lists of the one whose place it takes."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from csm.system.files import copy_access_lists


@contextmanager
def creating(path: Path, *old: Path) -> Iterator[BinaryIO]:
    """A new file, which is on the disk when the block ends.

    From the start it is no more readable than the first of `old` that exists.
    """
    like = next(filter(os.path.exists, old), None)
    mode = 0o666 if like is None else 0o600
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if like is not None:
            copy_access(like, path)
        yield file
        file.flush()
        os.fsync(file.fileno())


def copy_access(old: Path, new: Path) -> None:
    """As far as this process may. A group that takes the old one's place gains nothing by it."""
    try:
        before = old.stat()
    except FileNotFoundError:
        return
    for owner in (before.st_uid, -1):
        with suppress(OSError):  # only root gives files away, and only to users that it knows
            os.chown(new, owner, before.st_gid)
            break
    after, mode = new.stat(), stat.S_IMODE(before.st_mode)
    if after.st_uid != before.st_uid:
        mode &= ~stat.S_ISUID
    if after.st_gid == before.st_gid:
        copy_access_lists(old, new)
    else:
        mode &= ~(stat.S_ISGID | stat.S_IRWXG) | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # not every file system has modes
        new.chmod(mode)


def have_same_owners(first: Path, second: Path) -> bool:
    return len({(status.st_uid, status.st_gid) for status in (first.stat(), second.stat())}) == 1
