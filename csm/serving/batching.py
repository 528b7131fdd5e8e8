"""Join the rows of concurrent requests into one call, and hand each its own rows back."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from csm.errors import Code, Error
from csm.serving.settings import Batching
from csm.serving.workers import Call, Tensors


class _Request(NamedTuple):
    inputs: Tensors
    rows: int
    deadline: float
    answer: "asyncio.Future[Tensors]"


@dataclass(eq=False)
class _Batch:
    layout: Hashable
    requests: list[_Request] = field(default_factory=list)
    rows: int = 0
    timer: asyncio.Handle | None = None


class Batcher:
    """For one signature. A due batch goes on filling until a thread is free for it."""

    def __init__(self, call: Call, settings: Batching) -> None:
        self._call = call
        self._settings = settings
        self._filling: dict[Hashable, _Batch] = {}
        self._due: deque[_Batch] = deque()
        self._waiting_rows = 0
        self._running: set[asyncio.Task[None]] = set()
        self._has_row_outputs = True

    async def __call__(self, inputs: Tensors, deadline: float, requests: int) -> Tensors:
        counts = {len(x) if x.ndim else 0 for x in inputs.values()}
        rows, most = counts.pop() if len(counts) == 1 else 0, self._settings.max_rows
        if not (0 < rows <= most and self._has_row_outputs):
            return await self._call(inputs, deadline, requests)
        if self._waiting_rows + rows > most * self._settings.max_waiting_batches:
            raise Error(Code.UNAVAILABLE, "the queue of batches is full (max_enqueued_batches)")
        batch = self._batch_for(tuple([(name, x.shape[1:]) for name, x in inputs.items()]), rows)
        answer: asyncio.Future[Tensors] = asyncio.get_running_loop().create_future()
        batch.requests.append(_Request(inputs, rows, deadline, answer))
        batch.rows += rows
        self._waiting_rows += rows
        if batch.rows == most:
            self._make_due(batch)
        return await answer

    def _batch_for(self, layout: Hashable, rows: int) -> _Batch:
        if batch := self._filling.get(layout):
            if batch.rows + rows <= self._settings.max_rows:
                return batch
            self._make_due(batch)
        batch = self._filling[layout] = _Batch(layout)
        loop = asyncio.get_running_loop()
        batch.timer = loop.call_later(self._settings.wait_seconds, self._make_due, batch)
        return batch

    def _make_due(self, batch: _Batch) -> None:
        if batch.timer:
            batch.timer.cancel()
            batch.timer = None
            self._due.append(batch)
            self._start_batches()

    def _start_batches(self, finished: "asyncio.Task[None] | None" = None) -> None:
        if finished:
            self._running.remove(finished)
        while self._due and len(self._running) < self._settings.threads:
            batch = self._due.popleft()
            if self._filling.get(batch.layout) is batch:
                del self._filling[batch.layout]
            self._waiting_rows -= batch.rows
            task = asyncio.create_task(self._answer(batch.requests))
            self._running.add(task)
            task.add_done_callback(self._start_batches)

    async def _answer(self, requests: Sequence[_Request]) -> None:
        """A batch that fails is halved until the failure is one request's own."""
        if not (requests := [request for request in requests if not request.answer.done()]):
            return
        try:
            answers = await self._call_together(requests)
        except Exception as cause:
            if len(requests) == 1 and not requests[0].answer.done():
                requests[0].answer.set_exception(cause)
            answers = None
        if answers is not None:
            for request, outputs in zip(requests, answers, strict=True):
                if not request.answer.done():
                    request.answer.set_result(outputs)
        elif half := len(requests) // 2:
            await asyncio.gather(self._answer(requests[:half]), self._answer(requests[half:]))

    async def _call_together(self, requests: Sequence[_Request]) -> list[Tensors] | None:
        """None if the outputs cannot be dealt out, as they have no row for each row given."""
        first, sizes = requests[0], self._settings.allowed_sizes
        rows = sum([request.rows for request in requests])
        size = sizes[bisect_left(sizes, rows)] if sizes else rows
        if len(requests) == 1 and (size == rows or not self._has_row_outputs):
            return [await self._call(first.inputs, first.deadline, 1)]
        if not self._has_row_outputs:
            return None
        joined = {
            name: np.concatenate(
                [*[request.inputs[name] for request in requests], x[:1].repeat(size - rows, 0)]
            )
            for name, x in first.inputs.items()
        }
        outputs = await self._call(joined, first.deadline, len(requests))
        if any(x.shape[:1] != (size,) for x in outputs.values()):
            self._has_row_outputs = False
            return await self._call_together(requests)
        answers, end = [], 0
        for request in requests:
            start, end = end, end + request.rows
            answers.append({name: x[start:end] for name, x in outputs.items()})
        return answers
