"""Which of a table's columns feed which inputs."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from csm.cli.tables.cells import Cells, encoded
from csm.cli.tables.rows import BadRow, Rows, objects, sifted
from csm.dtypes import Array, DType, Shape, format_shape, shapes_agree, zeros
from csm.errors import Error, invalid, listing
from csm.saved_model.conversion import to_tensor
from csm.saved_model.specs import TensorSpec


class Request(NamedTuple):
    """`chosen` has the columns that an input was given: none, if it was given just the file."""

    file: Path
    specs: Mapping[str, TensorSpec]
    chosen: Mapping[str, Sequence[str]]
    keep: Sequence[str] = ()
    lists_every_bad_row: bool = False


class _Enough(Exception):
    """A bad row has been found, and no later one matters."""


def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


class Feed:
    """One input, and the places of its columns. Its first row settles any unknown sizes."""

    def __init__(self, spec: TensorSpec, columns: Sequence[int]) -> None:
        self.dtype, self.columns = spec.dtype, columns
        self.row_shape: Shape = None if spec.shape is None else spec.shape[1:]
        has_many = any(size not in (1, None) for size in self.row_shape or ())
        self.needs_lists = has_many and len(columns) == 1
        self.takes_lists = self.needs_lists or self.dtype is not DType.string

    def part(self, values: Any) -> Array:
        """One column's share of the input."""
        tensor = to_tensor(values, self.dtype)
        if len(self.columns) == 1:
            return self._shaped(tensor)
        if tensor.ndim != 1:
            raise invalid("expected one value, but got a list")
        return tensor

    def tensor(self, parts: Sequence[Array]) -> Array:
        return parts[0] if len(parts) == 1 else self._shaped(np.stack(parts, 1))

    def fitting(self, found: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of a row that was given in this one, which may be flat."""
        if shapes_agree(self.row_shape, found):
            return found
        sizes, count = [1 if n is None else n for n in self.row_shape or ()], math.prod(found)
        if len(found) > 1 or math.prod(sizes) != count:
            shapes = format_shape(self.row_shape), format_shape(found)
            raise invalid("expected a row of shape {}, but got {}".format(*shapes))
        return tuple(sizes)

    def _shaped(self, tensor: Array) -> Array:
        if not len(tensor):
            return tensor.reshape(0, *[1 if n is None else n for n in self.row_shape or ()])
        self.row_shape = self.fitting(tensor.shape[1:])
        return tensor.reshape(len(tensor), *self.row_shape)


class Layout:
    """Making one raises unless the header has all that is asked for."""

    def __init__(self, request: Request, header: Sequence[str]) -> None:
        self.header, self._request = header, request
        self._folded = list(map(folded, header))
        self.kept = {name: self._column(name) for name in request.keep}
        self.feeds = {name: self._feed(name, spec) for name, spec in request.specs.items()}
        fed = [column for feed in self.feeds.values() for column in feed.columns]
        self.used = sorted({*self.kept.values(), *fed})

    def _find(self, name: str) -> int | None:
        found = [n for n, title in enumerate(self.header) if title == name]
        found = found or [n for n, title in enumerate(self._folded) if title == folded(name)]
        if len(found) > 1:
            raise invalid(f"{self._request.file} has {len(found)} columns named {name!r}")
        return found[0] if found else None

    def _column(self, name: str, advice: str = "") -> int:
        if (column := self._find(name)) is None:
            found = f"but has the columns {listing(title[:60] for title in self.header)}"
            raise invalid(f"{self._request.file} has no {name!r}, {found}{advice}")
        return column

    def _feed(self, name: str, spec: TensorSpec) -> Feed:
        if chosen := self._request.chosen.get(name):
            columns = list(map(self._column, chosen))
        elif self._find(name) is None and (numbered := self._numbered(name)):
            columns = numbered
        elif self._find(name) is None and chosen is not None:
            columns = self._all_but_the_kept()
        else:
            advice = f"; choose its columns with -i '{name}=@{self._request.file}[A,B,...]'"
            columns = [self._column(name, advice)]
        feed = Feed(spec, columns)
        try:
            if len(columns) > 1:
                feed.fitting((len(columns),))
        except Error as error:
            titles = listing(self.header[n] for n in columns)
            raise error.within(f"{self._request.file}, columns {titles} as {name!r}") from None
        return feed

    def _numbered(self, name: str) -> list[int]:
        """The columns `x_0`, `x_1` and so on, which may count from 1."""
        pattern = re.compile(rf"{re.escape(folded(name))}[_.\[]?(\d{{1,9}})\]?")
        matches = enumerate(map(pattern.fullmatch, self._folded))
        found = sorted((int(match[1]), column) for column, match in matches if match)
        numbers = [number for number, _ in found]
        is_whole = any(numbers == list(range(n, n + len(found))) for n in (0, 1))
        return [column for _, column in found] if is_whole else []

    def _all_but_the_kept(self) -> list[int]:
        columns = [
            n for n, title in enumerate(self._folded) if title and n not in self.kept.values()
        ]
        if all(re.fullmatch(r"[-+\d.,\s]*(e[-+]?\d+)?", self.header[n].lower()) for n in columns):
            raise invalid(f"{self._request.file} needs a first line that names its columns")
        return columns

    def rows(
        self,
        lines: Sequence[int],
        columns: Mapping[int, Sequence[Any]],
        cells: Cells,
        text_of: Callable[[int], str] = lambda _: "",
        unparsed: Sequence[BadRow] = (),
    ) -> Rows:
        """`columns` has the cells of those that are `used`, and `text_of` gives a row's text."""
        bad: dict[int, BadRow] = {}

        def convert(column: int, function: Callable[[Sequence[Any]], Array]) -> Array:
            """A bad cell leaves a blank, until its row is dropped."""

            def refuse(row: int, error: Error) -> None:
                title = self.header[column]
                bad.setdefault(row, BadRow(lines[row], title, error.message, text_of(row)))
                if not self._request.lists_every_bad_row:
                    raise _Enough

            def attempt(stretch: slice) -> tuple[slice, Array]:
                return stretch, function(columns[column][stretch])

            parts = list(sifted(attempt, 0, len(lines), refuse)) or [attempt(slice(0))]
            whole = zeros((len(lines), *parts[0][1].shape[1:]), parts[0][1].dtype)
            for stretch, part in parts:
                whole[stretch] = part
            return whole

        def part(feed: Feed, given: Sequence[Any]) -> Array:
            return feed.part(cells.values(given, feed.dtype, feed.takes_lists))

        try:
            inputs = {
                name: feed.tensor([convert(column, partial(part, feed)) for column in feed.columns])
                for name, feed in self.feeds.items()
            }
            kept = {name: convert(column, _as_kept) for name, column in self.kept.items()}
        except _Enough:
            ((row, found),) = bad.items()
            earlier = {n: column[:row] for n, column in columns.items()}
            return self.rows(lines[:row], earlier, cells, text_of, [*unparsed, found])
        rows = Rows(np.array(lines, np.int64), inputs, kept)
        if bad:
            rows = rows.only(np.delete(np.arange(len(lines)), list(bad)))
        return rows._replace(bad=sorted([*unparsed, *bad.values()]))


def _as_kept(cells: Sequence[Any]) -> Array:
    encoded("".join([cell for cell in cells if type(cell) is str]))
    return objects(cells)
