"""The passes that drop instructions, or join them."""

import math

import pytest

from csm.dtypes import DType
from csm.runtime.passes import chains, dead_code, epilogues, gathers
from tests.runtime.passes.lists import kinds, text


def test_remove_unused_keeps_what_may_fail_and_a_loop_s_state(draft):
    x = draft.given(4, 2)
    draft.map("exp", draft.map("negate", x))
    draft.gather(x, draft.given(dtype=DType.int32))
    draft.write(draft.buffer(x.dtype, x.dims, pinned=True), x, barrier=True)
    left = draft.after(dead_code, draft.map("tanh", x))
    assert [getattr(each, "function", None) for each in left] == [None, "copy", "tanh"]


def test_fuse_epilogues_keeps_the_order_of_the_steps(draft):
    x = draft.given(3, 5)
    y = draft.map("subtract", draft.matmul(x, draft.weights(5, 5)), draft.weights(5))
    y = draft.map("multiply", draft.scalar(2), draft.map("add", x, y))
    y = draft.map("maximum", y, draft.scalar(0))
    product, rest = draft.after(epilogues, draft.map("add", y, draft.scalar(1)))
    assert (product.epilogue, product.clamp) == (
        ("subtract", "residual", "multiply"),
        (0, math.inf),
    )
    assert product.outputs[0].storage is y.storage is rest.inputs[0].storage


@pytest.mark.parametrize(
    "follow",
    [
        lambda draft, y: [draft.map("subtract", draft.weights(5), y)],
        lambda draft, y: [draft.map("multiply", y, draft.weights(5, 1))],
        lambda draft, y: [draft.map("add", y.transposed((1, 0)), draft.weights(5))],
        lambda draft, y: [draft.map("maximum", y, draft.scalar(math.nan))],
        lambda draft, y: [draft.map("add", y, draft.weights(5)), y],
    ],
    ids=["subtracted", "by row", "transposed", "NaN", "needed as it is"],
)
def test_what_no_epilogue_takes(draft, follow):
    y = draft.matmul(draft.given(5, 5), draft.weights(5, 5))
    assert kinds(draft.after(epilogues, *follow(draft, y))) == "MatMul Map"


@pytest.mark.parametrize(("axis", "expected"), [(1, "GatherReduce"), (2, "Gather Reduce")])
def test_fuse_gathers(draft, axis, expected):
    rows = draft.gather(draft.weights(9, 4), draft.given(2, 3, dtype=DType.int64))
    assert kinds(draft.after(gathers, draft.reduce("add", rows, axis, axis + 1))) == expected


def test_fuse_chains_joins_maps_and_reductions_along_rows(draft):
    powers = draft.map("exp", draft.given(3, 5))
    y = draft.map("divide", powers, draft.reduce("add", powers, 1, 2))
    assert text(draft.after(chains, y)) == [
        "t0: float32[3, 5] = Chain(a0, stages=exp add_rows spread divide, rows=3, length=5)"
    ]


def test_a_chain_ends_at_a_reduction_down_columns_and_at_a_loop(draft):
    sums = draft.reduce("add", draft.map("exp", draft.given(3, 5)), 0, 1)
    y, top = draft.map("negate", sums), draft.begin_loop()
    y = draft.map("tanh", y)
    draft.end_loop(top)
    assert kinds(draft.after(chains, y)) == "Chain Reduce Chain Label Chain Jump"
