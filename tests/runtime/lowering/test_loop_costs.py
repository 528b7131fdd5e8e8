"""A pass of a loop costs what it works on, however large the tensors that it takes rows from."""

import tracemalloc

import numpy as np
import pytest

from csm.dtypes import DType
from tests.runtime.sketch import Compiled, check, counted, normal

FLOATS = {"element_dtype": DType.float32}
PASSES = 6


def row(g, y, i):
    return g.StridedSlice(y, g.Pack([i]), g.Pack([g.AddV2(i, 1)]), [1], shrink_axis_mask=1)


def summed(g, take, *state):
    """`take` gives a row to add, and the next state."""

    def body(g, i, total, *state):
        term, *state = take(g, i, *state)
        return g.AddV2(total, term), *state

    return counted(g, PASSES, body, np.zeros(64, np.float32), *state)[0]


def sliced(g, x):
    return summed(g, lambda g, i, y: (row(g, y, i), y), g.Tanh(x))


def head_of_the_rest(g, x):
    def take(g, i, y):
        return g.GatherV2(g.Slice(y, g.Pack([i, 0]), [-1, -1]), 0, 0), y

    return summed(g, take, g.Tanh(x))


def gathered_from_a_view(g, x):
    y = g.Transpose(g.Reshape(g.Tanh(x), [64, -1]), [1, 0])
    return summed(g, lambda g, i, y: (g.GatherV2(y, i, 0), y), y)


def seldom_changed(g, x):
    def take(g, i, y):
        (y,) = g.branch(g.Equal(i, 0), lambda g, y: g.Neg(y), lambda g, y: y, y)
        return row(g, y, i), y

    return summed(g, take, x)


def swapped(g, x):
    return summed(g, lambda g, i, a, b: (g.GatherV2(a, i, 0), b, a), g.Tanh(x), g.Neg(x))


def nested(g, x):
    def inner(g, j, results, items, i):
        item = g.MatMul(g.TensorListGetItem(items, i, -1, **FLOATS), np.eye(64, dtype="f"))
        return g.TensorListSetItem(results, i, item), items, i

    def outer(g, i, results, items):
        return counted(g, 1, inner, results, items, i)[:2]

    items = g.TensorListFromTensor(g.ExpandDims(x, 1), -1)
    results = g.TensorListReserve(-1, 4096, **FLOATS)
    return g.TensorListStack(counted(g, PASSES, outer, results, items)[0], [1, 64], **FLOATS)


def large_steps(run, x):
    """How many steps of a call are shared among threads, or allocate a tenth as much as `x`."""
    run(x)
    context, count = run.context(), 0

    def note(step, *_):
        nonlocal count
        now, peak = tracemalloc.get_traced_memory()
        is_shared = hasattr(step, "kernel") and step.kernel.tasks > 1
        count += is_shared or peak - held.pop() > x.nbytes / 10
        held.append(now)
        tracemalloc.reset_peak()

    context.tracer, held = note, [0]
    tracemalloc.start()
    try:
        run.executable.run([x], context)
    finally:
        tracemalloc.stop()
    return count


@pytest.mark.parametrize(
    "build", [sliced, head_of_the_rest, gathered_from_a_view, seldom_changed, swapped, nested]
)
def test_no_pass_copies_a_whole_tensor(rng, build):
    x = normal(rng, 4096, 64)
    check(build, x, all_native=False)
    assert 0 < large_steps(Compiled(build, [x], threads=2), x) < PASSES


def test_a_mapped_product_holds_one_pass_at_a_time(rng):
    w, x = normal(rng, 2, 20_000), normal(rng, 100, 4, 2)

    def body(g, i, items, total):
        product = g.MatMul(g.TensorListGetItem(items, i, -1, **FLOATS), g.weight(w))
        return items, g.AddV2(total, g.Max(product, [0, 1]))

    def build(g, x):
        return counted(g, 100, body, g.TensorListFromTensor(x, -1), 0.0)[1]

    check(build, x, memory_limit=1 << 20)
