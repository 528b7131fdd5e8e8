"""Which calls run on the event loop. The clock is the test's own."""

import asyncio
import math
import threading

import numpy as np

from csm.serving import workers


def test_only_what_has_proved_quick_runs_on_the_loop(monkeypatch):
    now = 0.0
    monkeypatch.setattr(workers, "thread_time", lambda: now)

    def signature(inputs):
        nonlocal now
        now += inputs["seconds"].sum()
        return threading.current_thread() is threading.main_thread()

    async def on_loop(seconds, text=b""):
        inputs = {"seconds": np.array(seconds), "text": np.array([text], object)}
        return await caller(inputs, math.inf, 1)

    async def main():
        assert [await on_loop(0) for _ in range(4)] == [False, False, True, True]
        assert not any([await on_loop([0.01]) for _ in range(4)])
        assert not await on_loop(0, bytes(1000))
        assert await on_loop(1)
        assert not any([await on_loop(0) for _ in range(10)])

    caller = workers.Caller(signature, pool := workers.Workers(1, 0))
    asyncio.run(main())
    pool.close()
