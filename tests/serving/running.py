"""A `csm serve` process on free ports of the loopback interface, and ways to call it."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import grpc

from csm.serving.protocol import kind
from tests.serving.models import filled

ROOT = Path(__file__).resolve().parents[2]
RESPONSES = {"Classify": "Classification", "Regress": "Regression"}


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


class Server:
    """Nothing connects before the process has said that the ports are its own."""

    def __init__(self, *flags, folder=ROOT):
        self.port, self.grpc_port = free_ports(2)
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        ports = [f"--rest_api_port={self.port}", f"--port={self.grpc_port}"]
        command = [sys.executable, "-m", "csm", "serve", *ports, *map(str, flags)]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        self.process = subprocess.Popen(command, stderr=self._log, cwd=folder, env=environment)

    def __enter__(self):
        try:
            until(lambda: "INFO serving" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.process.kill()
            raise
        self.channel = grpc.insecure_channel(
            f"127.0.0.1:{self.grpc_port}", [("grpc.enable_http_proxy", 0)]
        )
        return self

    def __exit__(self, *_):
        self.channel.close()
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0, self.log
            assert "Traceback" not in self.log
        finally:
            self.process.kill()
            self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def send(self, method, path, body=None, headers=()):
        with self.connect() as connection:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            return response, response.read()

    def rest(self, path, body=None, headers=()):
        """The status and the JSON of a GET or, with a body, of a POST."""
        data = json.dumps(body) if isinstance(body, dict) else body
        method = "GET" if body is None else "POST"
        response, text = self.send(method, f"/v1/models{path}", data, headers)
        assert response.getheader("content-type") == "application/json"
        return response.status, json.loads(text)

    def predict(self, inputs, key="", path="/m"):
        """The outputs, or else the status."""
        status, answer = self.rest(f"{path}:predict", {"signature_name": key, "inputs": inputs})
        return answer["outputs"] if status == 200 else status

    def states(self, name="m"):
        versions = self.rest(f"/{name}")[1].get("model_version_status", [])
        return {int(x["version"]): (x["state"], x["status"]["error_code"]) for x in versions}

    def rpc(self, method, timeout=60, **fields):
        service = "ModelService" if method == "GetModelStatus" else "PredictionService"
        request = filled(
            kind(f"{'Examples' if method in RESPONSES else method}Request")(), **fields
        )
        call = self.channel.unary_unary(f"/tensorflow.serving.{service}/{method}")
        data = call(request.SerializeToString(), timeout)
        return kind(f"{RESPONSES.get(method, method)}Response").FromString(data)
