"""Keep the parts of a result on disk, for the formats that store one whole output after another."""

import json
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np

from csm.cli.json_text import item_json, items_json
from csm.cli.output import to_json
from csm.dtypes import Array


class Spool:
    """A tensor that comes in parts. Its file has no name, so it holds only csm's own pickles."""

    def __init__(self, first: Array, file: BinaryIO) -> None:
        self.dtype, self.shape = first.dtype, (0, *first.shape[1:])
        self._file, self._count = file, 0

    def add(self, part: Array) -> None:
        pickle.dump(part, self._file, pickle.HIGHEST_PROTOCOL)
        self.shape, self._count = (self.shape[0] + len(part), *self.shape[1:]), self._count + 1

    def parts(self) -> Iterator[Array]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


class Spools:
    """`result` is like each of the parts, with a `Spool` for each tensor."""

    def __init__(self, stack: ExitStack, folder: Path | None) -> None:
        self._stack, self._folder = stack, folder
        self.result: Any = None

    def add(self, part: Any) -> None:
        if self.result is None:
            self.result = map_tensors(self._new_spool, part)
        map_tensors(lambda tensor, spool: spool.add(tensor), part, self.result)

    def _new_spool(self, first: Array) -> Spool:
        return Spool(first, self._stack.enter_context(TemporaryFile(dir=self._folder)))


def map_tensors(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """A structure like `first`, of what `function` makes of each tensor and its fellows."""
    if isinstance(first, np.ndarray):
        return function(first, *others)
    if isinstance(first, dict):
        return {
            k: map_tensors(function, x, *[each[k] for each in others]) for k, x in first.items()
        }
    if isinstance(first, list | tuple):
        items = [map_tensors(function, *column) for column in zip(first, *others, strict=True)]
        return getattr(first, "_make", type(first))(items)
    return first


def json_pieces(result: Any) -> Iterator[bytes]:
    """Joined, they are the JSON of a result, which may have spools."""
    result = result._asdict() if hasattr(result, "_asdict") else result
    if isinstance(result, Spool):
        members: Iterable[Iterable[bytes]] = ([items_json(x)] for x in result.parts() if len(x))
    elif isinstance(result, dict):
        members = (chain([item_json(k), b": "], json_pieces(x)) for k, x in result.items())
    elif isinstance(result, list | tuple):
        members = map(json_pieces, result)
    else:
        yield json.dumps(to_json(result)).encode()
        return
    yield b"{" if isinstance(result, dict) else b"["
    for place, member in enumerate(members):
        yield b", " if place else b""
        yield from member
    yield b"}" if isinstance(result, dict) else b"]"
