"""Tell a table by its name, and start to read it."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from csm.errors import unimplemented
from csm.ops.traits import Extra

if TYPE_CHECKING:
    from csm.cli.tables.layout import Request
    from csm.cli.tables.rows import Rows

ARROW = Extra("tables", "pyarrow")
WRITTEN = ".csv", ".tsv", ".jsonl", ".parquet"
_READERS = {
    **dict.fromkeys(("csv", "tsv"), "delimited"),
    **dict.fromkeys(("jsonl", "ndjson"), "json_lines"),
    **dict.fromkeys(("tfrecord", "tfrecords"), "records"),
    "parquet": "parquet",
}
_ENDING = re.compile(r"\.([a-z]+)(?:\.gz)?(?:-\d+-of-\d+)?(?:\.gz)?$")


def format_of(file: Path) -> str | None:
    """The module that reads it, if it is a table."""
    return _READERS.get(match[1]) if (match := _ENDING.search(file.name.lower())) else None


def require_arrow(file: Path) -> None:
    if not ARROW.is_installed():
        raise unimplemented(f"{file} needs pyarrow: run pip install 'csm[{ARROW.name}]'")


def read_table(request: "Request") -> "Iterator[Rows]":
    """At least one block, though it may have no rows."""
    if (reader := format_of(request.file)) == "parquet":
        require_arrow(request.file)
    blocks: Iterator[Rows] = import_module(f"csm.cli.tables.{reader}").read(request)
    return blocks
