"""`csm checkpoint`: list, print, export or verify a checkpoint's tensors."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from csm.checkpoint import Checkpoint, read
from csm.checkpoint.records import ITERATOR
from csm.cli.array_files import write_npz
from csm.cli.output import keep_apart, print_json, print_table, printable
from csm.dtypes import Array, format_shape
from csm.errors import Error, invalid
from csm.iterator_state import Reader, Record
from csm.model_files.formats import is_archive
from csm.model_files.locating import model_folder
from csm.writing.replacing import is_stream


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prefix",
        metavar="PREFIX",
        help="a checkpoint's prefix, any of its files, a model folder or a training folder",
    )
    parser.add_argument("keys", metavar="KEY", nargs="*", help="print or export only these tensors")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--all", action="store_true", help="print every tensor's value")
    action.add_argument("-o", "--output", metavar="FILE.npz", type=Path, help="export the tensors")
    action.add_argument("--verify", action="store_true", help="check checksums; exit 1 if any fail")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    checkpoint = _open(arguments.prefix)
    keys = list(dict.fromkeys(arguments.keys or checkpoint))
    if arguments.verify:
        return _verify(checkpoint, keys, arguments.json)
    if arguments.output:
        _export(checkpoint, keys, arguments.output, arguments.json)
    elif arguments.json:
        with_values = bool(arguments.keys or arguments.all)
        tensors = {key: _describe(checkpoint, key, with_values) for key in keys}
        print_json({"prefix": checkpoint.prefix, "tensors": tensors})
    elif arguments.keys or arguments.all:
        _print_values(checkpoint, keys)
    else:
        infos = map(checkpoint.info, keys)
        print_table((k, i.dtype, format_shape(i.shape)) for k, i in zip(keys, infos, strict=True))
    return 0


def _open(path: str) -> Checkpoint:
    """A model may also be given as an archive or as a folder of versions."""
    try:
        return read(path)
    except Error:
        if not is_archive(Path(path)) and not any(Path(path).glob("[0-9]*/saved_model.pb*")):
            raise
    return read(model_folder(path))


def _verify(checkpoint: Checkpoint, keys: list[str], as_json: bool) -> int:
    damaged = checkpoint.verify(keys)
    if as_json:
        print_json({"prefix": checkpoint.prefix, "checked": len(keys), "damaged": damaged})
    else:
        print_table(("damaged:", key) for key in damaged)
        print(f"{len(keys) - len(damaged)} of {len(keys)} tensors are sound")
    return 1 if damaged else 0


def _describe(checkpoint: Checkpoint, key: str, with_value: bool) -> dict[str, object]:
    description: dict[str, object] = checkpoint.info(key)._asdict()
    if with_value:
        description["value"] = _spell_out(checkpoint[key])
    return description


def _spell_out(array: Array) -> object:
    """An iterator's state by name and key. Other variants as the records that they are."""
    records = _records_in(array)
    if not records:
        return array
    if reader := _as_iterator_state(records):
        return {
            name: {key: _spell_out(reader.read_tensor(name, key)) for key in reader.keys(name)}
            for name in reader.names()
        }
    return [
        {"type_name": r.type_name, "metadata": r.metadata, "tensors": [*map(_spell_out, r.tensors)]}
        for r in records
    ]


def _print_values(checkpoint: Checkpoint, keys: list[str]) -> None:
    for key in keys:
        info = checkpoint.info(key)
        print(f"{printable(key)}  {info.dtype}  {format_shape(info.shape)}")
        for name, array in _plain_tensors(key, checkpoint[key]):
            label = "" if name == key else f"  {printable(name.removeprefix(key + '/'))} = "
            print(label + np.array2string(array, separator=", ", prefix=" " * len(label)))


def _plain_tensors(name: str, array: Array) -> Iterator[tuple[str, Array]]:
    """The tensor itself, or for a variant, the tensors inside it under longer names."""
    records = _records_in(array)
    if not records:
        yield name, array
    elif reader := _as_iterator_state(records):
        for stage in reader.names():
            for key in reader.keys(stage):
                yield from _plain_tensors(f"{name}/{stage}/{key}", reader.read_tensor(stage, key))
    else:
        for position, record in enumerate(records):
            for number, tensor in enumerate(record.tensors):
                yield from _plain_tensors(f"{name}/{position}/{number}", tensor)


def _records_in(array: Array) -> list[Record]:
    return (
        [item for item in array.flat if isinstance(item, Record)] if array.dtype == object else []
    )


def _as_iterator_state(records: list[Record]) -> Reader | None:
    return Reader(records) if all(record.type_name == ITERATOR for record in records) else None


def _export(checkpoint: Checkpoint, keys: list[str], output: Path, as_json: bool) -> None:
    if output.suffix.lower() != ".npz" and not is_stream(output):
        raise invalid(f"the output's name must end in .npz, and {str(output)!r} does not")
    tensors = (item for key in keys for item in _plain_tensors(key, checkpoint[key]))
    names = write_npz(output, tensors)
    keep_apart(output)
    if as_json:
        print_json({"prefix": checkpoint.prefix, "output": str(output), "arrays": names})
    else:
        print(f"wrote {len(names)} arrays to {printable(output)}")
