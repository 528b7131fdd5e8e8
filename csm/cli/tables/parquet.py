"""Read and write Parquet files."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from csm.cli.array_files import portable_dtype
from csm.cli.tables.arrow import python_values, rows_of
from csm.cli.tables.cells import Cells
from csm.cli.tables.formats import format_of
from csm.cli.tables.layout import Layout, Request
from csm.cli.tables.opening import BLOCK_BYTES, opened
from csm.cli.tables.rows import Rows
from csm.dtypes import Array
from csm.errors import data_loss, invalid

# Stored sizes say little of a column that compresses well, so the first rows are weighed.
_FIRST_ROWS, _MOST_ROWS = 16, 1 << 14


@contextmanager
def _reading(file: Path) -> Iterator[parquet.ParquetFile]:
    with opened(file) as stream:
        try:
            yield parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError) as cause:
            raise data_loss(f"{file} is damaged, cut short, or not Parquet: {cause}") from None


def read(request: Request) -> Iterator[Rows]:
    with _reading(request.file) as table:
        layout, line = Layout(request, table.schema_arrow.names), 1
        names = {n: layout.header[n] for n in layout.used}

        batches = partial(table.iter_batches, columns=list(names.values()), use_threads=False)
        yield layout.rows([], dict.fromkeys(names, ()), Cells())
        if (sample := next(batches(_FIRST_ROWS), None)) is None:
            return
        for batch in batches(min(len(sample) * BLOCK_BYTES // (sample.nbytes + 1) + 1, _MOST_ROWS)):
            columns = {n: _plain(batch[name]) for n, name in names.items()}
            yield rows_of(layout, line, columns) or layout.rows(
                range(line, line + len(batch)),
                {n: python_values(column) for n, column in columns.items()},
                Cells(),
            )
            line += len(batch)


def _plain(column: pa.Array) -> pa.Array:
    """Times and decimals become text, which holds them exactly."""
    if isinstance(column, pa.ExtensionArray):
        return _plain(column.storage)
    if isinstance(column, pa.DictionaryArray):
        return _plain(column.dictionary_decode())
    return column.cast(pa.string()) if _goes_as_text(column.type) else column


def _goes_as_text(kind: pa.DataType) -> bool:
    tests = pa.types.is_timestamp, pa.types.is_date, pa.types.is_decimal, pa.types.is_large_string
    return any(test(kind) for test in tests)


def _kept_types(source: Request | None) -> dict[str, pa.DataType]:
    """A kept column is written with the type that it was read with."""
    if source is None or format_of(source.file) != "parquet":
        return {}
    with _reading(source.file) as table:
        schema = table.schema_arrow
    return {name: schema.types[n] for name, n in Layout(source, schema.names).kept.items()}


@contextmanager
def writing(
    file: BinaryIO, source: Request | None
) -> Iterator[Callable[[Mapping[str, Array]], None]]:
    """The first rows settle the other columns' types."""
    types, writer = _kept_types(source), None

    def write(columns: Mapping[str, Array]) -> None:
        nonlocal writer
        arrays = {}
        for name, tensor in columns.items():
            try:
                arrays[name] = _to_arrow(tensor, types.get(name))
            except (pa.ArrowException, OverflowError, TypeError) as cause:
                problem = f"the column {name!r} cannot be written as Parquet: {cause}"
                raise invalid(f"{problem}; write .jsonl") from None
            types[name] = arrays[name].type
        table = pa.table(arrays)
        writer = writer or stack.enter_context(
            parquet.ParquetWriter(file, table.schema, use_dictionary=False)
        )
        writer.write_table(table)

    with ExitStack() as stack:
        yield write


def _to_arrow(tensor: Array, kind: pa.DataType | None) -> pa.Array:
    flat = tensor.ravel()
    if flat.dtype.kind != "O":
        array = pa.array(flat.astype(portable_dtype(flat.dtype), copy=False))
    elif tensor.ndim == 1 and kind is not None and pa.types.is_nested(kind):
        array = pa.array(flat, kind)
    elif (array := pa.array(flat)).type == pa.null() and kind is None:
        array = array.cast(pa.string())
    elif array.type == pa.binary() and kind is None:
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.string())
    for axis in range(tensor.ndim - 1, 0, -1):
        offsets = np.arange(math.prod(tensor.shape[:axis]) + 1) * tensor.shape[axis]
        array = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), array)
    return array if kind is None or array.type == kind else array.cast(kind)
