"""Versions come and go while the server runs."""

import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from csm.serving.protocol import kind
from tests.serving.models import filled, publish, records, write_heavy_model, write_model
from tests.serving.running import Server, until

AVAILABLE, ENDED = ("AVAILABLE", "OK"), ("END", "OK")
QUICKLY = "--file_system_poll_wait_seconds=0.01"


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A server whose models are those that `configure` last gave it."""
    file = tmp_path_factory.mktemp("config") / "models.config"
    file.write_text("model_config_list {}")
    flags = f"--model_config_file={file}", "--model_config_file_poll_wait_seconds=0.02"
    with Server(*flags, QUICKLY, "--load_retry_interval_micros=0") as server:
        server.file = file
        yield server


class Served:
    """A model of that server, under a name of its own."""

    def __init__(self, server, base):
        self.server, self.base, self.name = server, base, base.name
        self.configure()

    def configure(self, fields=""):
        entry = f'name: "{self.name}" base_path: "{self.base}" {fields}'
        self.server.file.write_text(f"model_config_list {{ config {{ {entry} }} }}")

    def add(self, number, **options):
        staged = write_model(self.base / "staged", number, **options)
        staged.rename(self.base / str(number))

    def reaches(self, **states):
        wanted = {int(name[1:]): state for name, state in states.items()}
        until(lambda: wanted.items() <= self.server.states(self.name).items())

    def offset(self, choice=""):
        return self.server.predict(0, path=f"/{self.name}{choice}")


@pytest.fixture
def served(many, tmp_path):
    return Served(many, tmp_path)


def test_it_waits_for_a_version_follows_the_latest_and_rolls_back(served):
    def is_healthy():
        stub = health_pb2_grpc.HealthStub(served.server.channel)
        answer = stub.Check(health_pb2.HealthCheckRequest(), 60)
        return answer.status == answer.SERVING

    until(lambda: not is_healthy())
    assert served.offset() == 404
    served.add(1)
    until(is_healthy)
    served.add(10)
    served.reaches(v1=ENDED, v10=AVAILABLE)
    assert (served.offset(), served.offset("/versions/1")) == (10, 404)
    shutil.rmtree(served.base / "10")
    served.reaches(v1=AVAILABLE, v10=ENDED)
    shutil.rmtree(served.base)
    until(lambda: f"{served.base}: No such file" in served.server.log)
    assert served.offset() == 1


def warm_up(**fields):
    return records(filled(kind("PredictionLog")(), **fields))


def predicting(key, x):
    request = {"model_spec": {"signature_name": key}, "inputs": {"x": {"dtype": 1} | x}}
    return warm_up(predict_log={"request": request})


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"op": "NoSuchOp"}, "UNIMPLEMENTED"),
        ({"warm_up": predicting("nope", {})}, "FAILED_PRECONDITION"),
        ({"warm_up": predicting("", {})[:-3]}, "DATA_LOSS"),
        ({"warm_up": b"not records at all"}, "DATA_LOSS"),
        ({"warm_up": warm_up()}, "UNIMPLEMENTED"),
    ],
)
def test_a_broken_version_leaves_the_old_one_serving(served, options, code):
    served.add(1)
    served.reaches(v1=AVAILABLE)
    served.add(2, **options)
    served.reaches(v1=AVAILABLE, v2=("END", code))
    assert served.offset() == 1
    failure = f"model '{served.name}' version 2 did not load"
    until(lambda: served.server.log.count(failure) == 6)
    shutil.rmtree(served.base / "2" / "assets.extra")
    write_model(served.base / "2", 2)
    served.reaches(v1=ENDED, v2=AVAILABLE)
    assert served.offset() == 2


@pytest.mark.parametrize(
    ("name", "key", "inputs", "late"),
    [
        ("trainable", "", [[1, 2, 3, 4]], "variables/variables.data-00000-of-00001"),
        ("trainable", "", [[1, 2, 3, 4]], "saved_model.pb"),
        ("asset", "", {}, "assets/*"),
    ],
)
@pytest.mark.parametrize("is_begun", [False, True])
def test_a_half_copied_version_is_taken_once_whole(
    served, copy_model, name, key, inputs, late, is_begun
):
    def answer():
        return served.server.predict(inputs, key, f"/{served.name}")

    copy_model(name, "staged").rename(served.base / "1")
    served.reaches(v1=AVAILABLE)
    whole, staged = answer(), copy_model(name, "staged")
    (file,) = staged.glob(late)
    data = file.read_bytes()
    file.write_bytes(data[: len(data) // 2]) if is_begun else file.unlink()
    staged.rename(served.base / "2")
    if name == "asset" and is_begun:  # nothing says how long an asset should be
        served.reaches(v2=AVAILABLE)
    else:
        until(lambda: served.server.states(served.name).get(2, ENDED)[1] != "OK")
        assert answer() == whole
    (served.base / "2" / file.relative_to(staged)).write_bytes(data)
    served.reaches(v1=ENDED, v2=AVAILABLE)
    until(lambda: answer() == whole)


def test_warm_up_comes_before_traffic(served):
    row = {"tensor_shape": {"dim": [{"size": 1}]}, "float_val": [5]}
    served.add(1, warm_up=predicting("seen", row) * 3)
    served.reaches(v1=AVAILABLE)
    assert served.server.predict([0], "seen", f"/{served.name}") == [15]


def test_policies_and_labels(served):
    for number in (1, 2, 3):
        served.add(number)
    label = 'version_labels {{ key: "live" value: {} }}'.format
    served.configure("model_version_policy { latest { num_versions: 2 } }" + label(2))
    served.reaches(v2=AVAILABLE, v3=AVAILABLE)
    until(lambda: served.offset("/labels/live") == 2)
    assert served.offset("/versions/1") == 404
    # The label's new version is not there yet, so its old one stays.
    served.configure("model_version_policy { specific { versions: [1, 4] } }" + label(4))
    served.reaches(v1=AVAILABLE, v2=AVAILABLE, v3=ENDED)
    assert served.offset("/labels/live") == 2
    served.add(4)
    served.reaches(v1=AVAILABLE, v2=ENDED, v4=AVAILABLE)
    assert served.offset("/labels/live") == 4
    served.server.file.write_text("model_config_list { confi")
    until(lambda: "keeping the models as they are" in served.server.log)
    assert served.offset() == 4
    served.server.file.write_text("model_config_list {}")
    served.reaches(v1=ENDED, v4=ENDED)
    assert served.offset() == 404


def test_fifty_swaps_under_load(tmp_path):
    sources = [write_heavy_model(tmp_path / f"source{n}", n) for n in range(2)]
    (base := tmp_path / "m").mkdir()
    publish(sources[0], base / "0")
    done = threading.Event()

    def call_rest():
        answers = Counter()
        with server.connect() as connection:
            while not done.is_set():
                connection.request("POST", "/v1/models/m:predict", b'{"inputs": [5]}')
                answers[json.load(connection.getresponse())["outputs"][0]] += 1
        return answers

    def call_rpc():
        answers, x = Counter(), {"dtype": 3, "tensor_shape": {"dim": [{"size": 1}]}}
        while not done.is_set():
            response = server.rpc("Predict", model_spec={"name": "m"}, inputs={"x": x})
            assert response.outputs["y"].float_val == [response.model_spec.version.value % 2]
            answers[response.outputs["y"].float_val[0]] += 1
        return answers

    with Server(base, QUICKLY) as server, ThreadPoolExecutor(3) as clients:
        loads = [clients.submit(call) for call in (call_rest, call_rest, call_rpc)]
        try:
            until(lambda: server.predict([1]) == [0])
            start = server.megabytes
            for number in range(1, 51):
                publish(sources[number % 2], base / str(number))
                until(lambda n=number: server.states()[n - 1] == ENDED)
        finally:
            done.set()
        assert [sorted(load.result()) for load in loads] == [[0, 1]] * 3
        assert server.megabytes < 1.1 * start
        assert len(server.states()) <= 17
