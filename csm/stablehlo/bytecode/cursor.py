"""The numbers, lists and sections that bytecode is made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from csm.errors import Error, data_loss

Item = TypeVar("Item")


def damaged(problem: str) -> Error:
    return data_loss(f"its StableHLO module is damaged: {problem}")


def entry(table: Sequence[Item], index: int) -> Item:
    if index >= len(table):
        raise damaged(f"it refers to entry {index} of a table of {len(table)}")
    return table[index]


class Cursor:
    """Reads `data` from `position` to `end`, and never beyond."""

    __slots__ = ("data", "end", "position")

    def __init__(self, data: bytes, position: int, end: int) -> None:
        self.data, self.position, self.end = data, position, end

    def __bool__(self) -> bool:
        return self.position < self.end

    def copy(self) -> Cursor:
        return Cursor(self.data, self.position, self.end)

    def part(self, size: int) -> Cursor:
        if size > self.end - self.position:
            raise damaged("it ends too soon")
        self.position += size
        return Cursor(self.data, self.position - size, self.position)

    def take(self, size: int) -> bytes:
        return self.data[self.part(size).position : self.position]

    def byte(self) -> int:
        return self.take(1)[0]

    def number(self) -> int:
        """The zeros at the low end of the first byte say how many bytes follow."""
        if (position := self.position) >= self.end:
            raise damaged("it ends too soon")
        if (first := self.data[position]) & 1:
            self.position = position + 1
            return first >> 1
        size = (first & -first).bit_length() or 9
        if position + size > self.end:
            raise damaged("it ends too soon")
        self.position = position + size
        return int.from_bytes(self.data[position : position + size], "little") >> min(size, 8)

    def signed(self) -> int:
        half, is_negative = divmod(self.number(), 2)
        return ~half if is_negative else half

    def flagged(self) -> tuple[int, int]:
        return divmod(self.number(), 2)

    def items(self) -> range:
        """For a list, whose length comes first. Each item takes at least a byte."""
        if (count := self.number()) > self.end - self.position:
            raise damaged(f"a list of {count} items does not fit")
        return range(count)

    def numbers(self) -> list[int]:
        return [self.number() for _ in self.items()]

    def text(self) -> str:
        if (stop := self.data.find(b"\0", self.position, self.end)) < 0:
            raise damaged("a string has no end")
        return self.take(stop + 1 - self.position)[:-1].decode(errors="replace")

    def section(self) -> tuple[int, Cursor]:
        is_aligned, kind = divmod(self.byte(), 128)
        size = self.number()
        if is_aligned:
            alignment = self.number() or 1
            self.part(-self.position % alignment)
        return kind, self.part(size)
