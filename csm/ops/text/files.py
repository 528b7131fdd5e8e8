"""Ops that read, write and list whole files."""

import os
from fnmatch import fnmatchcase

import numpy as np

from csm.dtypes import Array
from csm.errors import failed_precondition
from csm.ops.context import Context
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.traits import Effect
from csm.process.forking import delaying_fork


def read_whole(name: bytes, context: Context) -> bytes:
    if name in context.files.held:
        return context.files.held[name]
    path = context.files.readable(name)
    size = path.stat().st_size
    if not path.is_file():  # a pipe or a device might never end
        raise failed_precondition(f"{os.fsdecode(name)!r} is not a regular file")
    context.reserve((size,), np.dtype(np.uint8))
    return path.read_bytes()


@op(
    "ReadFile(filename: string) -> contents: string", shape=scalar, effect=Effect.ACTS, files="read"
)
def read_file(filename: Array, *, context: Context) -> bytes:
    return read_whole(scalar_of(filename, "filename"), context)


@op("WriteFile(filename: string, contents: string)", effect=Effect.ACTS, files="write")
def write_file(filename: Array, contents: Array, *, context: Context) -> None:
    with delaying_fork():
        from csm.writing.replacing import replacing

    name, data = scalar_of(filename, "filename"), scalar_of(contents, "contents")
    path = context.files.writable(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(data)


@op("MatchingFiles(pattern: string) -> filenames: string", effect=Effect.ACTS, files="read")
def matching_files(patterns: Array, *, context: Context) -> Array:
    if patterns.ndim > 1:
        scalar_of(patterns, "pattern")
    names = [name for pattern in patterns.flat for name in _expand(pattern, context)]
    return np.array(sorted(names), object)


def _expand(pattern: bytes, context: Context) -> list[bytes]:
    """Goes one folder at a time, so that the gate sees each folder before it is listed."""
    prefixes = [b""]
    for part in pattern.split(b"/"):
        if any(wildcard in part for wildcard in b"*?["):
            folders = [(prefix, context.files.readable(prefix or b".")) for prefix in prefixes]
            prefixes = [
                prefix + name + b"/"
                for prefix, folder in folders
                if folder.is_dir()
                for name in (os.fsencode(entry.name) for entry in folder.iterdir())
                if fnmatchcase(name, part.replace(b"[^", b"[!"))
            ]
        else:
            prefixes = [prefix + part + b"/" for prefix in prefixes]
    names = [prefix[:-1] for prefix in prefixes if prefix != b"/"]
    return [name for name in names if context.files.readable(name).exists()]
