import json
from pathlib import Path

import numpy as np
import pytest

DIGITS = Path(__file__).resolve().parents[2] / "examples" / "digits" / "model"
COUNTER = """
graph_def {
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
         attr { key: "shape" value { shape {} } } }
  node { name: "v" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
         attr { key: "shape" value { shape {} } } }
  node { name: "init" op: "Assign" input: ["v", "x"] attr { key: "T" value { type: DT_FLOAT } } }
  node { name: "train" op: "AssignAdd" input: ["v", "x"]
         attr { key: "T" value { type: DT_FLOAT } } }
}
collection_def { key: "train_op" value { node_list { value: "train" } } }
collection_def { key: "table_initializer" value { node_list { value: "init" } } }
"""


def test_bench_makes_up_inputs_and_reports_each_figure(command):
    report = command("bench", DIGITS, "--size", 3, "--calls", 7, "--threads", 1, "--json").json
    assert report["inputs"][0].startswith("float32[3, 8, 8")
    assert (report["calls"], report["threads"]) == (7, 1)
    assert list(report["latency_ms"].values()) == sorted(report["latency_ms"].values())
    assert report["cold_s"]["total"] > report["cold_s"]["load"] > 0
    assert report["peak_mb"] > 10


def test_bench_takes_given_inputs(command):
    images = DIGITS.parent / "images.npy"
    outcome = command("bench", DIGITS, "--input", f"images=@{images}", "--calls", 1)
    assert f"serving_default(float32[{len(np.load(images))}, " in outcome.out


def test_bench_initialises_a_work_item_and_times_its_train_step(command):
    Path("counter.meta").write_text(COUNTER)
    assert command("bench", "counter.meta", "--calls", 2, "--json").json["workload"] == "train"
    Path("idle.meta").write_text(COUNTER.replace("train_op", "other"))
    assert "has no train step" in command("bench", "idle.meta").err


def test_profile_accounts_for_every_step_and_writes_a_trace(command):
    report = command("profile", DIGITS, "--calls", 3, "--trace", "trace.json", "--json").json
    assert sum(step["share"] for step in report["steps"]) == pytest.approx(1)
    convolutions = [step for step in report["steps"] if step["kernel"] == "Convolution"]
    assert convolutions
    assert all(step["native"] and step["gflops"] > 0 for step in convolutions)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["step"] for step in report["steps"]]


def test_profile_prints_the_slowest_steps(command):
    lines = command("profile", DIGITS, "--calls", 1, "--top", 2).out.splitlines()
    assert len(lines) == 4
    assert lines[-1].endswith("of it native")


@pytest.mark.parametrize("option", ["--calls", "--seconds", "--size", "--top"])
def test_counts_must_be_positive(command, option):
    assert f"{option} must be positive" in command("profile", DIGITS, option, 0).err


def test_profile_says_why_a_step_is_not_native(command):
    steps = command("profile", DIGITS, "--calls", 1, "--json").json["steps"]
    assert {step["reason"] for step in steps if step["native"]} == {None}
    assert [step["reason"] for step in steps if not step["native"]] == [
        "ArgMax has no native kernel"
    ]
    assert "ArgMax has no native kernel" in command("profile", DIGITS, "--calls", 1).out


def test_profile_prints_the_plan(command):
    lines = command("profile", DIGITS, "--plan", "--size", 4).out.splitlines()
    assert lines[0] == "Arguments(a0: float32[4, 8, 8])"
    assert sum("Product kernel with Panels(" in line for line in lines) == 2
    assert command("profile", DIGITS, "--plan", "--size", 4, "--json").json["plans"] == [lines]
