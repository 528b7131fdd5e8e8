"""The last pass."""

import pytest

from csm.runtime.ir.instructions import Convolution
from csm.runtime.passes import PASSES, chains, kernels
from tests.runtime.passes.lists import text


def test_kernels_are_chosen_last():
    assert list(PASSES)[-1] == "kernels"


@pytest.mark.parametrize(
    ("channels", "packs", "expected"),
    [
        (32, True, "Winograd kernel with WinogradFilter(c0)"),
        (8, True, "Convolution kernel with Panels(c0)"),
        (32, False, "Convolution kernel"),
    ],
)
def test_a_convolution(draft, channels, packs, expected):
    y = draft.window(Convolution, draft.given(1, 16, 16, channels), 3)
    assert text(draft.after(kernels, y, packs_weights=packs))[0].endswith(f"# {expected}")


def test_plans_for_other_shapes_share_the_packed_weights(draft):
    weights = draft.weights(5, 7)
    results = [draft.matmul(draft.given(rows, 5), weights) for rows in (1, 9)]
    first, second = draft.after(kernels, *results)
    assert first.inputs[1].storage is second.inputs[1].storage is not weights.storage


@pytest.mark.parametrize(("order", "kernel"), [((1, 0), "Transpose"), ((0, 1), "Chain")])
def test_a_copy(draft, order, kernel):
    y = draft.copy(draft.given(6, 8).transposed(order))
    draft.instructions = draft.after(chains, y)
    assert type(draft.after(kernels, y)[0].kernel).__name__ == kernel
