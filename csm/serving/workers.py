"""Run work off the event loop, unless handing it over would take longer than doing it."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from time import monotonic, thread_time
from typing import Any, TypeVar

from csm.dtypes import Array
from csm.errors import Code, Error, from_exception
from csm.process.collector import CollectorPaused

Result = TypeVar("Result")
Tensors = dict[str, Array]
# It takes the inputs, the deadline, and the number of requests whose rows they are.
Call = Callable[[Tensors, float, int], Awaitable[Tensors]]

# A trip to another thread and back costs about half of this, or more if they contend for the GIL.
_QUICK_SECONDS = 500e-6
# A batch may hold up the loop as long as that many requests would.
_MOST_SHARES = 8
_STALL_SECONDS = 0.05
_MOST_CREDIT = 8
_MOST_SIZES = 1024
_LONGEST_TRIAL = 4096
# Converting this many bytes of a request, or elements of an answer, takes up to a millisecond.
_SMALL = 1 << 14


class Workers:
    """Work that is still queued when its deadline passes, or its caller leaves, never runs."""

    def __init__(self, threads: int, request_seconds: float) -> None:
        self._callers = ThreadPoolExecutor(threads, "csm-call")
        # Converting holds the GIL, and many times a request's size, so it has just one thread.
        self._converter = ThreadPoolExecutor(1, "csm-convert")
        self._seconds = request_seconds or math.inf

    def deadline(self) -> float:
        return monotonic() + self._seconds

    async def run(self, deadline: float, work: Callable[..., Result], *arguments: Any) -> Result:
        return await self._wait(self._callers, deadline, partial(work, *arguments))

    async def convert(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """For work whose time goes with `size`."""
        if size <= _SMALL:
            return work(*arguments)
        return await self._wait(
            self._converter, self.deadline(), partial(_tidily, work, *arguments)
        )

    def close(self) -> None:
        self._callers.shutdown(cancel_futures=True)
        self._converter.shutdown(cancel_futures=True)

    async def _wait(self, pool: Executor, deadline: float, work: Callable[[], Result]) -> Result:
        left = None if deadline == math.inf else deadline - monotonic()
        if left is None or left > 0:
            with suppress(asyncio.TimeoutError):
                return await asyncio.wait_for(asyncio.wrap_future(pool.submit(work)), left)
        problem = f"there was no answer within {self._seconds:g} s (--rest_api_timeout_in_ms)"
        raise Error(Code.DEADLINE_EXCEEDED, problem)


class Caller:
    """Calls one signature: on the event loop once inputs of that size have proved quick.

    Each size has a score, which quick calls raise and slow ones lower.
    """

    def __init__(self, signature: Callable[[Tensors], Tensors], workers: Workers) -> None:
        self._signature = signature
        self._workers = workers
        self._scores: dict[Hashable, int] = {}
        self._trial = 2

    async def __call__(self, inputs: Tensors, deadline: float, requests: int) -> Tensors:
        size, quick = _size_of(inputs), _QUICK_SECONDS * min(requests, _MOST_SHARES)
        if self._scores.get(size, 0) < self._trial:
            outputs, seconds = await self._workers.run(deadline, self._timed, inputs)
            self._score(size, seconds < quick)
            return outputs
        began = thread_time()
        try:
            return self._signature(inputs)
        finally:
            seconds = thread_time() - began
            self._score(size, seconds < 2 * quick)
            if seconds > _STALL_SECONDS:  # its time may depend on the inputs' values
                self._scores[size], self._trial = 0, min(self._trial * 8, _LONGEST_TRIAL)

    def _score(self, size: Hashable, was_quick: bool) -> None:
        if len(self._scores) >= _MOST_SIZES:
            self._scores.clear()
        score = self._scores.get(size, 0) + (1 if was_quick else -2)
        self._scores[size] = max(0, min(score, self._trial + _MOST_CREDIT))

    def _timed(self, inputs: Tensors) -> tuple[Tensors, float]:
        began = thread_time()
        return self._signature(inputs), thread_time() - began


def elements(tensors: Mapping[str, Array]) -> int:
    return sum([tensor.size for tensor in tensors.values()])


def _tidily(work: Callable[..., Result], *arguments: Any) -> Result:
    """All that it made along the way is gone when it ends, even if it fails."""
    with CollectorPaused():
        try:
            return work(*arguments)
        except (Error, ValueError, MemoryError) as cause:
            failure = Error(*from_exception(cause).args)
    raise failure


def _size_of(inputs: Tensors) -> Hashable:
    """The shapes and, for strings, roughly their bytes."""
    return tuple(
        [
            (x.shape, sum(map(len, x.flat)).bit_length()) if x.dtype.hasobject else x.shape
            for x in inputs.values()
        ]
    )
