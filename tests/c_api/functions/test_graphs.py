"""Graphs and sessions through csm.c_api."""

import ctypes
import inspect
from pathlib import Path

import numpy as np
import pytest

import csm
from csm import c_api as tf
from csm.c_api.binding.declarations import read_declarations
from csm.c_api.binding.implementations import find
from csm.proto import messages
from tests.c_api.functions.helpers import add, constant, eager, placeholder, run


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


def graph_def_of(graph, status):
    tf.TF_GraphToGraphDef(graph, buffer := tf.TF_NewBuffer(), status)
    return buffer


def test_a_tf1_loop_that_is_imported_twice_has_two_frames(status):
    source, graph = tf.TF_NewGraph(), tf.TF_NewGraph()
    add(
        source,
        "Enter",
        "in",
        status,
        placeholder(source, "x", [], status),
        frame_name=("String", b"f"),
    )
    for prefix in "ab":
        tf.TF_ImportGraphDefOptionsSetPrefix(options := tf.TF_NewImportGraphDefOptions(), prefix)
        tf.TF_GraphImportGraphDef(graph, graph_def_of(source, status), options, status)
        enter = tf.TF_GraphOperationByName(graph, f"{prefix}/in")
        assert tf.TF_OperationGetAttrString(enter, "frame_name", status) == f"{prefix}/f".encode()


def test_a_session_that_has_seen_a_node_refuses_to_run_once_it_changes(models, status):
    graph, folder = tf.TF_NewGraph(), models / "arithmetic"
    session = tf.TF_LoadSessionFromSavedModel(None, None, folder, ["serve"], graph, None, status)
    a, b = [tf.CSM_SignatureInput(session, "serving_default", x, status).oper for x in "ab"]
    minus = add(graph, "Neg", "minus", status, a)
    tf.TF_UpdateEdge(graph, (constant(graph, "n", np.int32(1), status), 0), (minus, 0), status)
    assert tf.TF_GetCode(status) == tf.TF_INVALID_ARGUMENT
    tf.TF_UpdateEdge(graph, (b, 0), (minus, 0), status)
    tf.TF_SetRequestedDevice(graph, a, "/cpu:0")
    assert run(session, {a: 2, b: 1}, minus, status) == -1
    tf.TF_UpdateEdge(graph, (a, 0), (minus, 0), status)
    one = tf.tensor_from_numpy(1, tf.TF_FLOAT)
    tf.TF_SessionRun(session, None, [(a, 0), (b, 0)], [one, one], [(minus, 0)], [], None, status)
    assert tf.TF_GetCode(status) == tf.TF_FAILED_PRECONDITION
    assert run(tf.TF_NewSession(graph, None, status), {a: 2}, minus, status) == -2


def test_an_older_session_grows_by_nodes_that_read_its_own(status):
    session = tf.TF_NewDeprecatedSession(None, status)
    x = {"name": "x", "op": "Placeholder", "attr": {"dtype": {"type": 1}}}
    y = {"name": "y", "op": "Neg", "input": ["x"], "attr": {"T": {"type": 1}}}
    for node, code in [(y, tf.TF_INVALID_ARGUMENT), (x, tf.TF_OK), (y, tf.TF_OK)]:
        tf.TF_ExtendGraph(session, messages.GraphDef(node=[node]), status)
        assert tf.TF_GetCode(status) == code
    (result,) = tf.TF_Run(
        session, None, ["x"], [tf.tensor_from_numpy(2, 1)], ["y:0"], [], None, status
    )
    assert tf.tensor_to_numpy(result) == -2


def test_a_function_names_list_outputs_and_keeps_its_effects(status):
    body = tf.TF_NewGraph()
    x = placeholder(body, "scope/X", [2], status)
    parts = add(body, "Unpack", "parts", status, x, num=("Int", 2))
    idle = add(body, "NoOp", "idle", status)
    function = tf.TF_GraphToFunctionWithControlOutputs(
        body, "second", 1, None, [(x, 0)], [(parts, 1)], ["out"], [idle], None, None, None, status
    )
    tf.TF_FunctionToFunctionDef(function, buffer := tf.TF_NewBuffer(), status)
    definition = messages.FunctionDef.FromString(buffer.data)
    assert definition.signature.input_arg[0].name == "scope_x"
    assert (definition.ret, definition.control_ret) == ({"out": "parts:output:1"}, {"idle": "idle"})
    graph, name = tf.TF_NewGraph(), tf.TF_FunctionName(function)
    assert name.startswith("second_")
    tf.TF_GraphCopyFunction(graph, function, None, status)
    given = placeholder(graph, "x", [2], status)
    call = add(graph, name, "call", status, given)
    assert run(tf.TF_NewSession(graph, None, status), {given: [3, 4]}, call, status) == 4


def test_what_csm_leaves_out_says_so(status):
    declarations = read_declarations(Path(csm.get_include())).values()
    library = ctypes.CDLL(csm.get_library())
    library.TF_NewStatus.restype = ctypes.c_void_p
    native = ctypes.c_void_p(library.TF_NewStatus())
    library.TF_NewServer(None, ctypes.c_size_t(0), native)
    assert library.TF_GetCode(native) == tf.TF_UNIMPLEMENTED
    library.TF_DeleteStatus(native)
    for each in declarations:
        if each.home == "UNIMPLEMENTED" and each.has_status:
            getattr(tf, each.name)(status)
            assert tf.TF_GetCode(status) == tf.TF_UNIMPLEMENTED
            assert each.name in tf.TF_Message(status)


def test_a_loaded_graph_answers_as_an_imported_one_does(models, status):
    def facts(graph):
        found, position = [], 0
        while operation := tf.TF_GraphNextOperation(graph, position):
            count, position = tf.TF_OperationGetNumAttrs(operation), position + 1
            found += [tf.TF_OperationGetAttrName(operation, n, status) for n in range(count)]
            if tf.TF_OperationOpType(operation) in ("Placeholder", "VarHandleOp"):
                shape = tf.TF_NewBuffer()
                tf.TF_OperationGetAttrTensorShapeProto(operation, "shape", shape, status)
                assert tf.TF_GetCode(status) == tf.TF_OK
                found.append(shape.data)
            if tf.TF_OperationNumOutputs(operation):
                is_constant, _ = tf.TF_TryEvaluateConstant(graph, (operation, 0), status)
                assert is_constant == (tf.TF_OperationOpType(operation) == "Const")
        return found + list(map(tf.TF_FunctionName, tf.TF_GraphGetFunctions(graph, status)))

    loaded, imported, folder = tf.TF_NewGraph(), tf.TF_NewGraph(), models / "arithmetic"
    tf.TF_LoadSessionFromSavedModel(None, None, folder, ["serve"], loaded, None, status)
    tf.TF_GraphImportGraphDef(imported, graph_def_of(loaded, status), None, status)
    assert tf.TF_GraphNumFunctions(loaded) > 1
    assert facts(loaded) == facts(imported)
    for function in tf.TF_GraphGetFunctions(imported, status):
        tf.TF_GraphCopyFunction(loaded, function, None, status)
        assert tf.TF_GetCode(status) == tf.TF_OK
