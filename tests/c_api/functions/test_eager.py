"""Eager ops through csm.c_api."""

import numpy as np
import pytest

from csm import c_api as tf
from csm.runtime.planner import Planner
from tests.c_api.functions.helpers import add, eager

RNG = np.random.default_rng(0)
WINDOW = {"strides": ("IntList", [1, 1, 1, 1]), "padding": ("String", b"SAME")}


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


def ints(*values):
    return np.array(values, np.int32)


def apply(context, op_type, status, *arrays, **attrs):
    handles = [tf.TFE_NewTensorHandle(tf.tensor_from_numpy(x), status) for x in arrays]
    return list(map(tf.tensor_to_numpy, eager(context, op_type, status, *handles, **attrs)))


@pytest.fixture
def context(status):
    return tf.TFE_NewContext(None, status)


@pytest.fixture
def plans(monkeypatch):
    """Gains an item for each plan that is made."""
    made, plan = [], Planner.__call__
    monkeypatch.setattr(Planner, "__call__", lambda *given: made.append(1) or plan(*given))
    return made


@pytest.mark.parametrize(
    ("op_type", "calls", "attrs", "plan_count"),
    [
        ("MatMul", [(floats(n, 9), floats(9, 5)) for n in (3, 3, 0, 7)], {}, 3),
        ("Conv2D", [(floats(1, 6, 6, 3), floats(3, 3, 3, 4)) for _ in range(2)], WINDOW, 1),
        ("Transpose", [(floats(4, 4), ints(*axes)) for axes in [(0, 1), (1, 0), (1, 0)]], {}, 2),
        ("Sum", [(floats(n, n), ints(axis)) for n in (3, 80) for axis in (0, 1)], {}, 4),
        ("GatherV2", [(floats(99, 99), ints(n, 2), np.int32(0)) for n in range(3)], {}, 0),
        ("AddV2", [(floats(n), floats(1)) for n in (2, 3, 5000)], {}, 1),
    ],
)
def test_native_kernels_give_the_definitions_answers(
    context, status, monkeypatch, plans, op_type, calls, attrs, plan_count
):
    answers = [apply(context, op_type, status, *arrays, **attrs)[0] for arrays in calls]
    assert len(plans) == plan_count
    for arrays, answer in zip(calls, answers, strict=True):
        alone = apply(tf.TFE_NewContext(None, status), op_type, status, *arrays, **attrs)[0]
        np.testing.assert_array_equal(alone, answer, strict=True)
    monkeypatch.setenv("CSM_OPTIMIZE", "0")
    plain = tf.TFE_NewContext(None, status)
    for arrays, answer in zip(calls, answers, strict=True):
        expected = apply(plain, op_type, status, *arrays, **attrs)[0]
        np.testing.assert_allclose(answer, expected, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize(
    ("op_type", "arrays", "attrs"),
    [
        ("MatMul", (floats(2, 3), floats(2, 3)), {}),
        ("MatMul", (floats(2, 2), floats(2, 2)), {"transpose_a": ("String", b"yes")}),
        ("Transpose", (floats(2, 3), ints(0, 0)), {}),
        ("AddV2", (floats(2), floats(3)), {}),
        ("AddV2", (floats(2), ints(1, 2)), {}),
        ("AddV2", (floats(2),), {}),
    ],
)
def test_a_refusal_names_the_op(context, status, op_type, arrays, attrs):
    assert apply(context, op_type, status, *arrays, **attrs) == []
    assert tf.TF_GetCode(status) == tf.TF_INVALID_ARGUMENT
    assert tf.TF_Message(status).startswith(op_type)


def test_an_op_neither_heeds_nor_changes_numpys_error_state(context, status):
    with np.errstate(all="raise"):
        assert apply(context, "Log", status, np.float32(0)) == [-np.inf]
        assert np.geterr()["divide"] == "raise"


def test_a_function_reaches_only_allowed_folders(context, status, tmp_path):
    (file := tmp_path / "note").write_text("hello")
    body = tf.TF_NewGraph()
    path = add(body, "Placeholder", "path", status, dtype=("Type", tf.TF_STRING))
    ports = [(path, 0)], [(add(body, "ReadFile", "text", status, path), 0)]
    function = tf.TF_GraphToFunction(body, "read", 0, None, *ports, None, None, None, status)
    tf.TFE_ContextAddFunction(context, function, status)
    assert apply(context, "read", status, str(file)) == []
    assert tf.TF_GetCode(status) == tf.TF_PERMISSION_DENIED
    assert apply(context, "ReadFile", status, str(file)) == [b"hello"]


def test_a_function_changes_an_eager_variable(context, status):
    body, dtype = tf.TF_NewGraph(), ("Type", tf.TF_FLOAT)
    handle = add(body, "Placeholder", "v", status, dtype=("Type", tf.TF_RESOURCE))
    step = add(body, "Placeholder", "step", status, dtype=dtype)
    effects = [add(body, "AssignAddVariableOp", "add", status, handle, step)]
    function = tf.TF_GraphToFunctionWithControlOutputs(
        body, "grow", 0, None, [(handle, 0), (step, 0)], [], None, effects, None, None, None, status
    )
    tf.TFE_ContextAddFunction(context, function, status)
    (variable,) = eager(context, "VarHandleOp", status, dtype=dtype, shape=("Shape", [], status))
    two = tf.TFE_NewTensorHandle(tf.tensor_from_numpy(2, tf.TF_FLOAT), status)
    for op_type in ("AssignVariableOp", "grow", "grow"):
        eager(context, op_type, status, variable, two)
    (value,) = eager(context, "ReadVariableOp", status, variable, dtype=dtype)
    assert tf.tensor_to_numpy(value) == 6


def test_an_eager_variable_keeps_its_own_copy(context, status):
    dtype = ("Type", tf.TF_FLOAT)
    (variable,) = eager(context, "VarHandleOp", status, dtype=dtype, shape=("Shape", [2], status))
    tensor = tf.tensor_from_numpy([1, 2], tf.TF_FLOAT)
    eager(context, "AssignVariableOp", status, variable, tf.TFE_NewTensorHandle(tensor, status))
    tf.TF_TensorData(tensor)[:] = bytes(8)
    (value,) = eager(context, "ReadVariableOp", status, variable, dtype=dtype)
    assert tf.tensor_to_numpy(value).tolist() == [1, 2]
