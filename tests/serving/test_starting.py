"""Start-up lines and configuration files."""

import socket
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

import grpc
import pytest

import csm
from csm.cli import serve
from csm.serving.protocol import kind
from csm.serving.settings import Batching, ModelConfig
from tests.serving.models import filled, write_model
from tests.serving.running import Server


def settings(*flags):
    serve.configure(parser := ArgumentParser())
    return serve.settings_of(parser.parse_args(list(map(str, flags))))


@pytest.mark.parametrize(
    ("line", "name", "ports"),
    [
        ("a/fraud/", "fraud", (8500, 8501)),
        ("fraud/3/saved_model.pb --port 0", "fraud", (0, 8501)),
        ("--enable_batching fraud --model_name=f", "f", (8500, 8501)),
        ("--model_base_path=/models/fraud --model_config_file=", "default", (8500, 0)),
        ("--port=9000 --rest_api_port=9001 --model_name=f --model_base_path=/f", "f", (9000, 9001)),
    ],
)
def test_names_and_ports(line, name, ports):
    found = settings(*line.split())
    assert (found.models[0].name, found.grpc_port, found.rest_port) == (name, *ports)


def test_tensorflow_servings_flags():
    line = (
        "--model_base_path=/f --enable_batching=false --enable_model_warmup=0 --num_load_threads=4"
        " --tensorflow_intra_op_parallelism=3 --tensorflow_inter_op_parallelism=2"
        " --saved_model_tags=serve,gpu --allow_version_labels_for_unavailable_models=true"
        " --grpc_channel_arguments=grpc.max_connection_age_ms=2000,grpc.lb_policy_name=a"
        " --precision int16 --allow-read /data"
    )
    found = settings(*line.split())
    assert (found.batching, found.warm_up_passes) == (None, 0)
    assert found.grpc_options == (
        ("grpc.max_connection_age_ms", 2000),
        ("grpc.lb_policy_name", "a"),
    )
    options = {"threads": 3, "tags": "serve,gpu", "precision": "int16", "allow_read": ["/data"]}
    assert options.items() <= found.load_options.items()


@pytest.mark.parametrize(
    ("line", "fragment"),
    [
        ("", "give just one of MODEL"),
        ("m --model_base_path=m", "give just one of MODEL"),
        ("m --ssl_config_file=tls.config", "cannot honour --ssl_config_file"),
        ("m --batching_parameters_file=b", "needs --enable_batching"),
        ("m --port=0 --rest_api_port=0", "nothing to listen on"),
        ("m --port=9000 --rest_api_port=9000", "must differ"),
        ("m --host=", "--host is empty"),
        ("m --threads=0", "threads must be a positive integer"),
        ("--model_base_path=gs://bucket/m", "not a local path"),
        ("--model_config_file=/nonexistent", "/nonexistent: No such file"),
    ],
)
def test_wrong_lines(line, fragment):
    with pytest.raises(csm.Error, match=fragment):
        settings(*line.split())


MODELS = """# Two models.
model_config_list: {
  config: { name: 'a', base_path: "/models/a", model_platform: "tensorflow" },
  config {
    name: "b"
    base_path: "b/"
    model_type: TENSORFLOW
    model_version_policy { specific { versions: 1 versions: 2 } }
    version_labels { key: "stable" value: 1 }
  }
}"""


@pytest.mark.parametrize(
    "saved", [MODELS, "\ufeff" + MODELS.replace("\n", " \r\n"), MODELS.replace("\n", "\r")]
)
def test_model_config(tmp_path, saved):
    (file := tmp_path / "models.config").write_bytes(saved.encode())
    assert settings(f"--model_config_file={file}").models == (
        ModelConfig("a", Path("/models/a")),
        ModelConfig("b", tmp_path / "b", specific=frozenset({1, 2}), labels={"stable": 1}),
    )


def test_batching_parameters(tmp_path):
    (file := tmp_path / "batching.config").write_text(
        "max_batch_size { value: 128 } batch_timeout_micros { value: 2000 }\n"
        "max_enqueued_batches { value: 1000000 } num_batch_threads { value: 8 }\n"
        "allowed_batch_sizes: 8 allowed_batch_sizes: 128 pad_variable_length_inputs: true"
    )
    found = settings("m", "--enable_batching", f"--batching_parameters_file={file}")
    assert found.batching == Batching(128, 0.002, 1000000, 8, (8, 128))


@pytest.mark.parametrize(
    ("flag", "text", "fragment"),
    [
        ("model_config", "", "has no model_config_list"),
        ("model_config", "improperly formatted", "1:1"),
        ("model_config", MODELS.replace('"b"', '"a"'), "lists the model 'a' more than once"),
        ("model_config", MODELS.replace("base_path", "basepath"), 'no field named "basepath"'),
        ("model_config", MODELS.replace('"b/"', '""'), "model 'b' has no base_path"),
        ("model_config", MODELS.replace('"tensorflow"', '"tflite"'), "model_platform 'tflite'"),
        ("model_config", MODELS.replace("versions: 1 versions: 2", ""), "has no versions"),
        ("batching_parameters", "max_batch_size { value: 0 }", "must be at least 1"),
        ("batching_parameters", "allowed_batch_sizes: 8", "rise to 1000"),
        ("monitoring_config", 'prometheus_config { path: "metrics" }', "must begin with /"),
    ],
)
def test_wrong_files(tmp_path, flag, text, fragment):
    (file := tmp_path / "typed.config").write_text(text)
    model = [] if flag == "model_config" else ["m"]
    with pytest.raises(csm.Error, match=f"typed.config.*{fragment}"):
        settings(*model, "--enable_batching", f"--{flag}_file={file}")


def failure(*flags):
    server = Server(*flags)
    try:
        assert server.process.wait(60) == 1
    finally:
        server.process.kill()
    return server.log.splitlines()[-1]


def test_failures_to_start(tmp_path, digits):
    assert "is not a SavedModel" in failure(tmp_path)
    write_model(tmp_path / "1", op="NoSuchOp")
    assert "NoSuchOp" in failure(f"--model_base_path={tmp_path}")
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        for flag in ("--port", "--rest_api_port"):
            assert "cannot listen" in failure(digits / "model", f"{flag}={port}")


def test_optional_features(tmp_path):
    write_model(tmp_path / "m" / "1", offset=1)
    write_model(tmp_path / "m" / "2", op="NoSuchOp")
    flags = ["--rest_api_enable_cors_support", "--enable_serialization_as_tensor_content"]
    with Server(tmp_path / "m", *flags, f"--grpc_socket_path={tmp_path}/s") as server:
        assert server.states() == {2: ("END", "UNIMPLEMENTED"), 1: ("AVAILABLE", "OK")}
        response, _ = server.send("OPTIONS", "/v1/models/m:predict")
        assert (response.status, response.getheader("access-control-allow-origin")) == (200, "*")
        assert server.send("GET", "/monitoring/prometheus/metrics")[0].status == 404
        request = filled(
            kind("PredictRequest")(), model_spec={"name": "m"}, inputs={"x": {"dtype": 1}}
        )
        with grpc.insecure_channel(f"unix:{tmp_path}/s") as channel:
            call = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
            response = kind("PredictResponse").FromString(call(request.SerializeToString(), 60))
        assert response.outputs["y"].tensor_content == b"\0\0\x80\x3f"


def test_the_extra_is_needed_only_to_serve(digits):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["grpc", "uvicorn", "orjson", "prometheus_client", "uvloop"]))
from csm.cli import main
assert main(["show", {str(digits / "model")!r}]) == 0
assert not [name for name in sys.modules if "serving" in name]
assert main(["serve", {str(digits / "model")!r}]) == 1
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "pip install 'csm[serve]'" in done.stderr
