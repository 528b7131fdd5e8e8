"""`csm profile`: where a warm call's time goes."""

import json
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path
from typing import Any

from csm.cli.output import keep_apart, print_json, print_table, printable
from csm.cli.workload import Workload, add_workload_options, load_workload, repetitions
from csm.errors import invalid
from csm.runtime.profiling import Event, StepTime, kernel_name, plans, summarize, trace
from csm.writing.replacing import replacing

# More would hold a great many events, and change no median.
_MOST_CALLS = 200


def configure(parser: ArgumentParser) -> None:
    add_workload_options(parser)
    parser.add_argument("--top", type=int, metavar="N", help="only the N slowest steps")
    parser.add_argument("--trace", type=Path, metavar="FILE", help="write a trace for Perfetto")
    parser.add_argument("--plan", action="store_true", help="print the plan, and time nothing")


def run(arguments: Namespace) -> int:
    if arguments.top is not None and arguments.top < 1:
        raise invalid(f"--top must be positive, not {arguments.top}")
    workload = load_workload(arguments)
    workload.call()
    if arguments.plan:
        _print_plans(workload, arguments.json)
        return 0
    turns = islice(repetitions(arguments), arguments.calls or _MOST_CALLS)
    steps = summarize(trace(workload.executable, workload.tensors) for _ in turns)
    total = sum(step.seconds for step in steps)
    native = sum(step.seconds for step in steps if not step.reason)
    if arguments.top:
        steps = sorted(steps, key=lambda step: -step.seconds)[: arguments.top]
    rows = [_row(step, total) for step in steps]
    if arguments.trace:
        _write_trace(arguments.trace, trace(workload.executable, workload.tensors))
        keep_apart(arguments.trace)
    if arguments.json:
        print_json(workload.describe() | {"total_ms": 1e3 * total, "steps": rows})
        return 0
    print_table(
        [
            ("ms", "share", "GFLOP/s", "native", "kernel", "runs", "step", "reason"),
            *map(_cells, rows),
        ]
    )
    print(f"{1e3 * total:.3f} ms in all, {native / (total or 1):.0%} of it native")
    if arguments.trace:
        print(f"wrote {printable(arguments.trace)}")
    return 0


def _print_plans(workload: Workload, as_json: bool) -> None:
    listings = plans(workload.executable, workload.tensors)
    if as_json:
        print_json(workload.describe() | {"plans": listings})
    else:
        print("\n\n".join("\n".join(map(printable, lines)) for lines in listings))


def _row(step: StepTime, total: float) -> dict[str, Any]:
    return {
        "step": step.label,
        "kernel": step.kernel,
        "native": not step.reason,
        "reason": step.reason,
        "runs": step.runs,
        "ms": 1e3 * step.seconds,
        "share": step.seconds / total,
        "gflops": step.flops / step.seconds / 1e9 if step.flops else None,
    }


def _cells(row: dict[str, Any]) -> list[object]:
    speed = "" if row["gflops"] is None else f"{row['gflops']:7.1f}"
    figures = [f"{row['ms']:8.3f}", f"{row['share']:6.1%}", speed]
    kind = ["yes" if row["native"] else "no", row["kernel"]]
    return [*figures, *kind, row["runs"], row["step"], row["reason"] or ""]


def _write_trace(path: Path, events: list[Event]) -> None:
    """In Chrome's trace event format, which counts microseconds."""
    spans = [
        {
            "name": step.label,
            "cat": kernel_name(step),
            "ph": "X",
            "pid": 1,
            "tid": 1,
            "ts": 1e6 * (start - events[0].start),
            "dur": 1e6 * (end - start),
        }
        for step, start, end in events
    ]
    with replacing(path) as file:
        file.write(json.dumps({"traceEvents": spans}).encode())
