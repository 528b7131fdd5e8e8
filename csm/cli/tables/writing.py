"""Write results as a table, with a row for each input row."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from csm.cli.json_text import is_plain, item_json, items_json, rows_json
from csm.cli.output import to_json
from csm.cli.tables.layout import Request
from csm.dtypes import Array
from csm.errors import invalid, listing
from csm.writing.replacing import replacing

Columns = Mapping[str, Array]

# A spreadsheet would evaluate a cell that starts so, unless it is just a number.
_FORMULA = re.compile(rb"[\t\r]|\s*[-+=@]")
_NUMBER = re.compile(rb"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?")
_NEEDS_QUOTES = re.compile(rb'[",;\t\r\n]')


@contextmanager
def table_writer(
    output: Path, source: Request | None = None
) -> Iterator[Callable[[Columns], None]]:
    """Its name gives the format, which is JSON lines for any other. `source` is the table read."""
    suffix = output.suffix.lower()
    with replacing(output) as file:
        if suffix == ".parquet":
            from csm.cli.tables.parquet import writing

            with writing(file, source) as write:
                yield write
        elif suffix in (".csv", ".tsv"):
            yield _Delimited(file, b"," if suffix == ".csv" else b"\t").write
        else:
            yield lambda columns: _write_json_lines(file, columns)


def _write_json_lines(file: BinaryIO, columns: Columns) -> None:
    fields = [item_json(name).replace(b"%", b"%%") + b":%b" for name in columns]
    rows = zip(*map(rows_json, columns.values()), strict=True)
    file.write(b"".join(map((b"{%b}\n" % b",".join(fields)).__mod__, rows)))


class _Delimited:
    """An output with several values to a row has a column for each: `y_0`, `y_1` and so on."""

    def __init__(self, file: BinaryIO, delimiter: bytes) -> None:
        self._file, self._delimiter, self._has_header = file, delimiter, False

    def write(self, columns: Columns) -> None:
        flat = {name: x.reshape(len(x), math.prod(x.shape[1:])) for name, x in columns.items()}
        if not self._has_header:
            self._file.write(self._delimiter.join(_text_cells(_titles(flat))) + b"\n")
            self._has_header = True
        parts = [part for matrix in flat.values() if matrix.size for part in self._parts(matrix)]
        rows = [row or b'""' for row in map(self._delimiter.join, zip(*parts, strict=True))]
        self._file.write(b"\n".join([*rows, b""]))

    def _parts(self, matrix: Array) -> list[list[bytes]]:
        """Each has some text for every row."""
        if not is_plain(matrix):
            return [_text_cells(column.tolist()) for column in matrix.T]
        text = items_json(matrix)[1:-1].replace(b'"', b"").replace(b",", self._delimiter)
        return [text.split(b"]%b[" % self._delimiter)]


def _titles(columns: Columns) -> list[str]:
    titles = [
        name if matrix.shape[1] == 1 else f"{name}_{n}"
        for name, matrix in columns.items()
        for n in range(matrix.shape[1])
    ]
    if twice := [title for title, count in Counter(titles).items() if count > 1]:
        raise invalid(f"two columns would both be named {listing(twice)}; write .jsonl")
    return titles


def _text_cells(values: Sequence[Any]) -> list[bytes]:
    if (kinds := set(map(type, values))) == {int}:
        return [b"%d" % value for value in values]
    is_text = kinds == {bytes} and _is_utf8(b"\n".join(values))
    texts = list(values if is_text else map(str.encode if kinds == {str} else _text, values))
    whole = b"\n".join([b"", *texts])
    is_bare = whole.count(b"\n") == len(texts) and not any(map(whole.__contains__, b'",;\t\r'))
    return texts if is_bare and not re.search(rb"\n[-+=@\s]", whole) else list(map(_cell, texts))


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or isinstance(to_json(data), str)


def _text(value: object) -> bytes:
    value = to_json(value)
    if value is None or isinstance(value, str):
        return (value or "").encode()
    return item_json(value)


def _cell(text: bytes) -> bytes:
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = b"'" + text
    return b'"%b"' % text.replace(b'"', b'""') if _NEEDS_QUOTES.search(text) else text
