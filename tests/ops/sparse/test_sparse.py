import numpy as np
import pytest

from csm import Code, Error
from csm.ops.ragged.conversion import ragged_to_tensor
from csm.ops.sparse.arithmetic import sparse_add, sparse_tensor_dense_matmul
from csm.ops.sparse.structure import sparse_fill_empty_rows, sparse_reshape, sparse_to_dense


class Unlimited:
    def reserve(self, shape, dtype):
        pass


def test_filling_groups_rows_and_keeps_their_order():
    indices, values = np.int64([[2, 1], [0, 5], [2, 0]]), np.float32([1, 2, 3])
    filled = sparse_fill_empty_rows(
        indices, values, np.int64([4, 6]), np.array(9, np.float32), context=Unlimited()
    )
    assert [part.tolist() for part in filled] == [
        [[0, 5], [1, 0], [2, 1], [2, 0], [3, 0]],
        [2, 9, 1, 3, 9],
        [False, True, False, True],
        [2, 0, 3],
    ]


def test_reshaping_is_exact_beyond_double_precision():
    indices, shape = sparse_reshape(
        np.int64([[3, (1 << 59) + 1]]), np.int64([4, 1 << 60]), np.int64([-1, 2])
    )
    assert (indices.tolist(), shape.tolist()) == ([[7 << 58, 1]], [1 << 61, 2])


@pytest.mark.parametrize(
    ("indices", "fault"), [([1, 1], "repeated"), ([1, 0], "out of order"), ([0, -1], "outside")]
)
def test_bad_indices_are_named(indices, fault):
    one = np.array(1.0)
    with pytest.raises(Error, match=fault):
        sparse_to_dense(np.int64(indices), np.int64([3]), one, one, context=Unlimited())


def test_a_product_checks_its_indices():
    with pytest.raises(Error) as caught:
        sparse_tensor_dense_matmul(
            np.int64([[0, 2]]), np.ones(1), np.int64([2, 2]), np.eye(2), context=Unlimited()
        )
    assert caught.value.code == Code.INVALID_ARGUMENT


def test_the_threshold_drops_only_sums():
    a = np.int64([[0], [1]]), np.float32([0.25, 2]), np.int64([3])
    b = np.int64([[1]]), np.float32([-1.75]), np.int64([3])
    indices, values, _ = sparse_add(*a, *b, np.array(1, np.float32))
    assert (indices.tolist(), values.tolist()) == ([[0]], [0.25])


def test_padding_also_cuts():
    padded = ragged_to_tensor(
        np.int64([2, 2]),
        np.arange(1, 7),
        np.array(0),
        [np.int64([0, 3, 4, 6])],
        row_partition_types=("ROW_SPLITS",),
        context=Unlimited(),
    )
    assert padded.tolist() == [[1, 2], [4, 0]]
