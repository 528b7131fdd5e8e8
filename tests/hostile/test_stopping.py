"""Work that would take hours stops at the timeout, or at Ctrl-C."""

import signal

import numpy as np
import pytest

import csm
from csm.process.limits import Limits, poll
from tests.graph.building import FLOAT, INT, const, graph, node
from tests.hostile.helpers import MEGABYTE, assert_refused, load, ones, placeholder
from tests.saved_model.helpers import refused

X = placeholder("x")
# One kernel, of a hundred million million operations.
CONVOLUTION = X, const("shape", [1500, 1500, 1, 16], INT), const("one", 1)
CONVOLUTION += (
    node("filter", "Fill", "shape", "one", T=FLOAT),
    node("y", "Conv2D", "x", "filter", T=FLOAT, strides=(1, 1, 1, 1), padding="SAME"),
)


def test_the_timeout_stops_one_long_kernel():
    assert_refused("DEADLINE_EXCEEDED", "", *CONVOLUTION, x=ones(1, 1500, 1500, 1), timeout=0.2)


def test_ctrl_c_stops_one_long_kernel():
    model = load(*CONVOLUTION)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with pytest.raises(KeyboardInterrupt):
            model.run(["y"], {"x": ones(1, 1500, 1500, 1)})
    finally:
        signal.signal(signal.SIGALRM, before)
    assert model.run(["y"], {"x": ones(1, 1, 1, 1)})[0].tolist() == [[[[1] * 16]]]


def test_a_kernel_that_runs_in_shifts_does_all_its_tasks():
    x = np.arange(2400, dtype=np.float32) % 7 * ones(2400, 1)
    (y,) = load(X, node("y", "MatMul", "x", "x", T=FLOAT)).run(["y"], {"x": x})
    np.testing.assert_array_equal(y, x * x[0].sum())


@pytest.mark.usefixtures("either_path")
def test_the_timeout_stops_a_pool_over_one_long_line():
    window = {"ksize": (1, 1, 10**6, 1), "strides": (1, 1, 1, 1), "padding": "SAME"}
    y = node("y", "MaxPool", "x", T=FLOAT, **window)
    assert_refused("DEADLINE_EXCEEDED", "", X, y, x=ones(1, 1, 10**6, 1), timeout=0.01)


def test_the_timeout_stops_planning():
    """Each link is folded into a constant while the plan is made."""
    parts = [const("n0", np.eye(700) / 2)]
    parts += [node(f"n{n + 1}", "MatrixInverse", f"n{n}", T=FLOAT) for n in range(2000)]
    y = node("y", "Identity", "n2000", T=FLOAT)
    assert_refused("DEADLINE_EXCEEDED", "", *parts, y, timeout=0.01)


def test_the_memory_limit_covers_a_bare_graph_s_file(tmp_path):
    (file := tmp_path / "graph.pb").write_bytes(
        graph(const("y", ones(MEGABYTE))).SerializeToString()
    )
    with refused("RESOURCE_EXHAUSTED"):
        csm.load_graph(file, memory_limit=MEGABYTE)


def test_limits_count_what_is_held_and_end_with_their_block():
    with Limits(memory=10 * MEGABYTE):
        for _ in range(10):
            kept = np.zeros(4 * MEGABYTE, np.uint8)
        kept.resize(8 * MEGABYTE, refcheck=False)
        with pytest.raises(MemoryError):
            np.empty(4 * MEGABYTE, np.uint8)
        with refused("RESOURCE_EXHAUSTED"):
            poll(4 * MEGABYTE)
    kept.resize(9 * MEGABYTE, refcheck=False)
    assert np.zeros(20 * MEGABYTE, np.uint8).size > kept.size


def test_numpy_gets_no_memory_once_time_is_up():
    with refused("DEADLINE_EXCEEDED"), Limits(seconds=-10):
        np.empty(1)
