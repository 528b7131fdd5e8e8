"""How a saved tf.function chooses a trace, and takes and gives its values."""

import numpy as np
import pytest

import csm
from tests.saved_model.helpers import refused


@pytest.fixture(scope="module")
def traces(models):
    return csm.load(models / "traces")


@pytest.mark.parametrize(
    ("value", "trace"),
    [
        (np.zeros(2, np.float32), b"float32(2,)"),
        (np.zeros(3, np.float32), b"float32(None,)"),
        (np.zeros((), np.float32), b"float32<unknown>"),
        (np.zeros(2, np.float64), b"float64(None,)"),
        (np.zeros((1, 1), np.float64), b"float32<unknown>"),
        (np.zeros(2, np.int64), b"int32(None,)"),
    ],
)
def test_the_most_specific_trace_without_conversion_wins(traces, value, trace):
    assert traces.function("which")(value) == trace


def test_defaults_and_python_arguments(traces):
    scale = traces.function("scale")
    assert [scale([1]), scale([1], 3), scale(x=[1], training=True)] == [2, 3, 102]
    with refused("INVALID_ARGUMENT", "no trace.*training=True"):
        scale([1], 3, training=True)
    with refused("INVALID_ARGUMENT", "'other' is unexpected"):
        scale([1], other=1)
    with refused("FAILED_PRECONDITION", "without being traced"):
        traces.function("untraced")(1)


def test_structures(traces):
    result = traces.function("nested")({"b": [1, 5], "a": [10, 1]})
    assert result["sum"].tolist() == [10, 14]
    assert (result["more"][0].low, result["more"][0].high, result["more"][1]) == (1, 5, None)
    with refused("INVALID_ARGUMENT", "'batch': item 'a': expected a sequence"):
        traces.function("nested")({"b": [1], "a": [1]})


def test_composites(traces):
    sparse = traces.function("sparse")(csm.SparseTensor([[0, 1]], [4], [2, 3]))
    assert isinstance(sparse, csm.SparseTensor)
    assert [part.tolist() for part in sparse] == [[[0, 1]], [8], [2, 3]]
    ragged = traces.function("ragged")(csm.RaggedTensor([1, 2, 3], ([0, 1, 3],)))
    assert ragged.flat_values.tolist() == [2, 3, 4]
    assert ragged.nested_row_splits[0].tolist() == [0, 1, 3]
    with refused("INVALID_ARGUMENT", "csm.RaggedTensor"):
        traces.function("ragged")([[1], [2, 3]])
