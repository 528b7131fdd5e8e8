"""`csm run`: call a signature or a function, and print or store its results."""

import json
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from csm.cli.array_files import lengths_file, named_arrays, portable, write_npz
from csm.cli.batching import call_in_batches
from csm.cli.inputs import add_input_options, read_inputs
from csm.cli.loading import add_call_options, choose_callee, load_model
from csm.cli.output import keep_apart, print_json, printable, to_json
from csm.errors import Code, Error, invalid, not_found
from csm.writing.replacing import is_stream, replacing


def configure(parser: ArgumentParser) -> None:
    add_call_options(parser)
    add_input_options(parser)
    parser.add_argument(
        "--batch-size",
        type=int,
        metavar="ROWS",
        help="call on this many rows at a time, for a model that treats each row by itself",
    )
    group = parser.add_argument_group("results (default: print JSON)")
    group.add_argument("-o", "--output", type=Path, metavar="FILE", help="write a .npz or .json")
    group.add_argument("--outdir", type=Path, metavar="FOLDER", help="write a .npy for each output")
    group.add_argument("--overwrite", action="store_true", help="replace files in --outdir")
    group.add_argument("--json", action="store_true", help="print JSON, even if files are written")


def run(arguments: Namespace) -> int:
    _check_options(arguments)
    callee = choose_callee(load_model(arguments), arguments)
    values = read_inputs(arguments, callee.inputs)
    size = arguments.batch_size
    result = call_in_batches(callee, values, size) if size else callee(values)
    reports = []
    if arguments.outdir:
        reports.append(f"wrote {_write_folder(result, arguments)} arrays to {arguments.outdir}")
    if arguments.output:
        _write_file(result, arguments.output)
        keep_apart(arguments.output)
        reports.append(f"wrote {arguments.output}")
    if arguments.json or not reports:
        print_json(result)
    else:
        print(*map(printable, reports), sep="\n")
    return 0


def _check_options(arguments: Namespace) -> None:
    """Before the work, which may be long."""
    if arguments.batch_size is not None and arguments.batch_size < 1:
        raise invalid(f"--batch-size must be positive, not {arguments.batch_size}")
    if output := arguments.output:
        if output.suffix.lower() not in (".npz", ".json") and not is_stream(output):
            raise invalid(f"the output's name must end in .npz or .json, not be {str(output)!r}")
        if not output.parent.is_dir():
            raise not_found(f"the output's folder, {output.parent}, does not exist")


def _write_file(result: Any, output: Path) -> None:
    if output.suffix.lower() == ".npz":
        write_npz(output, named_arrays(result))
    else:
        with replacing(output) as file:
            file.write(json.dumps(to_json(result)).encode() + b"\n")


def _write_folder(result: Any, arguments: Namespace) -> int:
    # The model chooses its outputs' names, so each is quoted into one plain file name.
    arrays = [item for named in named_arrays(result) for item in portable(*named)]
    files = {arguments.outdir / f"{quote(name, safe=' :')}.npy": array for name, array in arrays}
    if len(files) < len(arrays):
        raise invalid("two outputs would have the same file; print them as JSON")
    # Lengths from an earlier run would be read back with the new strings.
    stale = {lengths_file(path) for path in files} - files.keys()
    if not arguments.overwrite and (taken := next(filter(Path.exists, [*files, *stale]), None)):
        raise Error(Code.ALREADY_EXISTS, f"{taken} exists; give --overwrite to replace it")
    arguments.outdir.mkdir(parents=True, exist_ok=True)
    for path, array in files.items():
        with replacing(path) as file:
            np.save(file, array, allow_pickle=False)
    for path in filter(os.path.lexists, stale):
        path.unlink()
    return len(files)
