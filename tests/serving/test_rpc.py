"""The gRPC API. tests/oracle/test_serving.py calls it with TensorFlow Serving's own client."""

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from csm.dtypes import DType
from csm.proto import messages
from csm.proto.tensors import decode_tensor, encode_tensor
from csm.serving.protocol import kind
from tests.serving.models import ECHOED, filled

ONE = {"dtype": 1, "float_val": [1]}
METHOD = "tensorflow/serving/"


def spec(key="", **choice):
    return {"name": "m", "signature_name": key, **choice}


def example(x):
    feature = {"x": {"float_list": {"value": [x]}}}
    return filled(messages.Example(), features={"feature": feature}).SerializeToString()


def listed(*values):
    return {"example_list": {"examples": list(map(example, values))}}


def of_shape(*sizes, **fields):
    return {"dtype": 1, "tensor_shape": {"dim": [{"size": size} for size in sizes]}, **fields}


@pytest.mark.parametrize(
    ("choice", "version", "y"),
    [({}, 123, 2.5), ({"version": {"value": 7}}, 7, 1.5), ({"version_label": "stable"}, 7, 1.5)],
)
def test_predict(server, choice, version, y):
    inputs = {"x": of_shape(3, float_val=[1])}
    response = server.rpc("Predict", model_spec=spec(**choice), inputs=inputs)
    assert response.outputs["y"] == messages.TensorProto(**of_shape(3, float_val=[y] * 3))
    assert response.model_spec == kind("ModelSpec")(
        **spec("serving_default", version={"value": version})
    )


@pytest.mark.parametrize("name", ECHOED.split())
def test_each_dtype_comes_back(server, name):
    values = [[b"\xff\0"], [b""]] if name == "string" else [[0], [3]]
    array = np.array(values, DType[name].numpy)
    response = server.rpc("Predict", model_spec=spec(name), inputs={"x": encode_tensor(array)})
    assert not response.outputs["y"].tensor_content
    echoed = decode_tensor(response.outputs["y"])
    assert (echoed.dtype, echoed.tolist()) == (array.dtype, array.tolist())


def test_output_filter(server):
    inputs = {"x": ONE, "text": {"dtype": 7, "string_val": [b"a"]}}
    response = server.rpc("Predict", model_spec=spec("two"), inputs=inputs, output_filter=["y"])
    assert list(response.outputs) == ["y"]


def test_examples(server):
    response = server.rpc("Classify", model_spec=spec("classify"), input=listed(2, 4))
    rows = [[(x.label, x.score) for x in row.classes] for row in response.result.classifications]
    assert rows == [[("2", 3)], [("4", 4)]]
    given = {"example_list_with_context": {"examples": [b"", b""], "context": example(6)}}
    response = server.rpc("Regress", model_spec=spec("regress"), input=given)
    assert [row.value for row in response.result.regressions] == [5, 5]
    tasks = [{"model_spec": spec(x), "method_name": METHOD + x} for x in ("regress", "classify")]
    first, second = server.rpc("MultiInference", tasks=tasks, input=listed(2)).results
    assert first.regression_result.regressions[0].value == 3
    assert second.classification_result.classifications[0].classes[0].score == 3
    assert second.model_spec.signature_name == "classify"


def test_status_metadata_and_health(server):
    versions = server.rpc("GetModelStatus", model_spec=spec()).model_version_status
    assert [(x.version, x.state, x.status.error_code) for x in versions] == [
        (123, 30, 0),
        (7, 30, 0),
    ]
    response = server.rpc("GetModelMetadata", model_spec=spec(), metadata_field=["signature_def"])
    assert response.metadata["signature_def"].Unpack(found := kind("SignatureDefMap")())
    assert found.signature_def["regress"].method_name == METHOD + "regress"
    for service in ("", "PredictionService", "tensorflow.serving.ModelService"):
        request = health_pb2.HealthCheckRequest(service=service)
        answer = health_pb2_grpc.HealthStub(server.channel).Check(request, 60)
        assert answer.status == answer.SERVING


def task(key, method="regress", name="m"):
    return {"model_spec": spec(key) | {"name": name}, "method_name": METHOD + method}


def predicting(x=ONE, **fields):
    return "Predict", {"model_spec": spec(), "inputs": {"x": x}} | fields


def inferring(*tasks):
    return "MultiInference", {"tasks": tasks, "input": listed(1)}


@pytest.mark.parametrize(
    ("call", "code", "fragment"),
    [
        (("Predict", {}), "INVALID_ARGUMENT", "Missing ModelSpec"),
        (predicting(model_spec={"name": "other"}), "NOT_FOUND", "Latest(other)"),
        (predicting(model_spec={"name": "\U0001f600" * 9999}), "NOT_FOUND", "..."),
        (predicting(model_spec=spec("nope")), "FAILED_PRECONDITION", "'nope' not found"),
        (predicting(inputs={}), "INVALID_ARGUMENT", "input 'x' is missing"),
        (predicting(inputs={"x": ONE, "z": ONE}), "INVALID_ARGUMENT", "has no input 'z'"),
        (predicting(output_filter=["z"]), "INVALID_ARGUMENT", "has no output 'z'"),
        (predicting(output_filter=["y", "y"]), "INVALID_ARGUMENT", "twice"),
        (predicting({"dtype": 2}), "INVALID_ARGUMENT", "must be float32, not float64"),
        (predicting(of_shape(-1)), "INVALID_ARGUMENT", "has the shape [-1]"),
        (predicting(of_shape(*[1] * 65)), "INVALID_ARGUMENT", "65 dimensions"),
        (predicting(of_shape(2, tensor_content=b"abc")), "INVALID_ARGUMENT", "has 3 bytes"),
        (predicting(of_shape(10**9, float_val=[1])), "RESOURCE_EXHAUSTED", "max_request_bytes"),
        (predicting(of_shape(10**9, 0)), "RESOURCE_EXHAUSTED", "max_request_bytes"),
        (predicting(of_shape(1, tensor_content=bytes(3 << 20))), "RESOURCE_EXHAUSTED", "larger"),
        (("Regress", {"model_spec": spec("regress")}), "INVALID_ARGUMENT", "input is empty"),
        (
            ("Classify", {"model_spec": spec("regress"), "input": listed(1)}),
            "INVALID_ARGUMENT",
            "give 'classes' or 'scores'",
        ),
        (inferring(), "INVALID_ARGUMENT", "no tasks"),
        (inferring(task("regress"), task("regress")), "INVALID_ARGUMENT", "same signature"),
        (inferring(task("regress"), task("scores", name="n")), "INVALID_ARGUMENT", "same model"),
        (inferring(task("regress", "predict")), "UNIMPLEMENTED", "cannot have the method"),
        (("GetModelMetadata", {"model_spec": spec()}), "INVALID_ARGUMENT", "metadata_field"),
        (("GetModelStatus", {"model_spec": {"name": "n"}}), "NOT_FOUND", "any versions"),
    ],
)
def test_wrong_calls(server, call, code, fragment):
    with pytest.raises(grpc.RpcError) as caught:
        server.rpc(call[0], **call[1])
    assert caught.value.code() is StatusCode[code]
    assert fragment in caught.value.details()


def test_a_few_bytes_cannot_stand_for_many(server):
    strings = of_shape(1000, string_val=[bytes(10_000)]) | {"dtype": 7}
    repeated = {"example_list_with_context": {"examples": [b""] * 1000, "context": bytes(10_000)}}
    for method, fields in [
        predicting(strings, model_spec=spec("string")),
        ("Regress", {"model_spec": spec("regress"), "input": repeated}),
    ]:
        with pytest.raises(grpc.RpcError, match="max_request_bytes"):
            server.rpc(method, **fields)


def test_no_request_loads_a_model(server):
    reload = server.channel.unary_unary(
        "/tensorflow.serving.ModelService/HandleReloadConfigRequest"
    )
    with pytest.raises(grpc.RpcError, match="no request may load a model"):
        reload(b"", 60)
