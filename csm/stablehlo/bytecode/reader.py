"""From bytecode to functions, which are blocks of operations on numbered values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from csm.errors import invalid, unimplemented
from csm.graph.internal import MAX_NESTING
from csm.process import limits
from csm.stablehlo.bytecode.cursor import Cursor, damaged, entry
from csm.stablehlo.bytecode.tables import Encoded, Tables
from csm.stablehlo.bytecode.versions import ATTRIBUTES

MAGIC = b"ML\xefR"
_STRINGS, _DIALECTS, _ENTRIES, _OFFSETS, _IR, _PROPERTIES = 0, 1, 2, 3, 4, 8
# The version of the format that brought each change.
_DIALECT_VERSIONS, _REGION_SECTIONS, _USE_LISTS, _OPTIONAL_LOCATIONS, _OP_PROPERTIES = range(1, 6)
_NEWEST = 6
_MOST_ATTRIBUTES = 256
_HAS_ATTRS, _HAS_RESULTS, _HAS_OPERANDS, _HAS_SUCCESSORS = 1, 2, 4, 8
_HAS_REGIONS, _HAS_USE_LISTS, _HAS_PROPERTIES = 16, 32, 64


class Operation(NamedTuple):
    """`name` is like "add" for a VHLO op that csm knows, and else like "vhlo.add_v9".

    Types and attributes are numbers in the module's tables. A value is a number of its own.
    """

    name: str
    attributes: dict[str, int]
    operands: Sequence[int]
    results: Sequence[int]
    types: Sequence[int]
    regions: Sequence[Block]


class Block(NamedTuple):
    arguments: Sequence[int]
    types: Sequence[int]
    operations: Sequence[Operation]


class Module(NamedTuple):
    tables: Tables
    functions: dict[str, Block]
    # The type of each value.
    value_types: Sequence[int]

    def function(self, name: Any) -> Block:
        if name not in self.functions:
            raise invalid(f"its module has no function {name!r}")
        return self.functions[name]


def read_module(data: bytes) -> Module:
    if not data.startswith(MAGIC):
        if data[:4096].lstrip().startswith((b"module", b"func", b"#loc", b"//")):
            raise unimplemented("a StableHLO module in MLIR's text form is not supported")
        raise damaged("it does not start as MLIR bytecode does")
    return _Reader(Cursor(data, len(MAGIC), len(data))).module()


class _Reader:
    def __init__(self, cursor: Cursor) -> None:
        self._version, producer = cursor.number(), cursor.text()
        if self._version > _NEWEST:
            problem = f"version {self._version} of MLIR bytecode, by {producer[:40]!r},"
            raise unimplemented(f"{problem} is not supported")
        sections = {}
        while cursor:
            kind, section = cursor.section()
            sections[kind] = section
        if not sections.keys() >= {_STRINGS, _DIALECTS, _ENTRIES, _OFFSETS, _IR}:
            raise damaged("a section is missing")
        self._strings = _strings(sections[_STRINGS])
        self._dialects = self._read_dialects(sections[_DIALECTS])
        self._op_names = self._read_op_names(sections[_DIALECTS])
        self._tables = self._read_tables(sections[_OFFSETS], sections[_ENTRIES])
        held = sections.get(_PROPERTIES)
        self._properties = [held.part(held.number()) for _ in held.items()] if held else []
        self._dictionaries: dict[int, dict[str, int]] = {}
        self._ir = sections[_IR]
        self._value_types: list[int] = []

    def module(self) -> Module:
        top = self._block(self._ir, {}, 0, 0, 0).operations
        if [(x.name, len(x.regions)) for x in top] != [("builtin.module", 1)]:
            raise damaged("it does not hold one module")
        functions = {}
        for operation in top[0].regions[0].operations:
            if operation.name == "func.func":
                raise unimplemented("a StableHLO module that is not in VHLO is not supported")
            if operation.name.startswith("vhlo.func_"):
                raise unimplemented(f"the op {operation.name} is not supported")
            if operation.name == "func":
                if "sym_name" not in operation.attributes or len(operation.regions) != 1:
                    raise damaged("a function has no name or no body")
                if not isinstance(
                    name := self._tables.attribute(operation.attributes["sym_name"]), str
                ):
                    raise damaged("a function's name is not a string")
                functions[name] = operation.regions[0]
        return Module(self._tables, functions, self._value_types)

    def _read_dialects(self, cursor: Cursor) -> list[str]:
        names = []
        for _ in cursor.items():
            is_old = self._version < _DIALECT_VERSIONS
            index, has_version = (cursor.number(), 0) if is_old else cursor.flagged()
            names.append(entry(self._strings, index))
            if has_version:
                cursor.section()
        return names

    def _by_dialect(self, cursor: Cursor) -> Iterator[tuple[str, int]]:
        while cursor:
            dialect = entry(self._dialects, cursor.number())
            yield from [(dialect, number) for number in cursor.numbers()]

    def _read_op_names(self, cursor: Cursor) -> list[tuple[str, list[str]]]:
        """Each with the names of its properties."""
        if self._version >= _OPTIONAL_LOCATIONS:
            cursor.number()  # how many there are
        names = []
        for dialect, number in self._by_dialect(cursor):
            name = entry(self._strings, number >> (self._version >= _OP_PROPERTIES))[:100]
            if dialect == "vhlo" and name in ATTRIBUTES:
                names.append((name.rpartition("_")[0], ATTRIBUTES[name]))
            else:
                names.append((f"{dialect[:100]}.{name}", []))
        return names

    def _read_tables(self, offsets: Cursor, data: Cursor) -> Tables:
        attributes, types = offsets.number(), offsets.number()
        entries = []
        for dialect, number in self._by_dialect(offsets):
            size, is_binary = divmod(number, 2)
            part = data.part(size)
            entries.append(Encoded(dialect, part if is_binary and size else None))
        if len(entries) != attributes + types:
            raise damaged("it has other types and attributes than it declares")
        return Tables(self._strings, entries[:attributes], entries[attributes:])

    def _region(self, cursor: Cursor, scope: dict[int, int], first: int, depth: int) -> Block:
        """Its values take the places from `first` in `scope`, which the regions around it share."""
        if depth > MAX_NESTING:
            raise damaged(f"its regions are nested more than {MAX_NESTING} deep")
        if not (blocks := cursor.number()):
            return Block((), (), ())
        if blocks > 1:
            raise damaged("a region has several blocks")
        return self._block(cursor, scope, first, first + cursor.number(), depth)

    def _block(
        self, cursor: Cursor, scope: dict[int, int], first: int, end: int, depth: int
    ) -> Block:
        places = count(first)

        def define(types: Sequence[int]) -> range:
            values = range(len(self._value_types), len(self._value_types) + len(types))
            self._value_types += types
            for value in values:
                if (place := next(places)) >= end:
                    raise damaged("a region has more values than it declares")
                scope[place] = value
            return values

        size, has_arguments = cursor.flagged()
        types = [self._argument(cursor) for _ in cursor.items()] if has_arguments else []
        if has_arguments and self._version >= _USE_LISTS and cursor.byte():
            _skip_use_lists(cursor, len(types))
        arguments, operations = define(types), []
        for _ in range(size):
            limits.poll()
            name, attributes, operands, kinds, regions = self._operation(cursor, scope, end, depth)
            operations.append(Operation(name, attributes, operands, define(kinds), kinds, regions))
        for place in range(first, next(places)):
            del scope[place]
        return Block(arguments, types, operations)

    def _argument(self, cursor: Cursor) -> int:
        is_old = self._version < _OPTIONAL_LOCATIONS
        kind, has_location = (cursor.number(), 1) if is_old else cursor.flagged()
        if has_location:
            cursor.number()
        return kind

    def _operation(
        self, cursor: Cursor, scope: dict[int, int], end: int, depth: int
    ) -> tuple[str, dict[str, int], list[int], list[int], list[Block]]:
        (name, properties), parts = entry(self._op_names, cursor.number()), cursor.byte()
        cursor.number()  # its location
        attributes = self._dictionary(cursor.number()) if parts & _HAS_ATTRS else {}
        if parts & _HAS_PROPERTIES:
            stored = entry(self._properties, cursor.number()).copy()
            attributes = attributes | {each: stored.number() for each in properties}
        types = cursor.numbers() if parts & _HAS_RESULTS else []
        try:
            operands = [scope[place] for place in cursor.numbers()] if parts & _HAS_OPERANDS else []
        except KeyError:
            raise damaged(f"{name} reads a value that is not defined") from None
        if parts & _HAS_SUCCESSORS:
            raise damaged(f"{name} jumps to another block")
        if parts & _HAS_USE_LISTS:
            _skip_use_lists(cursor, len(types))
        regions = []
        if parts & _HAS_REGIONS:
            size, is_isolated = cursor.flagged()
            if is_isolated:
                scope, end = {}, 0
                cursor = cursor.section()[1] if self._version >= _REGION_SECTIONS else cursor
            regions = [self._region(cursor, scope, end, depth + 1) for _ in range(size)]
        return name, attributes, operands, types, regions

    def _dictionary(self, index: int) -> dict[str, int]:
        if index not in self._dictionaries:
            names = self._dictionaries[index] = self._tables.names(index)
            if len(names) > _MOST_ATTRIBUTES:
                raise damaged(f"an op has {len(names)} attributes")
        return self._dictionaries[index]


def _strings(cursor: Cursor) -> list[str]:
    """Their sizes come first, in reverse."""
    sizes = reversed(cursor.numbers())
    return [cursor.take(size)[:-1].decode(errors="replace") for size in sizes]


def _skip_use_lists(cursor: Cursor, values: int) -> None:
    for _ in cursor.items() if values > 1 else range(1):
        if values > 1:
            cursor.number()
        for _ in range(cursor.flagged()[0]):
            cursor.number()
