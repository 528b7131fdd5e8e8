"""Read the headers, where each function of the API is declared once for both C and Python.

The build uses this module, so it needs nothing but the standard library.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PROTOTYPE = re.compile(r"^CSM_(?:API|SHORTCUT|LOCAL|UNIMPLEMENTED) [^;]*", re.MULTILINE)
_CONSTANT = re.compile(r"^  (TFE?_\w+) = (\d+),?(?: +/\*.*)?$", re.MULTILINE)
_HEAD = re.compile(r"CSM_(\w+) (CSM_OWNED )?(.*?) (\w+)\( ?(.*)\)")
_MARK = re.compile(r"CSM_([A-Z_]+)(?:\((.*?)\))? ")
_COMMA = re.compile(r", (?![^(]*\))")


class Parameter(NamedTuple):
    """`role` is its mark, such as IN or OUT_UP_TO, and `related` what the mark names."""

    name: str
    type: str
    role: str
    related: tuple[str, ...]
    is_nullable: bool
    is_owned: bool

    @property
    def is_output(self) -> bool:
        return self.role.startswith("OUT")


class Declaration(NamedTuple):
    """`home` is API, SHORTCUT, LOCAL or UNIMPLEMENTED."""

    prototype: str
    name: str
    home: str
    result: str
    is_owned: bool
    parameters: tuple[Parameter, ...]

    @property
    def has_status(self) -> bool:
        return any(parameter.name == "status" for parameter in self.parameters)

    @property
    def inputs(self) -> list[Parameter]:
        """What the implementation is given: no status, no outputs and no sizes of arrays."""
        implied = {"status", *[name for each in self.parameters for name in each.related]}
        return [each for each in self.parameters if not (each.name in implied or each.is_output)]

    @property
    def outputs(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_output]

    @property
    def counts_output(self) -> bool:
        """Whether its result is just the length of the array that it fills."""
        return self.result == "int" and any(output.related for output in self.outputs)

    @property
    def answer_count(self) -> int:
        """Of its result and outputs. An implementation gives several as a tuple."""
        return len(self.outputs) + (self.result != "void" and not self.counts_output)

    @property
    def is_deleter(self) -> bool:
        return "_Delete" in self.name and self.parameters[0].role == "TAKEN"


def parse(prototype: str) -> Declaration:
    prototype = " ".join(prototype.split())
    match = _HEAD.fullmatch(prototype)
    assert match, prototype
    home, owned, result, name, listed = match.groups()
    parameters = () if listed == "void" else tuple(map(_parameter, _COMMA.split(listed)))
    return Declaration(prototype, name, home, _plain_type(result), bool(owned), parameters)


def read_declarations(include: Path) -> dict[str, Declaration]:
    found = [parse(text) for header in _headers(include) for text in _PROTOTYPE.findall(header)]
    return {declaration.name: declaration for declaration in found}


def read_constants(include: Path) -> dict[str, int]:
    return {name: int(n) for header in _headers(include) for name, n in _CONSTANT.findall(header)}


def _headers(include: Path) -> Iterator[str]:
    return (file.read_text() for file in sorted(include.rglob("*.h")))


def _parameter(text: str) -> Parameter:
    marks = dict(_MARK.findall(text))
    is_nullable, is_owned = [marks.pop(mark, None) is not None for mark in ("NULLABLE", "OWNED")]
    role, related = next(iter(marks.items()), ("", ""))
    spelling, _, name = _MARK.sub("", text).rpartition(" ")
    names = tuple(related.split(", ")) if related else ()
    return Parameter(name, _plain_type(spelling), role, names, is_nullable, is_owned)


def _plain_type(spelling: str) -> str:
    return spelling.replace("const ", "").replace(" const", "")
