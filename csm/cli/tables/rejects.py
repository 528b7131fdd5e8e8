"""What becomes of a table's bad rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from csm.cli.tables.formats import format_of, read_table
from csm.cli.tables.layout import Request
from csm.cli.tables.rows import BadRow, Rows, objects
from csm.cli.tables.writing import Columns, table_writer
from csm.errors import invalid


class Rejects:
    """With nowhere to `write` it, the first bad row is an error."""

    def __init__(self, source: Request, write: Callable[[Columns], None] | None = None) -> None:
        self.source, self._write = source, write
        self.are_allowed, self.count = write is not None, 0
        self.unit = "row" if format_of(source.file) in ("parquet", "records") else "line"

    def good_rows(self) -> Iterator[Rows]:
        for rows in read_table(self.source._replace(lists_every_bad_row=self.are_allowed)):
            if rows.bad:
                self.add(rows.bad)
            yield rows

    def add(self, rows: Sequence[BadRow]) -> None:
        if self._write is None:
            line, column, problem, _ = rows[0]
            place = f"{self.unit} {line}" + (f", column {column!r}" if column else "")
            advice = "--rejects FILE sets such rows aside"
            raise invalid(f"{self.source.file}, {place}: {problem}; {advice}")
        columns = {"line": np.array([row.line for row in rows], np.int64)}
        for field in BadRow._fields[1:]:
            texts = [getattr(row, field).encode(errors="backslashreplace") for row in rows]
            columns[field] = objects(texts)
        self._write(columns)
        self.count += len(rows)


@contextmanager
def rejecting(source: Request, file: Path | None) -> Iterator[Rejects]:
    """The file is written even if no row is bad, so that it never shows an earlier run's."""
    if file is None:
        yield Rejects(source)
        return
    with table_writer(file) as write:
        yield (rejects := Rejects(source, write))
        if not rejects.count:
            rejects.add([])
