"""Unpack a model's archive. Only plain files are made, and only inside a private folder."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO
from weakref import finalize

from csm.errors import Code, Error, data_loss, unimplemented
from csm.model_files.budget import Budget
from csm.writing.scratch import Scratch

MAX_MEMBERS = 100_000
MAX_DEPTH = 64
_CHUNK_BYTES = 1 << 20
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)

# A name, and the contents unless it is a folder or a device.
Member = tuple[str, IO[bytes] | None]


class Unpacked:
    """The archive's files lie in `folder` until this is removed or dropped."""

    def __init__(self, archive: Path, budget: Budget) -> None:
        scratch = Scratch(Path(tempfile.gettempdir()).resolve())
        self.folder = scratch.folder
        self.remove = finalize(self, scratch.remove)
        self._budget = budget
        self._room = self._limit = min(
            budget.memory_limit, shutil.disk_usage(self.folder).free // 2
        )
        try:
            self._unpack(archive)
        except BaseException:
            self.remove()
            raise

    def _unpack(self, archive: Path) -> None:
        try:
            with archive.open("rb") as file:
                is_zip = file.read(2) == b"PK"
            members = _zip_members(archive) if is_zip else self._tar_members(archive)
            for count, (name, contents) in enumerate(members):
                self._budget.poll()
                if count == MAX_MEMBERS:
                    raise Error(Code.RESOURCE_EXHAUSTED, f"it holds more than {MAX_MEMBERS} files")
                path = self._place(name)
                if contents:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with contents, path.open("wb") as copy:
                        copy.writelines(self._chunks(contents))
        except Error as error:
            raise error.within(str(archive)) from None
        except (*_DAMAGE, OSError) as cause:
            if getattr(cause, "errno", None):  # gzip and bz2 report damage as an OSError with none
                raise
            raise data_loss(f"{archive} is damaged or cut short: {cause}") from None

    def _place(self, name: str) -> Path:
        # Some Windows tools write their own separator.
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise _leads_out(name)
        if len(path.parts) > MAX_DEPTH:
            raise Error(Code.RESOURCE_EXHAUSTED, f"its folders are more than {MAX_DEPTH} deep")
        return self.folder / path

    def _chunks(self, contents: IO[bytes]) -> Iterator[bytes]:
        while chunk := contents.read(_CHUNK_BYTES):
            self._budget.poll()
            self._room -= len(chunk)
            if self._room < 0:
                raise Error(Code.RESOURCE_EXHAUSTED, f"it unpacks to more than {self._limit} bytes")
            yield chunk

    def _tar_members(self, path: Path) -> Iterator[Member]:
        with tarfile.open(path) as archive:
            for member in archive:
                try:
                    contents = archive.extractfile(member)  # for a link, those of its target
                except (KeyError, RecursionError):
                    raise _leads_out(member.name) from None
                yield member.name, contents
            # The compressed stream's checksum is at its very end.
            for _ in self._chunks(archive.fileobj):  # type: ignore[arg-type]
                pass


def _zip_members(path: Path) -> Iterator[Member]:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                is_folder = member.filename.endswith(("/", "\\"))
                yield member.filename, None if is_folder else archive.open(member.filename)
    except RuntimeError as cause:  # a password, or an unknown compression
        raise unimplemented(f"{cause}; unpack it with another tool") from None


def _leads_out(name: str) -> Error:
    return Error(Code.PERMISSION_DENIED, f"its member {name!r} leads out of the archive")
