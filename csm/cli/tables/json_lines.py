"""Read a file that has a JSON object on each line."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from csm.cli.input_files import parse_json
from csm.cli.tables.cells import Cells
from csm.cli.tables.layout import Layout, Request, folded
from csm.cli.tables.opening import Lines, count_lines, opened, split_lines
from csm.cli.tables.rows import BadRow, Rows
from csm.dtypes import DType
from csm.errors import Error, invalid

# The keys of the objects on these first lines are the table's columns.
_LINES_FOR_HEADER = 200
_folded = lru_cache(4096)(folded)


def read(request: Request) -> Iterator[Rows]:
    with opened(request.file) as stream:
        lines = Lines(request.file, stream)
        lines.give_back(first := lines.block())
        records, bad = _parse(split_lines(first)[:_LINES_FOR_HEADER], 0)
        if not records:
            problem = f", line {bad[0].line}: {bad[0].problem}" if bad else " is empty"
            raise invalid(f"{request.file}{problem}; each line must hold a JSON object")
        samples = {key: x for record in records.values() for key, x in record.items()}
        layout = Layout(request, _header(list(records.values())))
        while text := lines.block():
            rows = lines.suits_arrow and _parse_by_arrow(text, lines, layout, samples)
            yield rows or _rows(split_lines(text), lines, layout)


def _header(records: list[dict[str, Any]]) -> list[str]:
    """A later object may spell a key in another way."""
    header = list(records[0])
    known = set(map(_folded, header))
    later = {_folded(key): key for record in records for key in record}
    return header + [key for name, key in later.items() if name not in known]


def _parse(texts: list[str], before: int) -> tuple[dict[int, dict[str, Any]], list[BadRow]]:
    """The objects by their lines' numbers."""
    records, bad = {}, []
    for line, text in enumerate(texts, before + 1):
        if text := text.strip():
            try:
                if not isinstance(record := parse_json(text, "it"), dict):
                    raise invalid("it is not a JSON object")
                records[line] = record
            except Error as error:
                bad.append(BadRow(line, "", error.message, text))
    return records, bad


def _cell(record: dict[str, Any], key: str) -> Any:
    if key in record:
        return record[key]
    return next((x for other, x in record.items() if _folded(other) == _folded(key)), None)


def _rows(texts: list[str], lines: Lines, layout: Layout) -> Rows:
    before, lines.count = lines.count, lines.count + len(texts)
    records, bad = _parse(texts, before)
    columns = {n: [_cell(x, layout.header[n]) for x in records.values()] for n in layout.used}
    numbers = list(records)
    return layout.rows(
        numbers, columns, Cells(), lambda row: texts[numbers[row] - before - 1].strip(), bad
    )


def _parse_by_arrow(
    text: str, lines: Lines, layout: Layout, samples: dict[str, Any]
) -> Rows | None:
    """A column is taken to be nested like its sample. A null may hide a key's other spelling."""
    import pyarrow as pa
    from pyarrow import json as arrow_json

    from csm.cli.tables.arrow import rows_of_text, type_for

    def nested_like(sample: Any, dtype: DType) -> pa.DataType:
        if isinstance(sample, list):
            return pa.list_(nested_like(sample[0] if sample else None, dtype))
        return pa.string() if dtype is DType.string else type_for(dtype)

    dtypes = {n: feed.dtype for feed in layout.feeds.values() for n in feed.columns}
    for n in layout.kept.values():
        dtypes[n] = DType.string if isinstance(samples[layout.header[n]], str) else DType.int64
    keys = {n: layout.header[n] for n in layout.used}
    try:
        schema = pa.schema([(key, nested_like(samples[key], dtypes[n])) for n, key in keys.items()])
        table = arrow_json.read_json(
            pa.BufferReader(data := text.encode()),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
    except ValueError:
        return None
    count = count_lines(text)
    if any(table[key].null_count and text.count(f'"{key}":') != count for key in keys.values()):
        return None
    if rows := rows_of_text(layout, lines.count + 1, count, table):
        lines.count += count
    return rows
