from unittest import mock

import numpy as np
import pytest

import csm
from csm.runtime.lowering.templates import _Template, lower_repeat
from tests.runtime.sketch import Compiled, check, normal

WIDTH = 20


def layer(g, x, mask, weights, source):
    query, key, out, (gamma, beta, bias, *_) = weights
    query, key, out, gamma, beta, bias = map(source, (query, key, out, gamma, beta, bias))
    scores = g.MatMul(
        g.BiasAdd(g.MatMul(x, query), bias), g.MatMul(x, g.Neg(key)), transpose_b=True
    )
    mixed = g.MatMul(g.Softmax(g.AddV2(g.Mul(scores, 0.1), mask)), g.Sin(x))
    x = g.AddV2(x, g.MatMul(g.Reshape(mixed, g.Shape(x)), out, transpose_b=True))
    centered = g.Sub(x, g.Mean(x, -1, keep_dims=True))
    spread = g.Rsqrt(g.AddV2(g.Mean(g.Square(centered), -1, keep_dims=True), 1e-3))
    return g.AddV2(g.Mul(g.Mul(centered, spread), gamma), beta), scores


def stack(weights, source="weight", between=lambda g, x, depth: x):
    def build(g, x, mask):
        kept = []
        for depth, own in enumerate(weights):
            x, scores = layer(g, x, mask, own, getattr(g, source))
            x = between(g, x, depth)
            kept.append(scores)
        return [x, kept[2]]

    return build


@pytest.fixture
def weights(rng):
    return normal(rng, 5, 4, WIDTH, WIDTH) / 4


@pytest.fixture
def inputs(rng):
    return normal(rng, 7, WIDTH), normal(rng, 7)


@pytest.mark.parametrize("source", ["weight", "constant"])
def test_each_repeat_has_its_own_weights_and_is_planned_once(weights, inputs, source):
    check(stack(weights, source), *inputs, all_native=False)
    with mock.patch("csm.runtime.lowering.templates._Template", wraps=_Template) as made:
        Compiled(stack(weights, source), inputs)(*inputs)
    assert made.call_count == 1


def templates_and_copies(build, *inputs):
    check(build, *inputs, all_native=False)
    with (
        mock.patch("csm.runtime.lowering.templates.lower_repeat", wraps=lower_repeat) as copied,
        mock.patch("csm.runtime.lowering.templates._Template", wraps=_Template) as made,
    ):
        Compiled(build, inputs)(*inputs)
    return made.call_count, copied.call_count


def test_a_mask_that_the_first_layer_prepares_does_not_set_it_apart(weights, inputs):
    def build(g, x, ids):
        mask = None
        for own in weights:
            x = g.Tanh(g.MatMul(x, g.weight(own[0])))
            mask = mask or g.Mul(g.Cast(g.Equal(ids, 0), DstT=csm.DType.float32), -9.0)
            x, _ = layer(g, x, mask, own, g.weight)
        return x

    ids = np.int32([0, 1, 2, 0, 1, 2, 3])
    assert templates_and_copies(build, inputs[0], ids) == (1, len(weights))


def test_two_long_layers_are_planned_once(weights, inputs):
    def build(g, x, mask):
        for own in weights[:2]:
            x, _ = layer(g, x, mask, own, g.weight)
            for _ in range(5):
                x = g.AddV2(g.Tanh(x), g.Mul(x, 0.5))
            x = g.Sigmoid(x)
        return x

    assert templates_and_copies(build, *inputs) == (1, 2)


def test_plans_share_the_packed_weights_and_see_assignments(weights, inputs):
    run, (x, mask) = Compiled(stack(weights), inputs), inputs
    run(x, mask), run(x[:3], mask[:3])
    plans = [{id(a) for a in plan.bindings.current} for plan in run.executable.plans.values()]
    assert len(plans[0] & plans[1]) >= 3 * len(weights)
    weights[3, 1] *= -2
    run.variables[f"weight{3 * 6 + 1}"].assign(weights[3, 1].copy())
    expected = Compiled(stack(weights), inputs, optimize=False)(x, mask)
    np.testing.assert_allclose(run(x, mask)[0], expected[0], 1e-4, 1e-5)


@pytest.mark.parametrize(
    "between",
    [
        lambda g, x, depth: g.Minimum(x, 0.5 + depth),
        lambda g, x, depth: g.Sub(*(x, g.Tanh(x))[:: 1 if depth % 2 else -1]),
        lambda g, x, depth: g.GatherNd(x, g.Where(g.Less(g.Max(x, 1), 99.0))),
    ],
    ids=["other constants", "other wiring", "shapes from data"],
)
def test_repeats_that_differ(weights, inputs, between):
    check(stack(weights, between=between), *inputs, all_native=False)


def test_a_loop_after_the_repeats_jumps_to_its_own_steps(weights, inputs):
    def build(g, x, mask):
        x, _ = stack(weights)(g, x, mask)
        return g.loop(
            lambda g, i, x: g.Less(i, 3), lambda g, i, x: [g.AddV2(i, 1), g.Tanh(x)], 0, x
        )

    check(build, *inputs, all_native=False)


def test_an_error_names_the_repeat_that_it_is_in(weights, inputs):
    def between(g, x, depth):
        return g.GatherV2(x, g.weight(np.arange(7) + (depth == 3)), 0)

    messages = set()
    for optimize in (False, True):
        with pytest.raises(csm.Error) as caught:
            Compiled(stack(weights, between=between), inputs, optimize)(*inputs)
        messages.add(caught.value.message.partition(":")[0])
    assert len(messages) == 1


@pytest.mark.parametrize("seed", range(16))
def test_random_layers_share_their_memory_safely(seed):
    size = (5, 48)[seed % 2]
    steps = [
        lambda g, x, y, w: g.Tanh(g.MatMul(x, g.weight(w))),
        lambda g, x, y, w: g.Sigmoid(g.Mul(g.MatMul(x, y), 1 / size)),
        lambda g, x, y, w: g.Sub(x, g.Mul(y, 0.3)),
        lambda g, x, y, w: g.Transpose(x, [1, 0]),
        lambda g, x, y, w: g.Softmax(g.AddV2(x, y)),
        lambda g, x, y, w: g.AddV2(x, g.Tanh(g.Mean(y, 0))),
        lambda g, x, y, w: g.Sin(x),
        lambda g, x, y, w: g.Slice(g.ConcatV2([x, g.Neg(y)], 0), [2, 0], [size, size]),
    ]
    rng = np.random.default_rng(seed)
    recipe = [(steps[rng.integers(8)], *rng.integers(1, 5, 2)) for _ in range(16)]
    x, *weights = normal(rng, 5, size, size) / size**0.5

    def build(g, x):
        made = [x] * 4
        for w in weights:
            for step, first, second in [(steps[0], 1, 1)] * 2 + recipe:
                made.append(step(g, made[-first], made[-second], w))
        return made[-4:]

    check(build, x, tolerance=1e-4, all_native=False)
