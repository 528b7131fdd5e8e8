"""Race csm against its peers on the models of export.py, each run in a fresh process.

    python race.py MODELS [NAME...] [--peer-python PY] [--threads 2] [--rounds 5] [--chart SVG]

Prints, per model and runtime, the median over interleaved rounds of: cold (process start to first
result), warm (one call), peak memory and error (the largest, over the largest answer). A float32
runtime whose answer is wrong gets no figures. `--runtimes all` adds the narrower precisions.
The peer Python needs requirements.txt; `make race` sets one up.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from report import Figures, draw_chart, is_narrow, print_ratios

# Each defines run() from `folder`, `x` and `threads`, the way that runtime's own docs do.
RUNTIMES = {
    "csm": """
import csm
f = csm.load(folder + "/model", threads=threads).signatures["serving_default"]
run = lambda: f(x=x)["output_0"]
""",
    "csm-mmap": """
import csm
f = csm.load(folder + "/model", threads=threads, mmap=True).signatures["serving_default"]
run = lambda: f(x=x)["output_0"]
""",
    "tensorflow": """
import tensorflow as tf
tf.config.threading.set_intra_op_parallelism_threads(threads)
tf.config.threading.set_inter_op_parallelism_threads(1)
model = tf.saved_model.load(folder + "/model")
f = model.signatures["serving_default"]
run = lambda: f(x=tf.constant(x))["output_0"].numpy()
""",
    "onnxruntime": """
import onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads = threads
session = ort.InferenceSession(folder + "/model.onnx", options)
run = lambda: session.run(None, {"x": x})[0]
""",
    "litert": """
from ai_edge_litert.interpreter import Interpreter
model = Interpreter(folder + "/model.tflite", num_threads=threads)
first, last = model.get_input_details()[0]["index"], model.get_output_details()[0]["index"]
model.resize_tensor_input(first, x.shape)
model.allocate_tensors()
def run():
    model.set_tensor(first, x)
    model.invoke()
    return model.get_tensor(last)
""",
    "openvino": """
import openvino as ov
core = ov.Core()
model = core.read_model(folder + "/model")
model.reshape(list(x.shape))
config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
request = core.compile_model(model, "CPU", config).create_infer_request()
run = lambda: request.infer([x], share_inputs=True)[0]
""",
}
FLOAT32 = ",".join(RUNTIMES)
# What to change in a runtime's program for a narrower precision. None needs calibration data.
for name, old, new in [
    ("csm-int16", "threads=threads", 'threads=threads, precision="int16"'),
    ("csm-int8", "threads=threads", 'threads=threads, precision="int8"'),
    ("onnxruntime-int8", "model.onnx", "int8.onnx"),
    ("litert-int8", "model.tflite", "int8.tflite"),
    ("openvino-bf16", '"f32"', '"bf16"'),
]:
    RUNTIMES[name] = RUNTIMES[name.partition("-")[0]].replace(old, new)

PROGRAM = """
import sys, time
import numpy as np
folder, threads, started = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
x = np.load(folder + "/inputs.npz")["x"]
{runtime}
y = run()
cold = time.time() - started
expected = np.load(folder + "/expected.npy")
def check(y, want):
    error = np.abs(y - want).max() / np.abs(want).max()
    assert error <= {tolerance}, "wrong answer: off by %.1e" % error
    return error
check(y, expected[0])
# The input changes between calls, so that no runtime gains from remembering an answer.
inputs, times, stop = (x, x[..., ::-1].copy()), [], time.perf_counter() + 1.5
while len(times) < 9 or time.perf_counter() < stop:
    x = inputs[len(times) % 2]
    t = time.perf_counter(); run(); times.append(time.perf_counter() - t)
    if len(times) == 3:
        peak = next(int(l.split()[1]) for l in open("/proc/self/status") if l.startswith("VmHWM"))
errors = []
for x, want in zip(inputs, expected):
    errors.append(check(run(), want))
figures = cold, 1e3 * np.median(times), peak / 1024, max(errors)
print('{{"cold_s": %f, "warm_ms": %f, "peak_mb": %f, "error": %e}}' % figures)
"""


def measure(python: str, runtime: str, folder: Path, threads: int) -> Figures | str:
    """One fresh process; returns its figures, or why there are none."""
    program = PROGRAM.format(runtime=RUNTIMES[runtime], tolerance=1 if is_narrow(runtime) else 5e-4)
    command = [python, "-P", "-c", program, str(folder), str(threads), str(time.time())]
    env = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    if done.returncode:
        return (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1][:90]
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    return figures


def race(folder: Path, pythons: dict[str, str], threads: int, rounds: int) -> dict[str, Figures]:
    """Print and return the median figures of each runtime that ran the model correctly."""
    runs: dict[str, list[Figures]] = {runtime: [] for runtime in pythons}
    for _ in range(rounds):
        for runtime in list(runs):
            result = measure(pythons[runtime], runtime, folder, threads)
            if isinstance(result, str):
                print(f"{folder.name:16}{runtime:18}no result: {result}", flush=True)
                del runs[runtime]
            else:
                runs[runtime].append(result)
    medians = {
        runtime: {key: statistics.median(run[key] for run in results) for key in results[0]}
        for runtime, results in runs.items()
    }
    row = (
        "cold {cold_s:7.3f} s   warm {warm_ms:9.4f} ms   peak {peak_mb:6.0f} MB   error {error:.1e}"
    )
    for runtime, figures in medians.items():
        print(f"{folder.name:16}{runtime:18}{row.format(**figures)}", flush=True)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--csm-python", default=sys.executable)
    parser.add_argument("--runtimes", default=FLOAT32)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="draw the warm times in this SVG file")
    args = parser.parse_intermixed_args()
    pythons = {
        runtime: args.csm_python if runtime.startswith("csm") else args.peer_python
        for runtime in (RUNTIMES if args.runtimes == "all" else args.runtimes.split(","))
    }
    names = args.names or sorted(p.parent.name for p in args.models.glob("*/expected.npy"))
    results = {name: race(args.models / name, pythons, args.threads, args.rounds) for name in names}
    print_ratios(results)
    if args.chart:
        args.chart.write_text(draw_chart(results))


if __name__ == "__main__":
    main()
