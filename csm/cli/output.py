"""Printing for the commands. Names come from untrusted files, so they are escaped."""

import base64
import json
import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from csm.dtypes import Array, DType

Item = TypeVar("Item")
_SECONDS_BETWEEN_REPORTS = 0.2


def printable(text: object) -> str:
    """`text` with control characters spelled out, so that a terminal shows and never obeys them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def print_table(rows: Iterable[Sequence[object]], indent: int = 0) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def keep_apart(written: Path) -> None:
    """If that file was the standard output, print what remains to be said on standard error."""
    from csm.writing.replacing import is_standard_output

    if is_standard_output(written):
        sys.stdout = sys.stderr


def progress(items: Iterable[Item], noun: str) -> Iterator[Item]:
    """`items`, with a count on a terminal if going through them takes a while."""
    is_shown, reported = False, time.monotonic()
    total = f" of {len(items)}" if isinstance(items, Sequence) else ""
    try:
        for done, item in enumerate(items):
            if time.monotonic() - reported >= _SECONDS_BETWEEN_REPORTS and sys.stderr.isatty():
                is_shown, reported = True, time.monotonic()
                print(f"\r{done}{total} {noun}", end="", file=sys.stderr, flush=True)
            yield item
    finally:
        if is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def print_json(document: object) -> None:
    """Arrays become nested lists, as `to_json` spells them."""
    print(json.dumps(to_json(document), allow_nan=False))


def to_json(value: Any) -> Any:
    """Strict JSON: bytes that are not UTF-8 as {"b64": ...}, NaN and infinities as strings."""
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        is_plain = array.dtype.kind in "biu" or (
            array.dtype.kind == "f" and np.isfinite(array).all()
        )
        return _python_values(array) if is_plain else to_json(_python_values(array))
    if hasattr(value, "_asdict"):
        return to_json(value._asdict())
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, DType):
        return value.name
    if isinstance(value, complex):
        return {"real": to_json(value.real), "imag": to_json(value.imag)}
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"b64": base64.b64encode(value).decode()}
    if type(value).__module__ in ("datetime", "decimal"):  # in a table's column that is kept
        return str(value)
    # What is left is a resource or a variant, which has no value to print.
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"


def _python_values(array: Array) -> Any:
    if array.dtype in (np.float16, np.float32):
        # Through text, so that 0.1 is not printed as 0.10000000149011612.
        array = array.astype(str).astype(np.float64)
    return array.tolist()
