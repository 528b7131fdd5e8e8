"""`csm rearrange`: put the resource arguments of a graph's If and While nodes last."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from csm.cli.output import keep_apart, print_json, print_table
from csm.errors import invalid
from csm.graph.files import TEXT_SUFFIXES, read_graph, write_graph
from csm.graph.rearranging.driver import Rearranger
from csm.proto import messages


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", type=Path, help="a GraphDef, binary or text")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        required=True,
        help=f"the file to write: text if its name ends in {', '.join(TEXT_SUFFIXES)}; else binary",
    )
    parser.add_argument("--recursive", action="store_true", help="rewrite function bodies too")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> int:
    graph_def = read_graph(arguments.input)
    if not isinstance(graph_def, messages.GraphDef):
        raise invalid(f"{arguments.input} is a MetaGraphDef, and only a GraphDef can be rearranged")
    rearranger = Rearranger(graph_def, arguments.recursive)
    write_graph(rearranger.run(), arguments.output)
    keep_apart(arguments.output)
    changes = {
        "inlined": rearranger.inlined,
        "rewritten": rearranger.rewritten,
        "added": rearranger.functions.added,
    }
    if arguments.json:
        print_json({"output": str(arguments.output), "changed": any(changes.values()), **changes})
    else:
        rows = [(change, name) for change, names in changes.items() for name in names]
        print_table([*rows, ("wrote" if rows else "wrote, unchanged,", arguments.output)])
    return 0
