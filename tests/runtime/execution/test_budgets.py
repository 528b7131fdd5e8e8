"""What a model keeps between calls is bounded, however it is used."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from csm.ops.math import matmul
from csm.runtime.execution import plan_budget
from csm.runtime.execution.arenas import IDLE_BUDGET
from csm.runtime.execution.executor import Plan
from tests.runtime.sketch import Compiled, normal


def living_plans():
    return [each for each in gc.get_objects() if isinstance(each, Plan)]


def test_a_function_s_plans_and_its_segments_share_one_budget(rng, monkeypatch):
    monkeypatch.setattr(plan_budget, "BUDGET", 100_000)
    w, x, others = normal(rng, 3, 3), normal(rng, 20, 3), living_plans()
    run = Compiled(lambda g, x, keep: g.MatMul(g.GatherNd(x, g.Where(keep)), w), [x, x[:, 0] > 0])
    for length in range(1, 21):
        for kept in range(length):
            (y,) = run(x[:length], np.arange(length) < kept)
            np.testing.assert_allclose(y, x[:kept] @ w, 1e-5, 1e-6)
    assert 30_000 < sum(plan.nbytes for plan in living_plans() if plan not in others) <= 100_000


def test_a_plan_that_passes_the_budget_is_still_kept(monkeypatch):
    monkeypatch.setattr(plan_budget, "BUDGET", 1)
    run = Compiled(lambda g, x: g.Neg(x), [np.float32(0)])
    for size in (1, 2, 3):
        run(np.ones(size, np.float32))
    assert len(run.executable.plans) == 3


def with_an_arena_of(g, sizes):
    """Its intermediate is read twice, and so is stored."""
    y = g.Tanh(g.BroadcastTo(sizes, g.Pack([g.Size(sizes), 1024, g.Size(sizes)])))
    return g.AddV2(g.Sum(y, [0, 1, 2]), g.Max(y, [0, 1, 2]))


def test_idle_arenas_keep_to_their_budget():
    run = Compiled(with_an_arena_of, [np.float32(0)], threads=1)
    arenas = run.executable.environment.arenas
    run(np.zeros(200, np.float32))  # 160 MB
    assert arenas.idle_bytes == 0
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, [np.zeros(size, np.float32) for size in [100, 5, 90] * 6]))
    assert 30e6 < arenas.idle_bytes <= IDLE_BUDGET


def test_one_caller_keeps_one_arena():
    run = Compiled(with_an_arena_of, [np.float32(0)], threads=1)
    for size in range(1, 30):
        run(np.zeros(size, np.float32))
    assert run.executable.environment.arenas.idle_bytes < 2 * 4096 * 30 * 30


def test_numpy_s_blas_keeps_to_the_model_s_threads(monkeypatch):
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    seen = set()
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(matmul, "widened", lambda x: seen.update(blas_threads()) or x)
    x = np.ones((64, 64), complex)
    with threadpool_limits(2):
        assert Compiled(lambda g, x: g.MatMul(x, x), [x], threads=1)(x)[0][0, 0] == 64
        assert (seen, blas_threads()) == ({1}, {2})
