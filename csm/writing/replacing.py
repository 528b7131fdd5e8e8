"""Write one file, so that a failure leaves the old one whole and only its contents change."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from csm.system.files import allocate
from csm.writing.access import creating, have_same_owners
from csm.writing.scratch import Scratch

_MOST_LINKS = 40
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(output: Path, *like: Path, follow_links: bool = True) -> Iterator[BinaryIO]:
    """A seekable file, whose contents go to `output`, or to where it links, once they are whole.

    If `output` is new, it gets the permissions of the first of `like` that exists.
    """
    target = Path(os.path.realpath(output)) if follow_links else output
    try:
        if target.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if follow_links and target.is_symlink():
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        is_fixed = _is_there(target) and not os.access(target.parent, os.W_OK)
        if is_fixed or (follow_links and is_stream(output)):
            with tempfile.TemporaryFile() as spool:
                yield spool
                _pour(spool, output)
        else:
            with Scratch(target.parent) as scratch:
                with creating(draft := scratch.folder / "draft", target, *like) as file:
                    yield file
                if not _take_place(draft, target):
                    with draft.open("rb") as whole:
                        _pour(whole, target)
    except OSError as cause:
        if cause.errno:
            cause.filename = output
        raise


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which must never be renamed over."""
    return _descriptor(path) is not None or (
        path.exists() and not (path.is_file() or path.is_dir())
    )


def is_standard_output(path: Path) -> bool:
    return _descriptor(path) == 1


def _descriptor(path: Path) -> int | None:
    """The number that a path such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _is_there(target: Path) -> bool:
    return target.is_file() and not target.is_symlink()


def _take_place(draft: Path, target: Path) -> bool:
    """False if that would change the file's owner, or if it is mounted there."""
    if _is_there(target) and not have_same_owners(draft, target):
        return False
    try:
        draft.replace(target)
    except OSError as cause:
        if cause.errno != errno.EBUSY:
            raise
        return False
    return True


def _pour(source: BinaryIO, output: Path) -> None:
    size = source.seek(0, os.SEEK_END)
    source.seek(0)
    if (descriptor := _descriptor(output)) is not None:
        sys.stdout.flush()
        # Opening it anew would lose its position, which matters to `>>`.
        with open(descriptor, "wb", closefd=False) as file:
            shutil.copyfileobj(source, file)
        return
    with os.fdopen(os.open(output, os.O_WRONLY), "wb") as file:
        if is_regular := output.is_file():
            _reserve(file.fileno(), size)
        shutil.copyfileobj(source, file)
        if is_regular:
            file.truncate()
            os.fsync(file.fileno())


def _reserve(descriptor: int, size: int) -> None:
    """Meet a full disk before the first old byte is overwritten."""
    before = os.fstat(descriptor).st_size
    try:
        if size > before:
            allocate(descriptor, before, size - before)
    except OSError as cause:
        if cause.errno in _NO_ROOM:
            with suppress(OSError):
                os.ftruncate(descriptor, before)
            raise
