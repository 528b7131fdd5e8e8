"""The passes that move work out of a loop."""

import pytest

from csm.dtypes import DType
from csm.runtime.ir.instructions import Routine, hand_over
from csm.runtime.passes import hoisting, loop_exports
from tests.runtime.passes.lists import kinds


@pytest.mark.parametrize(
    ("rows", "columns", "is_item", "expected"),
    [
        (2, 64, True, "MatMul Label Gather Jump"),
        (2, 64, False, "Label Gather MatMul Jump"),
        (50, 64, True, "Label Gather MatMul Jump"),
        (2, 9000, True, "Label Gather MatMul Jump"),
    ],
    ids=["recurrent", "embedding", "many rows", "much memory"],
)
def test_multiply_ahead(draft, rows, columns, is_item, expected):
    top = draft.begin_loop()
    item = draft.gather(draft.given(100, rows, 16), draft.given(dtype=DType.int32), is_item=is_item)
    y = draft.matmul(item, draft.weights(16, columns))
    draft.end_loop(top)
    assert kinds(draft.after(hoisting, y)) == expected


@pytest.mark.parametrize(
    ("is_written", "expected"),
    [
        (False, "Map Routine Label Label Routine Jump Jump"),
        (True, "Map Label Map Routine Label Routine Jump Jump"),
    ],
)
def test_export_before_loops_goes_as_far_out_as_it_can(draft, is_written, expected):
    y, outer = draft.map("tanh", draft.given(100, 100)), draft.begin_loop()
    if is_written:
        draft.write(y, draft.scalar(0))
    inner = draft.begin_loop()
    reader = Routine("", [y.narrowed(0, 1, 2)], [draft.given(2, 100)], "", hand_over)
    draft.add(reader)
    draft.end_loop(inner)
    draft.end_loop(outer)
    assert kinds(draft.after(loop_exports)) == expected
    assert (reader.inputs[0].storage is y.storage, reader.inputs[0].offset) == (False, 100)
