"""Rows on their way from a table to a call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from csm.dtypes import Array
from csm.errors import Code, Error

Result = TypeVar("Result")


class BadRow(NamedTuple):
    """`line` counts from 1. In a binary file it counts rows, and there is no `text`."""

    line: int
    column: str
    problem: str
    text: str = ""


class Rows(NamedTuple):
    """`kept` columns hold Python values. The `bad` rows are not among the others."""

    lines: Array
    inputs: dict[str, Array]
    kept: dict[str, Array]
    bad: Sequence[BadRow] = ()

    def only(self, places: slice | Array) -> Rows:
        inputs, kept = ({k: x[places] for k, x in each.items()} for each in self[1:3])
        return Rows(self.lines[places], inputs, kept)


def objects(values: Sequence[object]) -> Array:
    return np.fromiter(values, object, len(values))


def joined(blocks: Sequence[Rows]) -> Rows:
    """A block with no rows may not know their shape."""
    first, *others = blocks = [x for x in blocks if len(x.lines)] or blocks[:1]
    if not others:
        return first
    return Rows(
        np.concatenate([x.lines for x in blocks]),
        {name: np.concatenate([x.inputs[name] for x in blocks]) for name in first.inputs},
        {name: np.concatenate([x.kept[name] for x in blocks]) for name in first.kept},
    )


def in_batches(blocks: Iterable[Rows], size: int) -> Iterator[Rows]:
    """All but the last have `size` rows. A table with no rows gives one empty batch."""
    waiting, count, is_first = list[Rows](), 0, True
    for block in blocks:
        waiting.append(block)
        if (count := count + len(block.lines)) >= size:
            rows, whole = joined(waiting), count - count % size
            yield from (rows.only(slice(start, start + size)) for start in range(0, whole, size))
            waiting, count, is_first = [rows.only(slice(whole, None))], count - whole, False
    if count or is_first:
        yield joined(waiting)


def sifted(
    attempt: Callable[[slice], Result], start: int, stop: int, refuse: Callable[[int, Error], None]
) -> Iterator[Result]:
    """The results of stretches of rows. An invalid one is halved, down to the rows to blame."""
    try:
        result = attempt(slice(start, stop))
    except Error as error:
        if error.code is not Code.INVALID_ARGUMENT or start == stop:
            raise
        if stop - start == 1:
            refuse(start, error)
            return
    else:
        yield result
        return
    yield from sifted(attempt, start, (start + stop) // 2, refuse)
    yield from sifted(attempt, (start + stop) // 2, stop, refuse)
