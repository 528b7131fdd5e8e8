import threading
import time

import numpy as np
import pytest

from csm.errors import Code, Error
from csm.native.core.kernel import Pool
from csm.ops.file_gate import FileGate
from csm.ops.resources import ResourceStore
from csm.ops.sharing import share_calls
from csm.runtime.execution.context import Context, Environment


def context_of(threads, **limits):
    return Context(Environment(ResourceStore(), FileGate(), Pool(threads), **limits))


def on_both_threads(context, function):
    """Neither of two slices goes on until the other has begun."""
    barrier = threading.Barrier(2, timeout=30)
    share_calls(context, lambda rows: (barrier.wait(), function(rows)), 2, 1e7)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("cycles", [1, 1e7, 1e10])
@pytest.mark.parametrize("count", [0, 1, 7, 1000])
def test_each_item_is_done_once_on_no_more_threads_than_asked(threads, cycles, count):
    visits, seen = np.zeros(count, int), set()

    def visit(rows):
        visits[rows] += 1
        seen.add(threading.get_ident())

    share_calls(context_of(threads), visit, count, cycles)
    assert (visits == 1).all()
    assert len(seen) <= threads


def test_workers_compute_as_the_caller_does():
    halves, infinities = np.full(2, 1e-38, np.float32), np.ones(2)

    def divide(rows):
        halves[rows] /= 2
        infinities[rows] /= 0

    with np.errstate(all="ignore"):
        on_both_threads(context_of(2), divide)
    assert halves[0] == halves[1] > 0
    assert np.isinf(infinities).all()


def test_workers_have_the_memory_limit():
    context, refused = context_of(2, memory_limit=1 << 20), []

    def allocate(rows):
        with pytest.raises(MemoryError):
            np.empty(1 << 24)
        refused.append(rows)

    with context.limits():
        on_both_threads(context, allocate)
    assert len(refused) == 2


def test_the_earliest_error_is_raised():
    def fail(rows):
        time.sleep(0.01 * (rows.start == 0))
        raise ValueError(f"row {rows.start}")

    with pytest.raises(ValueError, match="row 0"):
        on_both_threads(context_of(2), fail)


@pytest.mark.parametrize("threads", [1, 2])
def test_long_work_can_be_stopped(threads):
    context, done = context_of(threads), []

    def cancel(rows):
        context.cancelled = True
        done.append(rows)

    with pytest.raises(Error) as caught:
        share_calls(context, cancel, 1000, 1e11)
    assert caught.value.code is Code.CANCELLED
    assert len(done) <= threads
