"""The stages of a `Chain`.

A stage that is `per_row` deals in one value per row: it loads or maps such values, reduces rows to
them (`add_rows_float32`), or spreads them along their rows (`spread_float32`).
"""

from typing import NamedTuple

# With three loads for each, this many functions stay within the limits on stages and operands.
MAX_FUNCTIONS = 40
MAX_RANK = 8


class Load(NamedTuple):
    """An operand's elements in row-major order, by a shape and its strides in elements."""

    operand: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    per_row: bool


class Apply(NamedTuple):
    """One of `isa.MAPS`, over the results of earlier stages."""

    function: str
    sources: tuple[int, ...]
    itemsize: int
    per_row: bool
