"""Ops that read vocabulary files: one entry a line."""

import os
from operator import itemgetter, methodcaller

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import Code, Error, invalid
from csm.ops.context import Context
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.tables.table import StaticTable
from csm.ops.text._numbers import parse_numbers
from csm.ops.text.files import read_whole
from csm.ops.traits import Effect
from csm.proto.attrs import attr_bytes

_WHOLE_LINE, _LINE_NUMBER = -2, -1


@op(
    "InitializeTableFromTextFile(table_handle: &string, filename: string)",
    effect=Effect.WRITES,
    files="read",
)
@op(
    "InitializeTableFromTextFileV2(table_handle: resource, filename: string)",
    effect=Effect.WRITES,
    files="read",
)
def initialize_from_text_file(
    resource: object,
    filename: Array,
    *,
    context: Context,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
) -> None:
    table, name = expect(resource, StaticTable), _file_name(filename)
    if len(separator := attr_bytes(delimiter)) != 1:
        raise invalid(f"the delimiter must be one byte, not {delimiter!r}")
    _check_source(key_index, table.key_dtype, "keys")
    _check_source(value_index, table.value_dtype, "values")
    lines = _read_lines(name, context)
    if table.is_initialized and lines:
        return
    try:
        lines = _first_lines(lines, vocab_size)
        keys = _column(lines, key_index, separator, table.key_dtype, offset)
        values = _column(lines, value_index, separator, table.value_dtype, offset)
        with context.resources.editing():
            table.load(keys, values)
    except Error as error:
        raise error.within(os.fsdecode(name)) from None


def _file_name(filename: Array) -> bytes:
    name: bytes = scalar_of(filename, "filename")
    if not name:
        raise invalid("the vocabulary's file name is empty")
    return name


def _read_lines(name: bytes, context: Context) -> list[bytes]:
    lines = read_whole(name, context).removesuffix(b"\r").replace(b"\r\n", b"\n").split(b"\n")
    return lines if lines[-1] else lines[:-1]


def _first_lines(lines: list[bytes], count: int) -> list[bytes]:
    """`count` lines, or all for -1. None may be blank."""
    if count > len(lines):
        raise invalid(f"vocab_size is {count}, but there are only {len(lines)} lines")
    lines = lines if count < 0 else lines[:count]
    if not lines:
        raise Error(Code.OUT_OF_RANGE, "the vocabulary is empty")
    if b"" in lines:
        raise invalid(f"line {lines.index(b'') + 1} is empty")
    return lines


def _check_source(index: int, dtype: DType, role: str) -> None:
    if index < _WHOLE_LINE:
        raise invalid(f"the {role} cannot come from column {index}")
    if index == _LINE_NUMBER and dtype is not DType.int64:
        raise invalid(f"{role} that are line numbers must be int64, not {dtype}")
    if index == _WHOLE_LINE and dtype.numpy.kind not in "iO":
        raise invalid(f"{role} that are whole lines must be strings or integers, not {dtype}")


def _column(lines: list[bytes], index: int, separator: bytes, dtype: DType, offset: int) -> Array:
    if index == _LINE_NUMBER:
        return np.arange(offset, offset + len(lines), dtype=np.int64)
    if index != _WHOLE_LINE:
        rows = list(map(methodcaller("split", separator), lines))
        shortest = min(rows, key=len)
        if len(shortest) <= index:
            raise invalid(f"line {rows.index(shortest) + 1} has fewer than {index + 1} columns")
        lines = list(map(itemgetter(index), rows))
    tokens = np.array(lines, object)
    if dtype is DType.string:
        return tokens
    numbers = parse_numbers(tokens, dtype.numpy)
    # TensorFlow shifts no other type.
    return numbers + offset if dtype is DType.int32 else numbers
