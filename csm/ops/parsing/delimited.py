"""The op that parses CSV records."""

from itertools import pairwise

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import Error, invalid
from csm.ops.facts import Fact
from csm.ops.numeric import READABLE
from csm.ops.parsing._csv import split_records
from csm.ops.registry import op
from csm.ops.text._numbers import parse_numbers
from csm.ops.text._strings import lengths
from csm.proto.attrs import attr_bytes


def _one_per_field(records: Fact, defaults: list[Fact]) -> list[Shape]:
    return [records.shape] * len(defaults)


@op(
    "DecodeCSV(records: string, record_defaults: *OUT_TYPE) -> output: *OUT_TYPE",
    shape=_one_per_field,
    dtypes={"OUT_TYPE": (*READABLE, DType.string)},
)
def decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: tuple[int, ...] = (),
) -> list[Array]:
    if len(delimiter := attr_bytes(field_delim)) != 1:
        raise invalid(f"field_delim must be one byte, not {field_delim!r}")
    if len(select_cols) not in (0, len(defaults)):
        raise invalid("select_cols must name one column for each default")
    if any(left >= right for left, right in pairwise((-1, *select_cols))):
        raise invalid(f"select_cols must rise from 0 or more, unlike {select_cols}")
    table = split_records(records, len(defaults), delimiter[0], use_quote_delim, select_cols)
    given = lengths(table, False) > 0
    if na_value:
        given &= table != np.array(attr_bytes(na_value), object)
    columns = []
    for index, default in enumerate(defaults):
        try:
            columns.append(_convert(table[index], given[index], default).reshape(records.shape))
        except Error as error:
            raise error.within(f"field {index}") from None
    return columns


def _convert(fields: Array, given: Array, default: Array) -> Array:
    if default.ndim > 1 or default.size > 1:
        raise invalid("its default must be one value, or empty if it is required")
    if given.all():
        return fields if default.dtype.hasobject else parse_numbers(fields, default.dtype)
    if default.size == 0:
        raise invalid(f"it is required, but record {given.argmin()} lacks it")
    column = default.repeat(len(fields))
    column[given] = _convert(fields[given], given[given], default)
    return column
