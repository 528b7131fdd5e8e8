"""The `csm` command. Each subcommand is a module with `configure(parser)` and `run(arguments)`."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from csm.cli.output import printable
from csm.errors import from_exception

COMMANDS = {
    "show": "print a model's tags, signatures, functions and variables",
    "run": "call a signature or function",
    "serve": "answer TensorFlow Serving's REST and gRPC calls",
    "check": "say whether csm can run each signature and function",
    "bench": "measure a model's cold start, latency and memory",
    "profile": "time each step of a call",
    "fingerprint": "print or write a model's fingerprint",
    "verify": "check a model against its fingerprint and checksums",
    "diff": "say how two models differ",
    "checkpoint": "list, print or export a checkpoint's tensors",
    "rearrange": "move resource arguments last in a graph's control flow",
    "scan": "read MetaGraph files as work items",
    "config": "print what a C or C++ build needs in order to use libcsm",
    "bundle": "write a folder that runs csm where there is no Python",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser("csm", description="Run SavedModels without TensorFlow.")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            import_module(f"csm.cli.{name}").configure(subparser)
    arguments = parser.parse_args(argv)
    try:
        with redirect_stdout(sys.stdout):  # puts it back after `keep_apart`
            status: int = import_module(f"csm.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Keep the exit from flushing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as cause:
        print(f"csm: {printable(from_exception(cause))}", file=sys.stderr)
        return 1
    return status
