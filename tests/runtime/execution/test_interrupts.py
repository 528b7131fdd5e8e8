"""Neither a signal's handler nor a save comes between one call's writes."""

import os
import signal
import threading
import time
from unittest import mock

import numpy as np
import pytest

from csm.ops.resources import Variable
from tests.runtime.sketch import Compiled, counted

ONE = np.ones(3, np.float32)


def step(g, x):
    for name in "abc":
        g.AssignVariableOp(handle := g.handle(name, 0 * ONE), g.AddV2(g.read(handle), x))
    return x


def counts(run):
    return [int(variable.peek()[0]) for variable in run.variables.values()]


def after_each_write(action):
    assign = Variable.assign
    return mock.patch.object(Variable, "assign", lambda *given: (assign(*given), action()))


def press(*times):
    """Ctrl-C, as often after each write as `times` says."""
    turns = iter(times)
    return after_each_write(
        lambda: [signal.raise_signal(signal.SIGINT) for _ in range(next(turns, 0))]
    )


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize("optimize", [True, False])
def test_ctrl_c_waits_for_the_last_write(optimize):
    run = Compiled(step, [ONE], optimize)
    with press(1), pytest.raises(KeyboardInterrupt):
        run(ONE)
    assert counts(run) == [1, 1, 1]


def test_ctrl_c_pressed_again_does_not_wait():
    run = Compiled(step, [ONE])
    with press(1, 1), pytest.raises(KeyboardInterrupt):
        run(ONE)
    assert counts(run) == [1, 1, 0]


def test_writes_on_both_sides_of_a_segment_stay_together():
    def build(g, x):
        g.AssignVariableOp(g.handle("first", 0 * ONE), x)
        rows = g.GatherNd(g.Reshape(x, [3, 1]), g.Where(x))
        return step(g, g.Reshape(g.MatMul(rows, np.float32([[1]])), [3]))

    run = Compiled(build, [ONE])
    with press(1), pytest.raises(KeyboardInterrupt):
        run(ONE)
    assert counts(run) == [1, 1, 1, 1]


def test_a_long_loop_stops_between_two_passes():
    run = Compiled(lambda g, x: counted(g, 10**9, lambda g, _, x: [step(g, x)], x), [ONE])
    with press(1), pytest.raises(KeyboardInterrupt):
        run(ONE)
    assert len(set(counts(run))) == 1


def test_any_signal_s_handler_sees_a_whole_step():
    run, seen = Compiled(step, [ONE]), []
    turns = iter([signal.SIGTERM])
    before = signal.signal(signal.SIGTERM, lambda *_: seen.append(counts(run)))
    try:
        with after_each_write(lambda: os.kill(os.getpid(), next(turns, 0))):
            run(ONE)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert seen == [[1, 1, 1]]


def test_a_save_sees_the_state_between_calls():
    run, stop = Compiled(step, [ONE]), threading.Event()

    def train():
        while not stop.is_set():
            run(ONE)

    trainer = threading.Thread(target=train)
    with after_each_write(lambda: time.sleep(0.001)):
        trainer.start()
        try:
            for _ in range(20):
                time.sleep(0.002)
                with run.engine.environment.resources.turnstile.closed():
                    before = counts(run)
                    time.sleep(0.002)
                    assert before == counts(run) == before[:1] * 3
        finally:
            stop.set()
            trainer.join()
    assert counts(run)[0] > 0
