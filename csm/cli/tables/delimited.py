"""Read CSV and TSV files."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from csm.cli.tables.cells import Cells
from csm.cli.tables.layout import Layout, Request
from csm.cli.tables.opening import LONGEST_LINE, Lines, count_lines, opened, split_lines
from csm.cli.tables.rows import BadRow, Rows
from csm.errors import Error, invalid

# A title, notes or empty lines may come before the header.
_MOST_LINES_BEFORE_HEADER = 20
_LAX_IN_ARROW = "\ufeff", "0x", "0X", "nan(", "NaN(", "NAN("


def read(request: Request) -> Iterator[Rows]:
    csv.field_size_limit(LONGEST_LINE)
    with opened(request.file) as stream:
        table = _Table(request, lines := Lines(request.file, stream))
        yield table.parse("")
        while text := lines.block():
            yield (lines.suits_arrow and table.parse_by_arrow(text)) or table.parse(text)


class _Table:
    def __init__(self, request: Request, lines: Lines) -> None:
        self._lines, first = lines, split_lines(lines.block())
        self._layout, self._dialect, lines.count = _find_header(request, first)
        self._cells = Cells(self._dialect["delimiter"])
        lines.give_back("".join(first[lines.count :]))

    def parse(self, text: str) -> Rows:
        """A quoted cell may run on past `text`, in which case more lines are taken."""
        own, before = split_lines(text), self._lines.count
        width, count = len(self._layout.header), len(own)
        named = max(n for n, title in enumerate(self._layout.header) if title.strip()) + 1
        reader = csv.reader(chain(own[:], self._further_lines(own)), strict=True, **self._dialect)
        records, spans, bad = [], [], []
        while (start := reader.line_num) < count:
            try:
                record, problem = next(reader), ""
            except csv.Error as cause:
                record, problem = [], f"its quotes do not pair up ({cause})"
            if not (problem or "".join(record).strip() or record == [""] * named == [""]):
                continue
            is_uneven = len(record) < named or "".join(record[width:]).strip()
            if is_uneven and not problem:
                problem = f"it has {len(record)} cells, but the header has {named}"
            if problem:
                written = "".join(own[start : reader.line_num]).rstrip("\r\n")
                bad.append(BadRow(before + start + 1, "", problem, written))
            else:
                records.append(record)
                spans.append(slice(start, reader.line_num))
        self._lines.count += reader.line_num
        return self._layout.rows(
            [before + span.start + 1 for span in spans],
            {n: [record[n] for record in records] for n in self._layout.used},
            self._cells,
            lambda row: "".join(own[spans[row]]).rstrip("\r\n"),
            bad,
        )

    def _further_lines(self, taken: list[str]) -> Iterator[str]:
        for line in iter(self._lines.line, ""):
            taken.append(line)
            yield line

    def parse_by_arrow(self, text: str) -> Rows | None:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        from csm.cli.tables.arrow import rows_of_text, type_for

        layout, mark, delimiter = self._layout, self._cells.mark, self._dialect["delimiter"]
        if not self._is_ordinary(text):
            return None
        types = {n: type_for(feed.dtype) for feed in layout.feeds.values() for n in feed.columns}
        types |= dict.fromkeys(layout.kept.values(), pa.string())
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data := text.encode()),
                arrow_csv.ReadOptions(
                    column_names=list(map(str, range(len(layout.header)))),
                    block_size=len(data) + 1,
                    use_threads=False,
                ),
                arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types={str(n): kind for n, kind in types.items()},
                    include_columns=list(map(str, layout.used)),
                    null_values=[""],
                    decimal_point=mark or ".",
                ),
            )
        except ValueError:
            return None
        count = count_lines(text)
        if rows := rows_of_text(layout, self._lines.count + 1, count, table):
            self._lines.count += count
            floats = [x.to_numpy() for x in table.columns if not mark and x.type == pa.float64()]
            if any((column % 1 > 0).any() for column in floats):
                self._cells.mark = "."
        return rows

    def _is_ordinary(self, text: str) -> bool:
        """Whether it has no empty row, and nothing that only Arrow would let pass."""
        delimiter = re.escape(self._dialect["delimiter"])
        if self._dialect["skipinitialspace"] or any(map(text.__contains__, _LAX_IN_ARROW)):
            return False
        if re.search(rf'\n[{delimiter} \t\r"]*\n', f"\n{text.removesuffix(chr(10))}\n"):
            return False
        pieces = text.split('"')
        stray = rf'"(?:(?<=[^{delimiter}\n"]")|[^{delimiter}\r\n"])'
        return len(pieces) % 2 == 1 and not re.search(stray, '"'.join(pieces[::2]))


def _find_header(request: Request, lines: list[str]) -> tuple[Layout, dict[str, Any], int]:
    """The first line that has the columns, how it is delimited, and the lines up to its end."""
    delimiters = "\t,;|" if ".tsv" in request.file.name.lower() else ",;\t|"
    failures: list[tuple[int, Error]] = []
    for start in range(min(len(lines), _MOST_LINES_BEFORE_HEADER)):
        readings = [x for mark in delimiters if (x := _reading(islice(lines, start, None), mark))]
        if not readings:
            continue
        header, dialect, count = max(readings, key=lambda reading: len(reading[0]))
        try:
            return Layout(request, header), dialect, start + count
        except Error as error:
            failures.append((len(header), error))
    if not failures:
        raise invalid(f"{request.file} needs a first line that names its columns")
    raise max(failures, key=lambda failure: failure[0])[1]


def _reading(lines: Iterator[str], delimiter: str) -> tuple[list[str], dict[str, Any], int] | None:
    first = next(lines)
    is_spaced = 0 < first.count(delimiter) == first.count(f"{delimiter} ")
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": is_spaced}
    with suppress(csv.Error):
        header = next(reader := csv.reader(chain([first], lines), strict=True, **dialect))
        if "".join(header).strip():
            return header, dialect, reader.line_num
    return None
