"""A caller's rounding mode, traps and pinning do not reach csm's work."""

import ctypes
import ctypes.util
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.runtime.sketch import Compiled, normal

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}.get(platform.machine())
INVALID_OR_DIVISION = 0x5

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="uses glibc's fenv")


@pytest.mark.skipif(UPWARD is None, reason="needs this CPU's rounding constant")
@pytest.mark.parametrize("optimize", [True, False])
def test_rounding(rng, optimize):
    x = normal(rng, 300, 300)

    def compiled():
        build = lambda g, x: [g.Round(x), g.MatMul(x, g.Exp(g.weight(w)))]  # noqa: E731
        return Compiled(build, [x], optimize, threads=2)

    w = normal(rng, 300, 300)
    expected, run = compiled()(x), compiled()
    LIBM.fesetround(UPWARD)
    try:
        answers, mode = run(x), LIBM.fegetround()
    finally:
        LIBM.fesetround(0)
    assert mode == UPWARD
    np.testing.assert_array_equal(answers, expected)


@pytest.mark.parametrize("optimize", [True, False])
def test_traps(optimize):
    x = np.float32([2.1, 0])
    run = Compiled(lambda g, x: g.RealDiv(x, x), [x], optimize)
    LIBM.feenableexcept(INVALID_OR_DIVISION)
    try:
        (quotients,) = run(x)
    finally:
        LIBM.fedisableexcept(INVALID_OR_DIVISION)
    np.testing.assert_array_equal(quotients, [1, np.nan])


def test_workers_do_not_inherit_their_first_caller_s_pin(rng):
    x, cpus, tasks = normal(rng, 256, 256), os.sched_getaffinity(0), Path("/proc/self/task")
    run = Compiled(lambda g, x: g.MatMul(x, x), [x], threads=2)

    def call_pinned():
        os.sched_setaffinity(0, [min(cpus)])
        before = set(tasks.iterdir())
        run(x)
        return set(tasks.iterdir()) - before

    with ThreadPoolExecutor(1) as caller:
        (worker,) = caller.submit(call_pinned).result()
    assert os.sched_getaffinity(int(worker.name)) == cpus
