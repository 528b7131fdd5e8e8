"""Open a table's file, which may be compressed."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from csm.cli.tables.formats import ARROW
from csm.errors import data_loss, from_exception, invalid
from csm.model_files.formats import refuse_lfs_pointer
from csm.model_files.tfrecords import record_size

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 1 << 26
_GZIP = b"\x1f\x8b\x08"


@contextmanager
def opened(file: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with file.open("rb") as stream:
            refuse_lfs_pointer(file, head := stream.peek(64)[:64])
            is_compressed = head.startswith(_GZIP) and record_size(head) is None
            yield gzip.GzipFile(fileobj=stream) if is_compressed else stream
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeDecodeError) as cause:
        raise data_loss(f"{file} is damaged or cut short: {cause}") from None
    except OSError as cause:  # or a writer further up would take it for its own
        raise from_exception(cause) from None


class Lines:
    """A text file's lines, with their endings. `count` is how many have been taken."""

    def __init__(self, file: Path, stream: io.BufferedReader | gzip.GzipFile) -> None:
        encoding = json.detect_encoding(stream.peek(4)[:4])
        # A byte that is not text spoils only the cell that it is in.
        self._text: IO[str] = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        self._file, self._ahead, self._is_large = file, "", False
        self.count = 0

    def block(self) -> str:
        """Whole lines, which the caller counts. It is empty at the end."""
        text, self._ahead = self._ahead or self._text.read(BLOCK_BYTES), ""
        self._is_large = self._is_large or len(text) >= BLOCK_BYTES
        return text if text.endswith("\n") else text + self.line()

    def line(self) -> str:
        if len(line := self._text.readline(LONGEST_LINE)) == LONGEST_LINE:
            raise invalid(f"{self._file} has a line of more than {LONGEST_LINE} characters")
        return line

    def give_back(self, text: str) -> None:
        self._ahead = text

    @property
    def suits_arrow(self) -> bool:
        """A small file is read in less time than Arrow takes to import."""
        return self._is_large and ARROW.is_installed()


def split_lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def count_lines(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))
