"""The stages of a `Chain`.

A stage that is `per_row` deals in one value per row: it loads or maps such values, reduces rows to
them (`add_rows_float32`), or spreads them along their rows (`spread_float32`).
"""

# With three loads for each, this many functions stay within the limits on stages and operands.
MAX_FUNCTIONS = 40
MAX_RANK = 8
_Walk = tuple[tuple[int, ...], tuple[int, ...]]


class Load:
    """An operand's elements in row-major order, by a shape and its strides in elements."""

    def __init__(self, operand: int, walk: _Walk, itemsize: int, per_row: bool) -> None:
        self.operand = operand
        self.shape, self.strides = walk
        self.itemsize = itemsize
        self.per_row = per_row


class Apply:
    """One of `isa.MAPS`, over the results of earlier stages."""

    def __init__(
        self, function: str, sources: tuple[int, ...], itemsize: int, per_row: bool
    ) -> None:
        self.function = function
        self.sources = sources
        self.itemsize = itemsize
        self.per_row = per_row
