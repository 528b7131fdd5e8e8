"""`csm bundle`: write a folder that runs csm where there is no Python."""

import re
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from csm.bundling import layout
from csm.bundling.assembling import assemble, check_machine
from csm.bundling.destination import drafting
from csm.bundling.distributions import checked_extras
from csm.bundling.models import copy_model, extras_for
from csm.cli.output import printable
from csm.errors import failed_precondition, invalid, listing


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="new, empty, or an earlier bundle")
    parser.add_argument(
        "--extras", action="append", default=[], metavar="NAME,...", help="such as image,text"
    )
    parser.add_argument("--model", help="add it as DIR/model, with its extras, and try it there")
    parser.add_argument("--tags", metavar="TAG,...", help="which of the model's MetaGraphs")


def run(arguments: Namespace) -> int:
    if not arguments.folder:
        raise invalid("DIR is empty; name a folder")
    if arguments.tags is not None and arguments.model is None:
        raise invalid("--tags needs --model")
    check_machine()
    extras = checked_extras(re.findall(r"[^,\s]+", ",".join(arguments.extras)))
    with _interrupted_by_sigterm(), drafting(Path(arguments.folder)) as bundle:
        if arguments.model is not None:
            extras = sorted({*extras, *extras_for(arguments.model, arguments.tags)})
            copy_model(arguments.model, bundle / layout.MODEL)
        summary = assemble(bundle, extras, bundle.with_name("fetched"))
        report = _try_out(bundle, arguments)
        size = sum(file.lstat().st_size for file in bundle.rglob("*") if not file.is_dir())
    name = f"csm[{','.join(extras)}]" if extras else "csm"
    print(printable(f"{arguments.folder}: {name}, {size / 1e6:.0f} MB, for glibc {summary.glibc}+"))
    print(report, end="")
    if summary.unlicensed:
        problem = f"this machine has no licence text for {listing(summary.unlicensed)}"
        print(printable(f"csm: {problem}; add it before you distribute that"), file=sys.stderr)
    return 0


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """So that a build which is cancelled leaves no draft, as after Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _try_out(bundle: Path, arguments: Namespace) -> str:
    """With the bundle's own Python, and none of this environment."""
    words = [] if arguments.model is None else [str(layout.MODEL)]
    words += [] if arguments.tags is None else [arguments.tags]
    command = [str(bundle / layout.PYTHON), "-m", "csm.cli.bundle_trial", *words]
    done = subprocess.run(command, cwd=bundle, env={}, capture_output=True, encoding="utf-8")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"it ends with status {done.returncode}"
        problem = "does not start" if arguments.model is None else f"cannot run {arguments.model}"
        cause = cause.replace(str(bundle / layout.MODEL), str(arguments.model))
        raise failed_precondition(f"the bundle {problem}: {cause}")
    return done.stdout
