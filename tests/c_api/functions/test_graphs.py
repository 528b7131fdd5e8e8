"""Graphs, sessions and eager ops through csm.c_api."""

import ctypes
import inspect
from pathlib import Path

import numpy as np
import pytest

import csm
from csm import c_api as tf
from csm.c_api.binding.declarations import read_declarations
from csm.c_api.binding.implementations import find


@pytest.fixture
def status():
    return tf.TF_NewStatus()


def add(graph, op_type, name, status, *inputs, **attrs):
    draft = tf.TF_NewOperation(graph, op_type, name)
    for source in inputs:
        if isinstance(source, list):
            tf.TF_AddInputList(draft, [(each, 0) for each in source])
        else:
            tf.TF_AddInput(draft, (source, 0))
    for key, (kind, *value) in attrs.items():
        getattr(tf, f"TF_SetAttr{kind}")(draft, key, *value)
    return tf.TF_FinishOperation(draft, status)


def constant(graph, name, value, status):
    tensor = tf.tensor_from_numpy(value)
    dtype = "Type", tf.TF_TensorType(tensor)
    return add(graph, "Const", name, status, dtype=dtype, value=("Tensor", tensor, status))


def placeholder(graph, name, dims, status):
    return add(graph, "Placeholder", name, status, dtype=("Type", 1), shape=("Shape", dims))


def run(session, feeds, fetch, status):
    ports, values = [(x, 0) for x in feeds], [tf.tensor_from_numpy(x, 1) for x in feeds.values()]
    results = tf.TF_SessionRun(session, None, ports, values, [(fetch, 0)], [], None, status)
    assert tf.TF_GetCode(status) == tf.TF_OK, tf.TF_Message(status)
    return tf.tensor_to_numpy(results[0]).tolist()


def eager(context, op_type, status, *inputs, **attrs):
    op = tf.TFE_NewOp(context, op_type, status)
    for handle in inputs:
        tf.TFE_OpAddInput(op, handle, status)
    for key, (kind, *value) in attrs.items():
        getattr(tf, f"TFE_OpSetAttr{kind}")(op, key, *value)
    return tf.TFE_Execute(op, status)


def test_each_declared_function_is_exported_and_implemented():
    library = ctypes.CDLL(csm.get_library())
    declarations = read_declarations(Path(csm.get_include()))
    assert len(declarations) > 200
    for name, declaration in declarations.items():
        assert hasattr(library, name)
        assert name in dir(tf)
        if declaration.home != "UNIMPLEMENTED" and not declaration.is_deleter:
            function = find(name)
            if not inspect.isclass(function):
                inspect.signature(function).bind(*declaration.inputs)


def test_shapes_follow_from_the_rules(status):
    graph = tf.TF_NewGraph()
    x = placeholder(graph, "x", [-1, 3], status)
    both = add(graph, "ConcatV2", "both", status, [x, x], constant(graph, "1", np.int32(1), status))
    assert tf.TF_GraphGetTensorShape(graph, (both, 0), status) == [-1, 6]
    shape = add(graph, "Shape", "shape", status, placeholder(graph, "like", [2, 3], status))
    reshaped = add(graph, "Reshape", "reshaped", status, both, shape)
    assert tf.TF_GraphGetTensorShape(graph, (reshaped, 0), status) == [2, 3]
    switch = add(graph, "Switch", "switch", status, reshaped, constant(graph, "yes", True, status))
    merge = add(graph, "Merge", "merge", status, [switch, x])
    assert tf.TF_GraphGetTensorShape(graph, (merge, 0), status) == [-1, 3]
    tf.TF_GraphSetTensorShape(graph, (x, 0), [5, -1], status)
    assert tf.TF_GraphGetTensorShape(graph, (x, 0), status) == [5, 3]
    assert (
        tf.TF_GraphGetTensorNumDims(graph, (placeholder(graph, "y", None, status), 0), status) < 0
    )


def test_a_bad_operation_is_not_added(status):
    graph = tf.TF_NewGraph()
    x, n = placeholder(graph, "x", [2, 3], status), constant(graph, "n", np.int32(1), status)
    foreign = placeholder(other := tf.TF_NewGraph(), "x", [2, 3], status)
    for arguments, attrs, text in [
        (("MatMul", "m", status, x, x), {}, "MatMul node 'm'"),
        (("AddV2", "m", status, x, n), {}, "dtypes"),
        (("AddV2", "m", status, x), {}, "takes 2 inputs"),
        (("Neg", "x", status, x), {}, "already has"),
        (("Neg", "m:0", status, x), {}, "name"),
        (("Neg", "m", status, foreign), {}, "another graph"),
        (("Neg", "m", status, None), {}, "expected a TF_Operation"),
        (("Assign", "m", status, x, x), {}, "reference"),
        (("Cast", "m", status, x), {}, "'DstT' is missing"),
        (("Cast", "m", status, x), {"DstT": ("Type", "float")}, "TF_SetAttrType"),
    ]:
        assert add(graph, *arguments, **attrs) is None
        assert tf.TF_GetCode(status) == tf.TF_INVALID_ARGUMENT
        assert text in tf.TF_Message(status)
    assert tf.TF_GraphNextOperation(graph, 2) is None
    tf.TF_DeleteGraph(other)


def test_a_loaded_graph_can_grow(models, status):
    graph = tf.TF_NewGraph()
    folder = models / "arithmetic"
    session = tf.TF_LoadSessionFromSavedModel(None, None, folder, ["serve"], graph, None, status)
    a, b = [tf.CSM_SignatureInput(session, "serving_default", x, status).oper for x in "ab"]
    y = tf.CSM_SignatureOutput(session, "serving_default", "output_0", status).oper
    assert run(session, {a: 2, b: 1}, y, status) == 8
    variable = tf.CSM_GetSavedModelVariable(tf.CSM_SessionModel(session, status), "x", status)
    tf.CSM_AssignVariable(variable, tf.tensor_from_numpy(np.float32(2)), status)
    assert run(session, {a: 2, b: 1}, add(graph, "Neg", "minus", status, y), status) == -9


def test_importing_with_a_prefix_and_a_mapping(status):
    source, buffer = tf.TF_NewGraph(), tf.TF_NewBuffer()
    add(source, "Square", "y", status, placeholder(source, "x", [], status))
    tf.TF_GraphToGraphDef(source, buffer, status)
    graph, options = tf.TF_NewGraph(), tf.TF_NewImportGraphDefOptions()
    session = tf.TF_NewSession(graph, None, status)
    tf.TF_GraphImportGraphDef(graph, buffer, options, status)
    x, y = [tf.TF_GraphOperationByName(graph, name) for name in "xy"]
    assert run(session, {x: 3}, y, status) == 9
    tf.TF_ImportGraphDefOptionsSetPrefix(options, "again")
    tf.TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, (y, 0))
    tf.TF_GraphImportGraphDef(graph, buffer, options, status)
    assert run(session, {x: 3}, tf.TF_GraphOperationByName(graph, "again/y"), status) == 81


def test_a_run_can_time_out(models, status):
    options = tf.TFE_NewContextOptions()
    tf.CSM_SetTimeout(tf.CSM_ContextSettings(options), 0.2, status)
    model = tf.TF_LoadSavedModel(models / "while_loop", tf.TFE_NewContext(options, status), status)
    spin = tf.TF_GetSavedModelConcreteFunction(model, "spin", status)
    assert tf.TFE_Execute(tf.TF_ConcreteFunctionMakeCallOp(spin, [], status), status) == []
    assert tf.TF_GetCode(status) == tf.TF_DEADLINE_EXCEEDED

    graph, folder = tf.TF_NewGraph(), models / "while_loop"
    session = tf.TF_LoadSessionFromSavedModel(None, None, folder, ["serve"], graph, None, status)
    x = tf.CSM_SignatureInput(session, "serving_default", "value", status)
    y = tf.CSM_SignatureOutput(session, "serving_default", "output_0", status)
    in_50_ms, endless = tf.TF_NewBufferFromString(b"\x10\x32"), tf.tensor_from_numpy(np.inf, 1)
    assert tf.TF_SessionRun(session, in_50_ms, [x], [endless], [y], [], None, status) == []
    assert tf.TF_GetCode(status) == tf.TF_DEADLINE_EXCEEDED


@pytest.mark.parametrize("way", ["none", "environment", "settings"])
def test_a_model_reads_only_allowed_folders(models, status, tmp_path, monkeypatch, way):
    (file := tmp_path / "note").write_text("hello")
    options = tf.TFE_NewContextOptions()
    if way == "environment":
        monkeypatch.setenv("CSM_ALLOW_READ", f":{models}:{tmp_path}")
    elif way == "settings":
        tf.CSM_AllowRead(tf.CSM_ContextSettings(options), tmp_path, status)
    context = tf.TFE_NewContext(options, status)
    model = tf.TF_LoadSavedModel(models / "effects", context, status)
    path = tf.TFE_NewTensorHandle(tf.tensor_from_numpy(str(file)), status)
    assert tf.tensor_to_numpy(eager(context, "ReadFile", status, path)[0]) == b"hello"
    read = tf.TF_GetSavedModelConcreteFunction(model, "read", status)
    results = tf.TFE_Execute(tf.TF_ConcreteFunctionMakeCallOp(read, [path], status), status)
    if way == "none":
        assert tf.TF_GetCode(status) == tf.TF_PERMISSION_DENIED
        assert "CSM_ALLOW_READ" in tf.TF_Message(status)
    else:
        assert tf.tensor_to_numpy(results[0]) == b"hello"


def test_an_eager_variable_keeps_its_own_copy(status):
    context, dtype = tf.TFE_NewContext(None, status), ("Type", tf.TF_FLOAT)
    (variable,) = eager(context, "VarHandleOp", status, dtype=dtype, shape=("Shape", [2], status))
    tensor = tf.tensor_from_numpy([1, 2], tf.TF_FLOAT)
    eager(context, "AssignVariableOp", status, variable, tf.TFE_NewTensorHandle(tensor, status))
    tf.TF_TensorData(tensor)[:] = bytes(8)
    (value,) = eager(context, "ReadVariableOp", status, variable, dtype=dtype)
    assert tf.tensor_to_numpy(value).tolist() == [1, 2]
