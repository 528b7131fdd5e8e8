"""Rows from the columns that Arrow has read, with no Python object for each number."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from csm.cli.tables.cells import is_float
from csm.cli.tables.layout import Layout
from csm.cli.tables.rows import Rows, objects
from csm.dtypes import Array, DType
from csm.errors import Error

LISTS = pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray


def type_for(dtype: DType) -> pa.DataType:
    """What text is parsed as. Narrowing it is left to `to_tensor`, which checks the range."""
    if dtype in (DType.string, DType.bool):
        return pa.binary() if dtype is DType.string else pa.bool_()
    return pa.float64() if is_float(dtype) else pa.int64()


def rows_of(layout: Layout, first_line: int, columns: Mapping[int, pa.Array]) -> Rows | None:
    """None if there may be a bad row among them."""
    try:
        inputs = {
            name: feed.tensor([feed.part(_to_numpy(columns[n])) for n in feed.columns])
            for name, feed in layout.feeds.items()
        }
    except (Error, ValueError):
        return None
    kept = {name: objects(python_values(columns[n])) for name, n in layout.kept.items()}
    return Rows(first_line + np.arange(len(columns[layout.used[0]])), inputs, kept)


def rows_of_text(layout: Layout, first_line: int, count: int, table: pa.Table) -> Rows | None:
    """`table` has the used columns. Arrow would make a number that is too large infinite."""
    columns = dict(zip(layout.used, [x.combine_chunks() for x in table.columns], strict=True))
    if table.num_rows != count or not (rows := rows_of(layout, first_line, columns)):
        return None
    floats = [rows.inputs[name] for name, feed in layout.feeds.items() if is_float(feed.dtype)]
    return None if any(np.isinf(tensor).any() for tensor in floats) else rows


def python_values(column: pa.Array) -> list[object]:
    is_quick = pa.types.is_string(column.type) or (
        pa.types.is_integer(column.type) and not column.null_count
    )
    return list(column.to_numpy(zero_copy_only=False).tolist() if is_quick else column.to_pylist())


def _to_numpy(column: pa.Array) -> Array:
    shape = [len(column)]
    while isinstance(column, LISTS):
        if isinstance(column, pa.FixedSizeListArray):
            lengths = {column.type.list_size}
        else:
            lengths = set(np.unique(np.diff(column.offsets.to_numpy())).tolist())
        if column.null_count or len(lengths) != 1:
            raise ValueError("its lists differ in length")
        shape.append(lengths.pop())
        column = column.flatten()
    if pa.types.is_string(column.type) or pa.types.is_binary(column.type):
        column = column.view(pa.binary())
        column = column.fill_null(b"") if column.null_count else column
    elif column.null_count and not pa.types.is_floating(column.type):
        raise ValueError("it has empty cells")
    array: Array = column.to_numpy(zero_copy_only=False).reshape(shape)
    return array
