"""Time C hosts against libcsm and against TensorFlow's C library, in alternation.

    python asv_bench/compare_c.py MODEL TENSORFLOW
    python asv_bench/compare_c.py MODEL BUNDLE

One host calls MODEL, whose default signature takes and gives one float32 tensor, and the other runs
eager ops. TENSORFLOW is the `tensorflow` folder of an installed wheel. The goals are for a very
small model; the status is 1 if one is missed.
Given a bundle instead, it times the first host on that against the libcsm of this environment.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import csm
from csm.graph.importing import split_tensor_name

# The most that each of our figures may be, as a multiple of TensorFlow's.
GOALS = {"call_microseconds": 0.1, "first_answer_seconds": 0.6, "peak_megabytes": 0.25}
EAGER_GOAL = 1
# And a bundle's, as a multiple of an environment's.
BUNDLE_GOALS = {"first_answer_seconds": 1}
QUIET = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"}


def build(target: Path, name: str, include: Path, libraries: list[Path]) -> Path:
    source, linking = Path(__file__).with_name(name), f"-Wl,-rpath,{libraries[0].parent}"
    command = ["cc", "-O2", source, f"-I{include}", *libraries, linking, "-pthread", "-lm"]
    subprocess.run([*command, "-o", target], check=True)
    return target


def host_arguments(folder: Path) -> list[str]:
    with csm.load(folder) as model:
        signature = model.loaded.meta_graph.signature_def["serving_default"]
    (feed,), (fetch,) = signature.inputs.values(), signature.outputs.values()
    dims = [max(dim.size, 1) for dim in feed.tensor_shape.dim]
    names = split_tensor_name(feed.name)[0], *split_tensor_name(fetch.name)
    return list(map(str, [folder, *names, *dims]))


def measure(host: Path, arguments: list[str]) -> tuple[dict[str, float], list[float]]:
    start = time.perf_counter()
    with subprocess.Popen([host, *arguments], stdout=subprocess.PIPE, env=QUIET) as process:
        assert process.stdout
        answer, first = process.stdout.readline(), time.perf_counter() - start
        rest = process.stdout.read()
    if process.returncode:
        sys.exit(f"the {host.name} host failed")
    microseconds, kilobytes = map(float, rest.split())
    figures = dict(zip(GOALS, (microseconds, first, kilobytes / 1024), strict=True))
    return figures, list(map(float, answer.split()))


def measure_eager(host: Path) -> tuple[dict[str, float], list[float]]:
    """Microseconds per op, by case, and a digest of each answer."""
    printed = subprocess.run(
        [host], stdout=subprocess.PIPE, env=QUIET, text=True, check=True
    ).stdout
    rows = [line.split() for line in printed.splitlines()]
    return {f"{row[0]}_microseconds": float(row[2]) for row in rows}, [float(x[1]) for x in rows]


def compare(
    hosts: list[Path],
    measure: Callable[[Path], tuple[dict[str, float], list[float]]],
    goal_of: Callable[[str], float | None],
    round_count: int,
) -> bool:
    """Prints a row for each figure, and says whether a goal is missed."""
    # The first round also fills the page cache, and is not timed.
    np.testing.assert_allclose(*[measure(host)[1] for host in hosts], 1e-4, 1e-5)
    rounds = [[measure(host)[0] for host in hosts] for _ in range(round_count)]
    missed = False
    for name in rounds[0][0]:
        if (goal := goal_of(name)) is None:
            continue
        ours, peer = [statistics.median(each[side][name] for each in rounds) for side in (0, 1)]
        ratio = ours / peer
        missed |= ratio > goal
        verdict = f"ratio {ratio:.3f}, goal {goal}: {'MISSED' if ratio > goal else 'met'}"
        print(f"{name.replace('_', ' '):38} {ours:10.3f} {peer:10.3f}  {verdict}")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("other", type=Path, help="TensorFlow, or a bundle")
    parser.add_argument("--rounds", type=int, default=5, help="runs to take the median of")
    given = parser.parse_args()
    other, call = given.other.absolute(), partial(measure, arguments=host_arguments(given.model))
    installed = Path(csm.get_include()), [Path(csm.get_library())]
    if (bundled := other / "lib/libcsm.so").exists():
        sides = {"bundle": (other / "include", [bundled]), "libcsm": installed}
        trials = [("compare_c.c", call, BUNDLE_GOALS.get)]
    else:
        theirs = [other / f"libtensorflow_{part}.so.2" for part in ("cc", "framework")]
        sides = {"libcsm": installed, "TensorFlow": (other / "include", theirs)}
        trials = [
            ("compare_c.c", call, GOALS.get),
            ("compare_c_eager.c", measure_eager, lambda _: EAGER_GOAL),
        ]
    print(" " * 38, *[f"{name:>10}" for name in sides])
    missed = False
    with TemporaryDirectory() as scratch:
        for source, timing, goal_of in trials:
            hosts = [build(Path(scratch, name), source, *files) for name, files in sides.items()]
            missed |= compare(hosts, timing, goal_of, given.rounds)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
