"""`csm run`: call a signature or a function, and print or store its results."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from csm.cli.array_files import lengths_file, named_arrays, portable, write_npz
from csm.cli.batching import Answer, call_in_batches, count_rows, in_parts, split_inputs
from csm.cli.inputs import add_input_options, read_sources
from csm.cli.loading import add_call_options, choose_callee, load_model
from csm.cli.output import keep_apart, printable
from csm.cli.spooling import Spools, json_pieces
from csm.cli.tables.formats import WRITTEN, require_arrow
from csm.errors import Code, Error, invalid, not_found
from csm.writing.replacing import is_stream, replacing

if TYPE_CHECKING:
    from csm.cli.tables.layout import Request

_SUFFIXES = ".npz", ".json", *WRITTEN


def configure(parser: ArgumentParser) -> None:
    add_call_options(parser)
    add_input_options(parser)
    parser.add_argument(
        "--batch-size",
        type=int,
        metavar="ROWS",
        help="call on this many rows at a time, for a model that treats each row by itself",
    )
    group = parser.add_argument_group("tables")
    group.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN,...",
        help="carry these columns through to the results",
    )
    group.add_argument(
        "--rejects", type=Path, metavar="FILE", help="list bad rows in this table, and go on"
    )
    group = parser.add_argument_group("results (default: print JSON)")
    group.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=f"write a {', '.join(_SUFFIXES)}"
    )
    group.add_argument("--outdir", type=Path, metavar="FOLDER", help="write a .npy for each output")
    group.add_argument("--overwrite", action="store_true", help="replace files in --outdir")
    group.add_argument("--json", action="store_true", help="print JSON, even if files are written")


def run(arguments: Namespace) -> int:
    _check_options(arguments)
    callee = choose_callee(load_model(arguments), arguments)
    values, table = read_sources(arguments, callee.inputs)
    size, output, rejects = arguments.batch_size, arguments.output, None
    with ExitStack() as stack:
        answers: Answer | Iterator[Answer]
        if table:
            from csm.cli.scoring import Scoring
            from csm.cli.tables.rejects import rejecting

            _refuse_to_replace(table.file, output, arguments.rejects)
            table = table._replace(keep=[x for text in arguments.keep for x in text.split(",")])
            rejects = stack.enter_context(rejecting(table, arguments.rejects))
            scoring = Scoring(callee, values, rejects)
            answers = scoring.batches(size) if size else scoring.whole()
        elif arguments.keep or arguments.rejects:
            raise invalid("--keep and --rejects need a table, as in -i @rows.csv")
        elif size and count_rows(split_inputs(callee, values, size)) > size:
            answers = call_in_batches(callee, values, size)
        else:
            answers = Answer(result := callee(values), _rows_in(result))
        result = _gather(answers, arguments, table, stack)
        reports = _store(result, arguments)
        if arguments.json or not reports:
            sys.stdout.writelines(map(bytes.decode, _json(result)))
    if reports and not arguments.json:
        print(*map(printable, reports), sep="\n")
    if rejects and rejects.count:
        print(printable(f"set {rejects.count} rows aside in {arguments.rejects}"), file=sys.stderr)
    return 0


def _check_options(arguments: Namespace) -> None:
    """Before the work, which may be long."""
    if arguments.batch_size is not None and arguments.batch_size < 1:
        raise invalid(f"--batch-size must be positive, not {arguments.batch_size}")
    output = arguments.output
    if output and output.suffix.lower() not in _SUFFIXES and not is_stream(output):
        endings = f".npz or .json, or for a table in {', '.join(WRITTEN)}"
        raise invalid(f"the output's name must end in {endings}, not be {str(output)!r}")
    for file in filter(None, (output, arguments.rejects)):
        if not file.parent.is_dir():
            raise not_found(f"the output's folder, {file.parent}, does not exist")
        if file.suffix.lower() == ".parquet":
            require_arrow(file)


def _refuse_to_replace(*files: Path | None) -> None:
    places = [os.path.realpath(file) for file in files if file and not is_stream(file)]
    if len(set(places)) < len(places):
        raise invalid("the table, the output and the rejects must be different files")


def _rows_in(result: Any) -> int:
    return next((len(array) for _, array in named_arrays(result) if array.ndim), 1)


def _is_table(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() in WRITTEN


def _gather(
    answers: Answer | Iterator[Answer],
    arguments: Namespace,
    table: Request | None,
    stack: ExitStack,
) -> Any:
    """Write the output if it is a table, and give the whole result if anything else needs that."""
    output, takers = arguments.output, list[Callable[[Any], None]]()
    if _is_table(output):
        from csm.cli.tables.writing import table_writer

        write = stack.enter_context(table_writer(output, table))
        takers.append(lambda part: write(dict(named_arrays(part))))
    elif isinstance(answers, Answer) and not arguments.keep:
        return answers.result
    spools = Spools(stack, _spool_folder(output or arguments.outdir))
    if not takers or arguments.outdir or arguments.json:
        takers.append(spools.add)
    for part in in_parts([answers] if isinstance(answers, Answer) else answers):
        for take in takers:
            take(part)
    return spools.result


def _spool_folder(output: Path | None) -> Path | None:
    """Beside the output if that can be, since the system's own folder may be held in memory."""
    is_usable = output and not is_stream(output) and os.access(output.parent, os.W_OK)
    return output.parent if output and is_usable else None


def _store(result: Any, arguments: Namespace) -> list[str]:
    reports = []
    if arguments.outdir:
        reports.append(f"wrote {_write_folder(result, arguments)} arrays to {arguments.outdir}")
    if output := arguments.output:
        if output.suffix.lower() == ".npz":
            write_npz(output, named_arrays(result))
        elif not _is_table(output):
            with replacing(output) as file:
                file.writelines(_json(result))
        keep_apart(output)
        reports.append(f"wrote {output}")
    return reports


def _json(result: Any) -> Iterator[bytes]:
    yield from json_pieces(result)
    yield b"\n"


def _write_folder(result: Any, arguments: Namespace) -> int:
    # The model chooses its outputs' names, so each is quoted into one plain file name.
    arrays = [item for named in named_arrays(result) for item in portable(*named)]
    files = {arguments.outdir / f"{quote(name, safe=' :')}.npy": save for name, save in arrays}
    if len(files) < len(arrays):
        raise invalid("two outputs would have the same file; print them as JSON")
    # Lengths from an earlier run would be read back with the new strings.
    stale = {lengths_file(path) for path in files} - files.keys()
    if not arguments.overwrite and (taken := next(filter(Path.exists, [*files, *stale]), None)):
        raise Error(Code.ALREADY_EXISTS, f"{taken} exists; give --overwrite to replace it")
    arguments.outdir.mkdir(parents=True, exist_ok=True)
    for path, save in files.items():
        with replacing(path) as file:
            save(file)
    for path in filter(os.path.lexists, stale):
        path.unlink()
    return len(files)
