"""`csm bench`: a model's cold start, latency and memory."""

import time
from argparse import ArgumentParser, Namespace
from typing import Any, NamedTuple

import numpy as np

from csm.cli.array_files import named_arrays
from csm.cli.output import print_json, print_table
from csm.cli.workload import add_workload_options, load_workload, repetitions
from csm.dtypes import Array
from csm.runtime.engine import PRECISIONS
from csm.system.resources import peak_memory

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


def configure(parser: ArgumentParser) -> None:
    add_workload_options(parser, [*PRECISIONS, "all"])


class Measured(NamedTuple):
    report: dict[str, Any]
    inputs: dict[str, Any]
    answers: list[Array]


def run(arguments: Namespace) -> int:
    if arguments.precision == "all":
        _compare_precisions(arguments)
    else:
        _print(_measure(arguments, arguments.precision).report, arguments.json)
    return 0


def _measure(
    arguments: Namespace, precision: str, inputs: dict[str, Any] | None = None
) -> Measured:
    # Starting Python and importing is all computing, so its CPU time stands for its duration.
    start_up, began = time.thread_time(), time.perf_counter()
    workload = load_workload(Namespace(**vars(arguments) | {"precision": precision}), inputs)
    loaded = time.perf_counter()
    answers = [array for _, array in named_arrays(workload.call())]
    cold = {
        "start_up": start_up,
        "load": loaded - began,
        "first_call": time.perf_counter() - loaded,
    }
    times = []
    for _ in repetitions(arguments):
        began = time.perf_counter()
        workload.call()
        times.append(time.perf_counter() - began)
    report: dict[str, Any] = workload.describe() | {
        "precision": precision,
        "cold_s": {"total": sum(cold.values()), **cold},
        "calls": len(times),
        "latency_ms": {name: 1e3 * np.percentile(times, q) for name, q in _PERCENTILES.items()},
        "peak_mb": peak_memory() / 2**20,
    }
    return Measured(report, workload.values, answers)


def _print(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    print_table(
        [
            ("workload", f"{report['workload']}({', '.join(report['inputs'])})"),
            ("threads", report["threads"]),
            ("precision", report["precision"]),
            ("cold start", _spell(report["cold_s"], "s")),
            ("latency", f"{_spell(report['latency_ms'], 'ms')}  ({report['calls']} calls)"),
            ("peak memory", f"{report['peak_mb']:.0f} MB"),
        ]
    )


def _compare_precisions(arguments: Namespace) -> None:
    """Each has a process of its own, since peak memory is a whole process's."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    first = _measure(arguments, "float32")
    runs = [first]
    for precision in PRECISIONS[1:]:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            runs.append(process.submit(_measure, arguments, precision, first.inputs).result())
    reports: list[dict[str, Any]] = [
        each.report | _differences(each.answers, first.answers) for each in runs
    ]
    if arguments.json:
        print_json({"precisions": reports})
        return
    rows = [
        (
            each["precision"],
            f"{each['latency_ms']['p50']:.3g}",
            f"{each['latency_ms']['p50'] / first.report['latency_ms']['p50']:.2f}",
            f"{each['peak_mb']:.0f}",
            f"{each['error']:.1e}",
            f"{each['mismatches']:.2%}",
        )
        for each in reports
    ]
    print_table([("precision", "ms", "of float32", "peak MB", "error", "mismatches"), *rows])


def _differences(answers: list[Array], references: list[Array]) -> dict[str, float]:
    """The worst output's largest error over its largest value, and its share of other changes."""
    errors, mismatches = [0.0], [0.0]
    for got, want in zip(answers, references, strict=True):
        if got.shape != want.shape:
            mismatches.append(1.0)
        elif want.size and want.dtype.kind in "fcV":
            got, want = got.astype(np.complex128), want.astype(np.complex128)
            are_finite = np.isfinite(got) & np.isfinite(want)
            gap, size = [
                np.abs(x).max(initial=0)
                for x in (got[are_finite] - want[are_finite], want[are_finite])
            ]
            errors.append(gap / (size or 1))
            mismatches.append(np.mean(np.isfinite(got) != np.isfinite(want)))
        elif want.size:
            mismatches.append(np.mean(got != want))
    return {"error": float(max(errors)), "mismatches": float(max(mismatches))}


def _spell(figures: dict[str, float], unit: str) -> str:
    return "  ".join(f"{name.replace('_', ' ')} {x:.3g} {unit}" for name, x in figures.items())
