"""`csm serve`, called with TensorFlow Serving's own client, on a model that TensorFlow exports."""

import re

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_log_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)
from tensorflow_serving.config import model_server_config_pb2

from tests.serving.running import ROOT, Server

DTYPES = "float32 float64 float16 bfloat16 int8 uint16 int32 int64 uint32 uint64 bool complex128"
SERIALIZED = [tf.TensorSpec([None], tf.string, "inputs")]


def spec(key="", **choice):
    return {"name": "m", "signature_name": key, **choice}


def example(**features):
    lists = {name: {"float_list": {"value": [x]}} for name, x in features.items()}
    return tf.train.Example(features={"feature": lists})


GIVEN = {
    "example_list_with_context": {"examples": [example(x=1), example(x=3)], "context": example(z=2)}
}
TASKS = [
    {"model_spec": spec(key), "method_name": f"tensorflow/serving/{key}"}
    for key in ("regress", "classify")
]


def export(folder):
    root = tf.Module()
    root.weights = tf.Variable([[1.0, -2.0], [0.5, 4.0]])
    root.calls = tf.Variable(0)

    def scores(inputs):
        parsed = tf.io.parse_example(
            inputs, dict.fromkeys("xz", tf.io.FixedLenFeature([], "float"))
        )
        return tf.stack([parsed["x"], parsed["z"]], 1) @ root.weights

    def classify(inputs):
        labels = tf.tile([["no", "yes"]], [tf.size(inputs), 1])
        return {"classes": labels, "scores": scores(inputs)}

    def predict(x, name):
        return {"y": tf.nn.softmax(x @ root.weights), "greeting": "hello " + name}

    inputs = [tf.TensorSpec([None, 2]), tf.TensorSpec([None], tf.string)]
    signatures = {
        "serving_default": tf.function(predict, input_signature=inputs),
        "classify": tf.function(classify, input_signature=SERIALIZED),
        "regress": tf.function(lambda inputs: {"outputs": scores(inputs)[:, 0]}, SERIALIZED),
        "count": tf.function(lambda: {"calls": root.calls.assign_add(1)}, []),
        "echo": tf.function(lambda x: x).get_concrete_function(
            {name: tf.TensorSpec(None, name, name) for name in DTYPES.split()}
        ),
    }
    tf.saved_model.save(root, str(folder), signatures)
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(f"{folder}/assets.extra/tf_serving_warmup_requests") as writer:
        for field, request in {
            "classify_log": {"model_spec": spec("classify"), "input": GIVEN},
            "regress_log": {"model_spec": spec("regress"), "input": GIVEN},
            "multi_inference_log": {"tasks": TASKS, "input": GIVEN},
            "predict_log": {"model_spec": spec("count")},
        }.items():
            record = prediction_log_pb2.PredictionLog(**{field: {"request": request}})
            writer.write(record.SerializeToString())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    export(home / "3")
    config = model_server_config_pb2.ModelServerConfig()
    add = config.model_config_list.config.add
    policy = {"specific": {"versions": [3]}}
    add(name="m", base_path=str(home), model_version_policy=policy, version_labels={"live": 3})
    add(name="digits", base_path=f"{ROOT}/examples/digits/model", model_platform="tensorflow")
    (home / "models.config").write_text(str(config))
    with Server(f"--model_config_file={home}/models.config") as running:
        running.folder = home / "3"
        running.stub = prediction_service_pb2_grpc.PredictionServiceStub(running.channel)
        yield running


def predict(server, model_spec, **arrays):
    inputs = {name: tf.make_tensor_proto(array) for name, array in arrays.items()}
    return server.stub.Predict(predict_pb2.PredictRequest(model_spec=model_spec, inputs=inputs), 60)


def test_predict(server, rng):
    x, names = rng.standard_normal((3, 2), np.float32), [b"a", b"\xff", b""]
    response = predict(server, spec(version_label="live"), x=x, name=names)
    loaded = tf.saved_model.load(str(server.folder))
    expected = loaded.signatures["serving_default"](x=x, name=tf.constant(names))
    np.testing.assert_allclose(response.outputs["y"].float_val, np.ravel(expected["y"]), 1e-5)
    assert response.outputs["greeting"].string_val == expected["greeting"].numpy().tolist()
    assert (response.model_spec.name, response.model_spec.version.value) == ("m", 3)
    with pytest.raises(grpc.RpcError, match=r"NOT_FOUND(.|\n)*Specific\(m, 4\)"):
        predict(server, spec(version={"value": 4}), x=x, name=names)


@pytest.mark.parametrize("values", [3, [[0, 1, 2]], np.zeros((2, 0))])
def test_each_dtype(server, values):
    arrays = {name: np.array(values, tf.as_dtype(name).as_numpy_dtype) for name in DTYPES.split()}
    outputs = predict(server, spec("echo"), **arrays).outputs
    for name, array in arrays.items():
        found = tf.io.parse_tensor(outputs[name].SerializeToString(), name).numpy()
        for read in (np.asarray(found), tf.make_ndarray(outputs[name])):
            assert (read.dtype, read.shape, read.tolist()) == (
                array.dtype,
                array.shape,
                array.tolist(),
            )


def test_examples(server):
    request = classification_pb2.ClassificationRequest(model_spec=spec("classify"), input=GIVEN)
    classes = server.stub.Classify(request, 60).result
    pairs = [[(x.label, x.score) for x in row.classes] for row in classes.classifications]
    assert pairs == [[("no", 2), ("yes", 6)], [("no", 4), ("yes", 2)]]
    request = regression_pb2.RegressionRequest(model_spec=spec("regress"), input=GIVEN)
    values = server.stub.Regress(request, 60).result
    assert [x.value for x in values.regressions] == [2, 4]
    request = inference_pb2.MultiInferenceRequest(tasks=TASKS, input=GIVEN)
    first, second = server.stub.MultiInference(request, 60).results
    assert (first.regression_result, second.classification_result) == (values, classes)
    assert second.model_spec.signature_name == "classify"


def test_warm_up_was_replayed(server):
    assert predict(server, spec("count")).outputs["calls"].int_val == [2]


def test_status_and_metadata_over_both_apis(server):
    def printed(message):
        return json_format.MessageToDict(message, True, preserving_proto_field_name=True)

    models = model_service_pb2_grpc.ModelServiceStub(server.channel)
    status = models.GetModelStatus(get_model_status_pb2.GetModelStatusRequest(model_spec=spec()))
    assert printed(status) == server.rest("/m")[1]
    assert status.model_version_status[0].state == get_model_status_pb2.ModelVersionStatus.AVAILABLE
    with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
        models.HandleReloadConfigRequest(model_management_pb2.ReloadConfigRequest())

    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec=spec(), metadata_field=["signature_def"]
    )
    response = server.stub.GetModelMetadata(request, 60)
    assert response.metadata["signature_def"].Unpack(
        found := get_model_metadata_pb2.SignatureDefMap()
    )
    saved = saved_model_pb2.SavedModel.FromString((server.folder / "saved_model.pb").read_bytes())
    assert dict(found.signature_def) == dict(saved.meta_graphs[0].signature_def)
    assert server.rest("/m/metadata")[1] == {
        "model_spec": printed(response.model_spec),
        "metadata": {"signature_def": printed(found)},
    }


def test_the_manuals_client(server, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    (program,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL)
    exec(program.replace("localhost:8500", f"127.0.0.1:{server.grpc_port}"), names := {})
    assert names["digits"] == np.load("examples/digits/labels.npy")[:5].tolist()
