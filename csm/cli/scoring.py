"""Call a model on the rows of a table."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from csm.cli.array_files import members
from csm.cli.batching import Answer, split_inputs
from csm.cli.loading import Callee
from csm.cli.output import progress
from csm.cli.tables.rejects import Rejects
from csm.cli.tables.rows import BadRow, Rows, in_batches, joined, sifted
from csm.errors import Error, invalid, listing
from csm.saved_model.specs import RaggedTensor, SparseTensor

# A model that has refused this many rows and taken none is being given something else wrong.
_MOST_REFUSALS_AT_FIRST = 100
_ONE_OUTPUT = np.ndarray, SparseTensor, RaggedTensor


class Scoring:
    """`values` go whole to every call."""

    def __init__(self, callee: Callee, values: Mapping[str, Any], rejects: Rejects) -> None:
        self._callee, self._values, self._rejects = callee, values, rejects
        self._refusals: list[Error] | None = []  # until a call has worked

    def whole(self) -> Answer:
        if self._rejects.are_allowed:
            self._refuse_other_rows()
        return self._call(joined(list(self._rejects.good_rows())))

    def batches(self, size: int) -> Iterator[Answer]:
        self._refuse_other_rows()
        specs = self._rejects.source.specs.values()
        can_halve = all(spec.shape is None or spec.shape[0] is None for spec in specs)
        for rows in progress(in_batches(self._rejects.good_rows(), size), "batches"):
            if self._rejects.are_allowed and can_halve:
                attempt, refuse = partial(self._attempt, rows), partial(self._refuse, rows)
                yield from starmap(_with_kept, sifted(attempt, 0, len(rows.lines), refuse))
            else:
                yield self._call(rows)
        if self._refusals:
            raise self._refusals[0]

    def _refuse_other_rows(self) -> None:
        if others := split_inputs(self._callee, self._values, 0):
            file = self._rejects.source.file
            raise invalid(f"to stay in step with its rows, {listing(others)} must be in {file}")

    def _call(self, rows: Rows) -> Answer:
        try:
            result = self._callee({**self._values, **rows.inputs})
        except Error as error:
            raise error.within(self._place(rows)) from None
        return _with_kept(result, rows)

    def _attempt(self, rows: Rows, stretch: slice) -> tuple[Any, Rows]:
        some = rows.only(stretch)
        result = self._callee({**self._values, **some.inputs})
        self._refusals = None
        return result, some

    def _refuse(self, rows: Rows, row: int, error: Error) -> None:
        if self._refusals is not None:
            self._refusals.append(error.within(self._place(rows.only(slice(row, row + 1)))))
            if len(self._refusals) == _MOST_REFUSALS_AT_FIRST:
                raise self._refusals[0]
        self._rejects.add([BadRow(int(rows.lines[row]), "", error.message)])

    def _place(self, rows: Rows) -> str:
        file, unit, lines = self._rejects.source.file, self._rejects.unit, rows.lines
        if len(lines) > 1:
            return f"{file}, {unit}s {lines[0]} to {lines[-1]}"
        return f"{file}, {unit} {lines[0]}" if len(lines) else f"{file}, which has no good rows"


def _with_kept(result: Any, rows: Rows) -> Answer:
    if rows.kept:
        outputs = {"output_0": result} if isinstance(result, _ONE_OUTPUT) else members(result)
        if twice := rows.kept.keys() & outputs.keys():
            raise invalid(f"{listing(twice)} cannot be kept: the model has an output of that name")
        result = rows.kept | outputs
    return Answer(result, len(rows.lines))
