"""The SavedModel API through csm.c_api."""

import numpy as np
import pytest

import csm
from csm import Code
from csm import c_api as tf


@pytest.fixture
def status():
    return tf.TF_NewStatus()


@pytest.fixture
def context(status):
    return tf.TFE_NewContext(tf.TFE_NewContextOptions(), status)


@pytest.fixture
def load(models, context, status):
    def load(name):
        model = tf.TF_LoadSavedModel(models / name, context, status)
        assert tf.TF_GetCode(status) == tf.TF_OK, tf.TF_Message(status)
        return model

    return load


def handles(values, status):
    return [tf.TFE_NewTensorHandle(tf.tensor_from_numpy(value), status) for value in values]


def execute(op, status):
    assert tf.TF_GetCode(status) == tf.TF_OK, tf.TF_Message(status)
    results = tf.TFE_Execute(op, status)
    assert tf.TF_GetCode(status) == tf.TF_OK, tf.TF_Message(status)
    tf.TFE_DeleteOp(op)
    return [tf.tensor_to_numpy(tf.TFE_TensorHandleResolve(x, status)).tolist() for x in results]


def call(model, path, values, status):
    function = tf.TF_GetSavedModelConcreteFunction(model, path, status)
    op = tf.TF_ConcreteFunctionMakeCallOp(function, handles(values, status), status)
    return execute(op, status)


def described(params):
    found = []
    for index in range(tf.TF_SignatureDefParamListSize(params)):
        param = tf.TF_SignatureDefParamListGet(params, index)
        spec = tf.TF_SignatureDefParamTensorSpec(param)
        shape = tf.TF_TensorSpecShape(spec)
        dims = [tf.TF_ShapeDimSize(shape, axis) for axis in range(tf.TF_ShapeDims(shape))]
        found.append((tf.TF_SignatureDefParamName(param), tf.TF_TensorSpecDataType(spec), dims))
    return found


def names(listed):
    return [tf.CSM_NamesGet(listed, index) for index in range(tf.CSM_NamesSize(listed))]


@pytest.mark.parametrize(
    ("name", "path", "values", "expected"),
    [
        ("arithmetic", "compute", np.float32([2, 1]), 8),
        ("asset", "read_file", [], b"TEST ASSET FILE CONTENTS\n"),
        ("static_table", "lookup", ["foo"], 0),
        ("static_table", "lookup", ["baz"], 2),
        ("static_table", "lookup", ["a key that is longer than a cell"], -1),
        ("while_loop", "compute", np.float32([10]), 55),
        ("containers", "layers.1", np.float32([2]), 6),
        ("traces", "which", [np.float32([1, 2])], b"float32(2,)"),
        ("traces", "which", [np.int32([1])], b"int32(None,)"),
        ("traces", "scale", [np.float32([1])], [2]),
        ("traces", "scale", [np.float32([1]), np.float32(3)], [3]),
    ],
)
def test_functions(load, status, name, path, values, expected):
    assert call(load(name), path, values, status) == [expected]


def test_structures_are_flattened(load, status):
    values = [np.float32(10), np.float32(1), np.float32([3, 4])]
    assert call(load("traces"), "nested", values, status) == [3, 4, [12, 13]]


def test_tags_choose_the_meta_graph(models, context, status):
    model = tf.TF_LoadSavedModelWithTags(models / "v1_saver", context, ["gpu", "train"], status)
    assert names(tf.CSM_ListSignatures(model, status)) == ["predict"]
    assert tf.TF_LoadSavedModelWithTags(models / "arithmetic", context, ["tpu"], status) is None
    assert tf.TF_GetCode(status) == tf.TF_NOT_FOUND
    tf.TF_DeleteSavedModel(None)


def test_a_signature_is_sorted_by_name(load, status):
    function = tf.TF_GetSavedModelSignatureDefFunction(load("columns"), "serving_default", status)
    metadata = tf.TF_SignatureDefFunctionGetMetadata(function)
    assert described(tf.TF_SignatureDefFunctionMetadataArgs(metadata)) == [
        ("count", tf.TF_INT64, [-1]),
        ("name", tf.TF_STRING, [-1]),
        ("point", tf.TF_FLOAT, [-1, 2]),
        ("scale", tf.TF_FLOAT, []),
    ]
    returns = described(tf.TF_SignatureDefFunctionMetadataReturns(metadata))
    assert returns == [("greeting", tf.TF_STRING, [-1]), ("total", tf.TF_FLOAT, [-1])]
    inputs = handles([[1], ["Zoë"], np.float32([[1, 2]]), np.float32(2)], status)
    op = tf.TF_SignatureDefFunctionMakeCallOp(function, inputs, status)
    assert execute(op, status) == [["hello Zoë".encode()], [7]]


def test_variables(load, status):
    model = load("uninitialized")
    for path, dtype in [("", tf.TF_FLOAT), ("sub_module.", tf.TF_INT64)]:
        variable = tf.CSM_GetSavedModelVariable(model, f"{path}uninitialized_variable", status)
        assert tf.TF_TensorSpecDataType(tf.CSM_VariableSpec(variable)) == dtype
        assert tf.CSM_ReadVariable(variable, status) is None
        assert tf.TF_GetCode(status) == tf.TF_FAILED_PRECONDITION
    tf.CSM_AssignVariable(variable, tf.tensor_from_numpy(5, tf.TF_INT64), status)
    assert tf.tensor_to_numpy(tf.CSM_ReadVariable(variable, status)) == 5


def test_every_listed_name_can_be_looked_up(load, status):
    model = load("containers")
    paths = names(tf.CSM_ListVariables(model, status))
    assert "settings.v1.2" in paths
    assert all(tf.CSM_GetSavedModelVariable(model, path, status) for path in paths)
    functions = tf.TF_ListSavedModelFunctions(model)
    paths = names(tf.CSM_ListFunctions(model, status))
    assert tf.TF_ConcreteFunctionListSize(functions) == len(paths) > 0
    echo = tf.TF_ConcreteFunctionListGet(functions, paths.index("echo"))
    assert tf.CSM_FunctionMetadataNumOutputs(tf.TF_ConcreteFunctionGetMetadata(echo)) == 2


def test_failures_go_to_the_status(load, context, status):
    def refused(result, code, text):
        return not result and tf.TF_GetCode(status) == code and text in tf.TF_Message(status)

    model = load("arithmetic")
    get, make = tf.TF_GetSavedModelConcreteFunction, tf.TF_ConcreteFunctionMakeCallOp
    function, (one, text) = get(model, "compute", status), handles([np.float32(1), "1"], status)
    assert refused(tf.TF_LoadSavedModel("absent", context, status), Code.NOT_FOUND, "absent")
    assert refused(tf.TF_LoadSavedModel(3, context, status), Code.INVALID_ARGUMENT, "folder")
    assert refused(get(model, "x", status), Code.NOT_FOUND, "compute")
    assert refused(get(context, "x", status), Code.INVALID_ARGUMENT, "expected a TF_SavedModel")
    assert refused(make(function, [one], status), Code.INVALID_ARGUMENT, "not 1 tensors")
    assert refused(make(function, [one, text], status), Code.INVALID_ARGUMENT, "expected float32")
    assert refused(make(function, [one, None], status), Code.INVALID_ARGUMENT, "inputs")
    op, late = make(function, [one, one], status), make(function, [one, one], status)
    tf.TFE_DeleteTensorHandle(one)
    assert len(tf.TFE_Execute(op, status)) == 1
    assert refused(tf.TFE_Execute(op, status), Code.INVALID_ARGUMENT, "not 0 tensors")
    assert refused(tf.TFE_TensorHandleResolve(one, status), Code.INVALID_ARGUMENT, "deleted")
    tf.TF_DeleteSavedModel(model)
    tf.TF_DeleteSavedModel(model)
    assert refused(tf.TFE_Execute(late, status), Code.FAILED_PRECONDITION, "closed")
    assert refused(tf.TF_LoadLibrary("ops.so", status), Code.UNIMPLEMENTED, "TF_LoadLibrary")


def test_tensors(status):
    tensor = tf.TF_AllocateTensor(tf.TF_INT32, [2, 3], 24)
    data = np.frombuffer(tf.TF_TensorData(tensor), np.int32)
    data[:] = range(6)
    tf.TF_TensorBitcastFrom(tensor, tf.TF_UINT32, tensor, [3, 2], status)
    assert tf.tensor_to_numpy(tensor).tolist() == [[0, 1], [2, 3], [4, 5]]
    assert (tf.TF_TensorType(tensor), tf.TF_Dim(tensor, 0)) == (tf.TF_UINT32, 3)
    tf.TF_SetShape(tensor, [7])
    with pytest.raises(csm.Error, match="24 bytes are too few"):
        tf.tensor_to_numpy(tensor)
    tf.TF_DeleteTensor(tensor)
    assert data.sum() == 15
    assert tf.TF_AllocateTensor(tf.TF_INT32, [2, 3], 23) is None
    words = np.array([[b"", b"a\0"], [b"x" * 22, b"y" * 23]], object).T
    assert tf.tensor_to_numpy(tf.tensor_from_numpy(words)).tolist() == words.tolist()


def test_fingerprints(copy_model, status):
    folder = copy_model("arithmetic")
    assert tf.CSM_ComputeFingerprint(folder, status) == tf.CSM_ReadFingerprint(folder, status)
    tf.CSM_VerifyModel(folder, status)
    assert tf.TF_GetCode(status) == tf.TF_OK
    shard = folder / "variables/variables.data-00000-of-00001"
    shard.write_bytes(b"\1" + shard.read_bytes()[1:])
    tf.CSM_VerifyModel(folder, status)
    assert tf.TF_GetCode(status) == tf.TF_DATA_LOSS
