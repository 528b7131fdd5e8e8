"""Time one C host against libcsm and against TensorFlow's C library, in alternation.

    python asv_bench/compare_c.py MODEL TENSORFLOW
    python asv_bench/compare_c.py MODEL BUNDLE

MODEL's default signature takes and gives one float32 tensor. TENSORFLOW is the `tensorflow` folder
of an installed wheel. The goals are for a very small model; the status is 1 if one is missed.
Given a bundle instead, it times that against the libcsm of this environment.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import csm
from csm.graph.importing import split_tensor_name


class Figures(NamedTuple):
    call_microseconds: float
    first_answer_seconds: float
    peak_megabytes: float


# The most that each of our figures may be, as a multiple of TensorFlow's.
GOALS = Figures(0.1, 0.6, 0.25)._asdict()
# And a bundle's, as a multiple of an environment's.
BUNDLE_GOALS = {"first_answer_seconds": 1}


def build(target: Path, include: Path, libraries: list[Path]) -> Path:
    source, linking = Path(__file__).with_suffix(".c"), f"-Wl,-rpath,{libraries[0].parent}"
    command = ["cc", "-O2", source, f"-I{include}", *libraries, linking, "-o", target]
    subprocess.run(command, check=True)
    return target


def host_arguments(folder: Path) -> list[str]:
    with csm.load(folder) as model:
        signature = model.loaded.meta_graph.signature_def["serving_default"]
    (feed,), (fetch,) = signature.inputs.values(), signature.outputs.values()
    dims = [max(dim.size, 1) for dim in feed.tensor_shape.dim]
    names = split_tensor_name(feed.name)[0], *split_tensor_name(fetch.name)
    return list(map(str, [folder, *names, *dims]))


def measure(host: Path, arguments: list[str]) -> tuple[Figures, list[float]]:
    environment, start = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"}, time.perf_counter()
    with subprocess.Popen([host, *arguments], stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        answer, first = process.stdout.readline(), time.perf_counter() - start
        rest = process.stdout.read()
    if process.returncode:
        sys.exit(f"the {host.name} host failed")
    microseconds, kilobytes = map(float, rest.split())
    return Figures(microseconds, first, kilobytes / 1024), list(map(float, answer.split()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("other", type=Path, help="TensorFlow, or a bundle")
    parser.add_argument("--rounds", type=int, default=5, help="runs to take the median of")
    given = parser.parse_args()
    other, arguments = given.other.absolute(), host_arguments(given.model)
    installed = Path(csm.get_include()), [Path(csm.get_library())]
    if (bundled := other / "lib/libcsm.so").exists():
        goals, sides = BUNDLE_GOALS, {"bundle": (other / "include", [bundled]), "libcsm": installed}
    else:
        theirs = [other / f"libtensorflow_{part}.so.2" for part in ("cc", "framework")]
        goals, sides = GOALS, {"libcsm": installed, "TensorFlow": (other / "include", theirs)}
    with TemporaryDirectory() as scratch:
        hosts = [build(Path(scratch, name), *files) for name, files in sides.items()]
        # The first round also fills the page cache, and is not timed.
        np.testing.assert_allclose(*[measure(host, arguments)[1] for host in hosts], 1e-4, 1e-5)
        rounds = [[measure(host, arguments)[0] for host in hosts] for _ in range(given.rounds)]
    print(" " * 22, *[f"{name:>10}" for name in sides])
    missed = False
    for name, goal in goals.items():
        index = Figures._fields.index(name)
        ours, peer = [statistics.median(each[side][index] for each in rounds) for side in (0, 1)]
        missed |= ours > goal * peer
        verdict = (
            f"ratio {ours / peer:.3f}, goal {goal}: {'MISSED' if ours > goal * peer else 'met'}"
        )
        print(f"{name.replace('_', ' '):22} {ours:10.3f} {peer:10.3f}  {verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
