import numpy as np
import pytest

import csm
from csm.dtypes import DType
from tests.runtime.sketch import Compiled, check, counted, normal

FLOATS = {"element_dtype": DType.float32}


@pytest.mark.parametrize("count", [0, 1, 5])
def test_loop_variables_are_assigned_all_at_once(rng, count):
    def body(g, i, a, b, c):
        return g.Transpose(b, [1, 0]), g.AddV2(a, b), g.Transpose(c, [1, 0])

    inputs = np.array(count, np.int32), *normal(rng, 3, 4, 4)
    check(lambda g, n, *state: counted(g, n, body, *state), *inputs)


def test_a_value_from_before_a_loop_outlives_its_passes(rng):
    def body(g, i, x, step):
        y = g.MatMul(g.AddV2(x, step), np.eye(4, dtype=np.float32))
        return g.MatMul(g.Tanh(y), y), step

    check(lambda g, x: counted(g, 4, body, x, g.Exp(x))[:1], normal(rng, 4, 4))


def test_a_growing_state_still_multiplies_natively(rng):
    w = normal(rng, 3, 3)

    def body(g, i, x, total):
        y = g.Tanh(g.MatMul(x, g.weight(w)))
        return g.ConcatV2([x, y], 0), g.AddV2(total, g.Sum(y, 0))

    kernels = check(
        lambda g, x: counted(g, 3, body, x, np.zeros(3, np.float32)),
        normal(rng, 2, 3),
        all_native=False,
    )
    assert kernels.count("Product") == 3


def recurrence(g, x, weights):
    def body(g, i, items, outputs, h):
        item = g.TensorListGetItem(items, i, [-1, 5], **FLOATS)
        h = g.Tanh(g.AddV2(g.MatMul(item, g.weight(weights[0])), g.MatMul(h, g.weight(weights[1]))))
        return items, g.TensorListSetItem(outputs, i, h), h

    items, outputs = g.TensorListFromTensor(x, [-1, 5]), g.TensorListReserve(-1, 6, **FLOATS)
    return counted(g, 4, body, items, outputs, np.zeros((2, 5), np.float32))[1]


def test_a_recurrent_loop_is_native_and_projects_its_inputs_once(rng):
    weights = normal(rng, 2, 5, 5)

    def build(g, x):
        return g.TensorListStack(recurrence(g, x, weights), [2, 5], **FLOATS)

    kernels = check(build, normal(rng, 6, 2, 5))
    assert kernels.count("Product") == 1 + 4


def test_a_native_list_reaches_a_numpy_kernel(rng):
    weights = normal(rng, 2, 5, 5)

    def build(g, x):
        return g.TensorListGather(recurrence(g, x, weights), [5, 0], [2, 5], **FLOATS)

    check(build, normal(rng, 6, 2, 5), all_native=False)


def test_a_list_that_is_read_after_a_write_keeps_its_old_items(rng):
    def body(g, i, items, total):
        changed = g.TensorListSetItem(items, i, g.Neg(total))
        return changed, g.AddV2(total, g.TensorListGetItem(items, i, -1, **FLOATS))

    def build(g, x):
        items = g.TensorListFromTensor(x, -1)
        changed, total = counted(g, 3, body, items, np.ones(2, np.float32))
        return [total, *[g.TensorListStack(each, -1, **FLOATS) for each in (changed, items)]]

    check(build, normal(rng, 3, 2), all_native=False)


def test_writing_past_a_list_s_end_is_an_error(rng):
    def build(g, x):
        def body(g, i, items, x):
            return g.TensorListSetItem(items, i, x), x

        items = counted(g, 3, body, g.TensorListReserve(-1, 2, **FLOATS), x)[0]
        return g.TensorListStack(items, -1, **FLOATS)

    x = normal(rng, 4)
    with pytest.raises(csm.Error, match="INVALID_ARGUMENT: TensorListSetItem"):
        Compiled(build, [x])(x)


@pytest.mark.parametrize("taken", [True, False])
def test_branches_of_different_shapes(rng, taken):
    w = normal(rng, 3, 2)

    def build(g, p, x):
        (y,) = g.branch(p, lambda g, x: g.Tile(x, [2, 1]), lambda g, x: g.Neg(x), x)
        return g.MatMul(y, g.weight(w))

    assert "Product" in check(build, np.array(taken), normal(rng, 2, 3), all_native=False)


def test_only_the_branch_that_is_taken_can_fail(rng):
    def failing(g, x):
        return [
            g.MatMul(x, x),
            g.GatherNd(g.weight(np.ones(2, np.float32)), g.weight(np.array([9]))),
        ]

    def build(g, p, x):
        return g.branch(p, failing, lambda g, x: [x, 1.0], x)

    x = normal(rng, 2, 3)
    run = Compiled(build, [np.array(False), x])
    np.testing.assert_array_equal(run(np.array(False), x)[0], x)
    with pytest.raises(csm.Error, match="INVALID_ARGUMENT"):
        run(np.array(True), x)


def test_an_endless_native_loop_meets_its_timeout():
    run = Compiled(
        lambda g, x: g.loop(lambda g, x: g.Equal(x, x), lambda g, x: g.AddV2(x, 1), x),
        [np.array(0, np.int32)],
        timeout=0.05,
    )
    with pytest.raises(csm.Error, match="DEADLINE_EXCEEDED"):
        run(np.array(0, np.int32))
