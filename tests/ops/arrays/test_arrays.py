from types import SimpleNamespace

import numpy as np
import pytest

from csm import Error
from csm.dtypes import DType
from csm.ops.context import Site
from csm.ops.registry import find_op
from csm.ops.state.variables import ANONYMOUS_NAME
from tests.ops.array_kernels import Context, i32, kernel


def new_variable(context, name="", node="v"):
    options = {"dtype": DType.int32, "shape": None, "shared_name": name}
    return kernel("VarHandleOp")(context=context, site=Site(node), **options)


def test_selecting_ops_return_views():
    x = np.zeros((4, 3))
    results = [
        kernel("Transpose")(x, i32([1, 0])),
        kernel("Slice")(x, i32([1, 0]), i32([-1, 2])),
        kernel("StridedSlice")(x, i32([1, 2]), i32([2, 3]), i32([1, 1]), shrink_axis_mask=3),
        kernel("ReverseV2")(x, i32([-1])),
        kernel("BroadcastTo")(x, i32([2, 4, 3])),
        *kernel("Split")(i32(0), x, num_split=2),
        *kernel("SplitV")(x, i32([1, -1]), i32(1), num_split=2),
        *kernel("Unpack")(x[0], num=3),
    ]
    assert all(type(y) is np.ndarray and np.shares_memory(x, y) for y in results)


def test_masks_fix_sizes_when_the_bounds_are_unknown():
    def fact(*shape, value=None):
        return SimpleNamespace(shape=shape, value=value)

    op = find_op("StridedSlice")
    masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2, "new_axis_mask": 4}
    inputs = [fact(5, 6, 7, 8), fact(4), fact(4), fact(4, value=i32([1] * 4))]
    assert op.infer_shapes(inputs, op.defaults | masks) == [(5, 1, None, 8)]


def test_gather_does_not_count_from_the_end():
    with pytest.raises(Error, match=r"indices\[1\] = -1 is not in \[0, 3\)"):
        kernel("GatherV2")(np.zeros(3), i32([0, -1]), i32(0), context=Context())


def test_handles_share_by_name_unless_anonymous():
    context = Context()
    assert new_variable(context) is new_variable(context, "v", node="other")
    assert new_variable(context, ANONYMOUS_NAME) is not new_variable(context, ANONYMOUS_NAME)


def test_an_update_changes_neither_what_was_assigned_nor_what_was_read():
    variable, given = new_variable(Context()), i32([7, -7])
    kernel("AssignVariableOp")(variable, given, dtype=DType.int32)
    before = variable.read()
    kernel("ResourceScatterDiv")(
        variable, i32([0, 1]), i32(2), dtype=DType.int32, context=Context()
    )
    assert given.tolist() == before.tolist() == [7, -7]
    assert variable.read().tolist() == [3, -3]


@pytest.mark.parametrize(("rows", "divisors"), [([0, 2], [2, 2]), ([0, 1], [2, 0])])
def test_a_refused_scatter_changes_nothing(rows, divisors):
    variable = new_variable(Context())
    variable.assign(i32([4, 4]))
    with pytest.raises(Error):
        kernel("ResourceScatterDiv")(
            variable, i32(rows), i32(divisors), dtype=DType.int32, context=Context()
        )
    assert variable.read().tolist() == [4, 4]


def test_unique_keeps_first_appearances_and_every_nan():
    x = np.float32([2, np.nan, 0, np.nan, -0.0, 2])
    assert kernel("Unique")(x, out_idx=DType.int32)[1].tolist() == [0, 1, 2, 3, 2, 0]


def test_depth_ops_refuse_gpu_layouts():
    with pytest.raises(Error, match=r"UNIMPLEMENTED.*NCHW_VECT_C"):
        kernel("SpaceToDepth")(np.zeros((1, 2, 2, 2)), block_size=2, data_format="NCHW_VECT_C")
