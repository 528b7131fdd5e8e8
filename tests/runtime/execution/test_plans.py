import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import csm
from csm.dtypes import DType
from csm.runtime.execution.context import Context
from tests.runtime.sketch import Compiled, check, normal

needs_proc = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads")


def dense_layer(rng, size=256, **options):
    w, x = normal(rng, size, size), normal(rng, size, size)
    return Compiled(lambda g, x: g.MatMul(x, g.weight(w)), [x], **options), x, w


def test_assigning_a_weight_refreshes_what_derives_from_it_without_planning(rng):
    w, scale, x = normal(rng, 3, 4), normal(rng, 4), normal(rng, 2, 3)
    run = Compiled(lambda g, x: g.Mul(g.MatMul(x, g.weight(w)), g.Exp(g.weight(scale))), [x])
    run(x)
    plans = dict(run.executable.plans)
    run.variables["weight0"].assign(2 * w)
    run.variables["weight1"].assign(-scale)
    np.testing.assert_allclose(run(x)[0], x @ (2 * w) * np.exp(-scale), 1e-5, 1e-6)
    assert run.executable.plans == plans


def test_a_weight_may_change_its_shape(rng):
    run, x, w = dense_layer(rng, 5)
    run(x)
    run.variables["weight0"].assign(w[:, :2].copy())
    np.testing.assert_allclose(run(x)[0], x @ w[:, :2], 1e-5, 1e-6)


@pytest.mark.parametrize("in_a_branch", [False, True])
def test_a_plan_that_only_measures_a_weight_sees_it_change(in_a_branch):
    def measure(g, _):
        handle = g.handle("v", np.zeros(3, np.float32))
        return g.Shape(g.ReadVariableOp(handle, dtype=DType.float32))

    def build(g, x):
        return g.branch(x, measure, measure, x) if in_a_branch else measure(g, x)

    run = Compiled(build, [yes := np.array(True)])
    assert run(yes)[0].tolist() == [3]
    run.variables["v"].assign(np.zeros((5, 2), np.float32))
    assert run(yes)[0].tolist() == [5, 2]
    run.variables["v"].clear()
    with pytest.raises(csm.Error, match="FAILED_PRECONDITION"):
        run(yes)


def test_reads_and_writes_keep_their_order_around_a_segment(rng):
    w = normal(rng, 3, 3)

    def build(g, x):
        handle = g.handle("w", w)
        first = g.MatMul(x, g.ReadVariableOp(handle, dtype=DType.float32))
        g.AssignAddVariableOp(handle, first)
        return [first, g.MatMul(x, g.ReadVariableOp(handle, dtype=DType.float32))]

    assert check(build, normal(rng, 3, 3), all_native=False).count("Product") == 2


@pytest.mark.parametrize("rows", [2, 5])
def test_an_assigned_variable_is_computed_with_natively_and_may_change_its_shape(rng, rows):
    start = normal(rng, 2, 3)

    def build(g, x):
        handle = g.handle("state", start)
        before = g.Tanh(g.ReadVariableOp(handle, dtype=DType.float32))
        g.AssignVariableOp(handle, x)
        g.AssignSubVariableOp(handle, g.Exp(x))
        return [before, g.Tanh(g.ReadVariableOp(handle, dtype=DType.float32))]

    x = normal(rng, rows, 3)
    assert check(build, x, all_native=False).count("Chain") == 3
    run = Compiled(build, [x])
    first, second = run(x), run(start)
    np.testing.assert_allclose(second[0], first[1], 1e-5)
    np.testing.assert_allclose(second[1], np.tanh(start - np.exp(start)), 1e-5)


def test_a_variable_does_not_share_memory_with_inputs_or_results(rng):
    def build(g, x):
        handle = g.handle("v", np.zeros(3, np.float32))
        g.AssignVariableOp(handle, x)
        return [g.ReadVariableOp(handle, dtype=DType.float32), x, x]

    x = np.ones(3, np.float32)
    run = Compiled(build, [x])
    arrays = [*run(x), x]
    for number, array in enumerate(arrays):
        array[:] = number + 5
    assert [array[0] for array in arrays] == [5, 6, 7, 8]
    np.testing.assert_array_equal(run.variables["v"].peek(), 1)


def test_the_product_after_a_data_dependent_shape_is_native(rng):
    w = normal(rng, 4, 5)

    def build(g, x, keep):
        return g.Relu(g.MatMul(g.GatherNd(x, g.Where(keep)), g.weight(w)))

    for keep in ([True, False, True], [False, False, True]):
        assert check(build, normal(rng, 3, 4), np.array(keep), all_native=False)[-1] == "Product"
    check(build, normal(rng, 3, 4), np.zeros(3, bool), all_native=False)


def test_strided_unaligned_and_empty_inputs(rng):
    run, x, w = dense_layer(rng, 6)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(6, 6)
    for given in (x.T, x[::2], unaligned, x[:0], np.broadcast_to(x[0], (3, 6))):
        np.testing.assert_allclose(run(given)[0], given @ w, 1e-5, 1e-5)


def test_an_oversized_tensor_is_refused_and_the_model_goes_on():
    run = Compiled(
        lambda g, n: g.Sum(g.Tanh(g.Fill(n, 0.0)), 0), [np.array([1])], memory_limit=1 << 20
    )
    with pytest.raises(csm.Error, match="RESOURCE_EXHAUSTED"):
        run(np.array([1 << 40]))
    assert run(np.array([4]))[0] == 0


def test_a_cancelled_call_stops(rng):
    run, x, _ = dense_layer(rng, 4)
    context = Context(run.executable.environment)
    context.cancelled = True
    with pytest.raises(csm.Error, match="CANCELLED"):
        run.executable.run([x], context)


def test_many_callers_get_one_caller_s_answers(rng):
    run, x, _ = dense_layer(rng, threads=2)
    inputs = [x[: 200 + n % 7] * n for n in range(40)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(run, inputs))
    for given, (answer,) in zip(inputs, answers, strict=True):
        np.testing.assert_array_equal(answer, run(given)[0])


@needs_proc
@pytest.mark.parametrize("threads", [1, 3])
def test_threads_start_with_the_work_and_end_with_the_model(rng, threads):
    def running():
        return set(Path("/proc/self/task").iterdir())

    before = running()
    run, x, _ = dense_layer(rng, threads=threads)
    assert not running() - before
    run(x)
    assert len(running() - before) == threads - 1
    del run
    time.sleep(0.05)
    assert not running() - before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_pool_survives_a_fork_during_a_call(rng):
    run, x, _ = dense_layer(rng, threads=2)
    (expected,), stop = run(x), threading.Event()

    def keep_calling():
        while not stop.is_set():
            run(x)

    caller = threading.Thread(target=keep_calling)
    caller.start()
    try:
        for _ in range(5):
            if (child := os.fork()) == 0:
                os._exit(0 if np.array_equal(run(x)[0], expected) else 1)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        caller.join()


@pytest.mark.parametrize("nesterov", [False, True])
def test_a_step_of_adam(rng, nesterov):
    state = np.abs(normal(rng, 3, 5, 7))

    def build(g, gradient):
        handles = [g.handle(name, value) for name, value in zip("wmv", state, strict=True)]
        g.ResourceApplyAdam(
            *handles, 0.8, 0.9, 0.1, 0.9, 0.99, 1e-7, gradient, use_nesterov=nesterov
        )
        return [g.ReadVariableOp(handle, dtype=DType.float32) for handle in handles]

    check(build, normal(rng, 7, 5).T, all_native=False)


def test_a_variable_that_is_updated_in_place_may_be_given_another_shape():
    def build(g, x):
        handle = g.handle("total", np.zeros(2, np.float32))
        total = g.ReadVariableOp(handle, dtype=DType.float32)
        g.AssignAddVariableOp(handle, g.AddV2(total, x))
        return g.Neg(g.ReadVariableOp(handle, dtype=DType.float32))

    one = np.ones((), np.float32)
    run = Compiled(build, [one])
    assert run(one)[0].tolist() == [-1, -1]
    run.variables["total"].assign(np.ones(3, np.float32))
    assert run(one)[0].tolist() == [-3, -3, -3]


def test_plans_keep_no_large_tensor_of_their_own(rng):
    bias = normal(rng, 400, 400)

    def build(g, x):
        part = g.Slice(g.constant(bias), [0, 0], g.Shape(x))
        return g.AddV2(x, g.Mul(part, g.Slice(g.weight(bias), [0, 0], g.Shape(x))))

    check(build, bias[:200, :300])
    run = Compiled(build, [bias])
    for size in (200, 300):
        run(bias[:size, :size])
    held = [array for plan in run.executable.plans.values() for array in plan.bindings.current]
    assert len({id(array) for array in held if array is not None and array.size > 1000}) == 2


@pytest.mark.parametrize("was_enabled", [True, False])
def test_planning_leaves_the_collector_as_it_was(rng, was_enabled):
    (gc.enable if was_enabled else gc.disable)()
    try:
        run, x, _ = dense_layer(rng, 4)
        run(x)
        assert gc.isenabled() == was_enabled
    finally:
        gc.enable()


def test_a_large_result_is_written_where_the_caller_gets_it():
    def build(g, x):
        y = g.Neg(x)
        return [y, y, g.Transpose(y, [1, 0]), g.Abs(y)]

    x = np.arange(1 << 19, dtype=np.float32).reshape(512, -1)
    model = Compiled(build, [x])
    first, second = model(x), model(x + 1)
    for results, given in (first, x), (second, x + 1):
        for got, want in zip(results, [-given, -given, -given.T, given], strict=True):
            np.testing.assert_array_equal(got, want)
    assert all(result.flags.owndata for result in first)
    assert len({id(result) for result in first + second}) == 8
    assert all(plan.arena_bytes < x.nbytes for plan in model.executable.plans.values())
