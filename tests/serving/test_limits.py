"""What is too large, too slow or too much is refused, and the server goes on."""

import gzip
import json
import queue
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from csm.serving.protocol import kind
from tests.serving.models import filled, records, write_model
from tests.serving.running import Server, until

HEAD = b"POST /v1/models/m:predict HTTP/1.1\r\nHost: m\r\nContent-Length: %d\r\n\r\n"
FOR_EVER = 2**31 - 1
MANY_STEPS = {"dtype": 3, "int_val": [20_000]}


def opened(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    with suppress(ConnectionError):  # it may be refused before all is sent
        connection.sendall(data)
    return connection


def first_words(server, data):
    with opened(server, data) as connection, suppress(ConnectionError):
        return connection.recv(1000)
    return b""


def test_a_flood_leaves_it_serving(server, rng):
    good = json.dumps({"signature_name": "two", "instances": [{"x": [1.5], "text": "a"}]}).encode()
    bomb, predict = gzip.compress(bytes(50 << 20)), "/tensorflow.serving.PredictionService/Predict"

    def mutated():
        body = bytearray(good)
        body[rng.integers(len(body))] = rng.choice(list(b'[]{}",:0-e\xff\0'))
        return bytes(body)

    def misbehave(noise, bodies):
        assert server.rest("/m:predict", bytes(3 << 20))[0] == 413
        assert server.rest("/m:predict", iter([bytes(1 << 20)] * 3))[0] == 413
        assert server.rest("/m:predict", bomb, {"Content-Encoding": "gzip"})[0] == 413
        assert server.rest("/m:predict", b'{"inputs": [' + b"[]," * 500_000)[0] == 413
        assert server.rest("/m:predict", b'{"inputs": "' + b"a" * 2_000_000)[0] == 400
        assert first_words(server, HEAD % 10**15).startswith(b"HTTP/1.1 413")
        assert first_words(server, b"\0" + noise).startswith(b"HTTP/1.1 400")
        assert first_words(server, HEAD[:-24] + b"\r\nA: " + b"a" * 10**6)[9:12] in (b"400", b"")
        opened(server, HEAD % 100 + b"{").close()
        assert {server.rest("/m:predict", body)[0] for body in bodies} <= {200, 400}
        with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
            server.channel.unary_unary(predict)(b"\xff" + noise, 60)
        assert server.predict(1) == 2.5

    start, noises = server.megabytes, [rng.bytes(200) for _ in range(30)]
    bodies = [[mutated() for _ in range(10)] for _ in noises]
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(misbehave, noises, bodies))
    assert server.megabytes < start + 25
    assert "ERROR" not in server.log


def test_time_and_queue_limits(tmp_path):
    flags = "--rest_api_timeout_in_ms=700", "--max_pending_requests=3", "--rest_api_num_threads=1"
    with Server(write_model(tmp_path / "m"), *flags) as server, ExitStack() as stack:
        slow = [stack.enter_context(opened(server, HEAD % 100 + b"{")) for _ in range(3)]
        slow.append(stack.enter_context(opened(server, b"GET /v1/mod")))
        until(lambda: server.predict("text") == 503, 10)
        assert server.states() == {1: ("AVAILABLE", "OK")}
        for connection in slow:
            assert b"did not arrive within 0.7 s" in connection.recv(1000)
        assert server.predict(FOR_EVER, "slow") == 504
        # The call itself was stopped too, or the only thread would still be taken.
        until(lambda: server.predict(1) == 2.5)
        steps = {"steps": {"dtype": 3, "int_val": [FOR_EVER]}}
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            server.rpc("Predict", model_spec={"name": "m", "signature_name": "slow"}, inputs=steps)


def test_a_call_that_sends_nothing_is_ended(tmp_path):
    slow = {"model_spec": {"signature_name": "slow"}, "inputs": {"steps": MANY_STEPS}}
    warm_up = records(filled(kind("PredictionLog")(), predict_log={"request": slow}))
    # That warm-up takes longer than a request may, and must not fail for it.
    with Server(
        write_model(tmp_path / "m", warm_up=warm_up), "--rest_api_timeout_in_ms=1"
    ) as server:
        call = server.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
        messages = queue.Queue()
        with pytest.raises(grpc.RpcError, match=r"did not arrive within 0\.001 s"):
            call(iter(messages.get, None), 60)
        messages.put(None)


def test_sigterm_finishes_the_calls_under_way(tmp_path):
    body = b'{"inputs": 1}'
    with Server(write_model(tmp_path / "m"), "--rest_api_timeout_in_ms=1500") as server:
        health = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
        assert next(health).status == health_pb2.HealthCheckResponse.SERVING
        steps = {"steps": {"dtype": 3, "int_val": [FOR_EVER]}}
        spec = {"name": "m", "signature_name": "slow"}
        with ThreadPoolExecutor(1) as client, opened(server, HEAD % len(body)) as connection:
            running = client.submit(server.rpc, "Predict", model_spec=spec, inputs=steps)
            time.sleep(0.3)
            server.states()  # by its answer, the server has seen both
            server.process.send_signal(signal.SIGTERM)
            assert next(health).status == health_pb2.HealthCheckResponse.NOT_SERVING
            connection.sendall(body)
            assert connection.makefile("rb").read().endswith(b'{"outputs":2.5}')
            # The call had its whole time, and was not cut off as UNAVAILABLE or CANCELLED.
            assert running.exception().code() is grpc.StatusCode.DEADLINE_EXCEEDED
        assert server.process.wait(60) == 0


def test_it_listens_on_loopback_only(server):
    with open("/proc/net/tcp") as four, open("/proc/net/tcp6") as six:  # noqa: PTH123
        rows = [line.split() for line in [*four, *six]]
    for port in (server.port, server.grpc_port):
        hosts = [x[1][:-5] for x in rows if x[1].endswith(f":{port:04X}") and x[3] == "0A"]
        assert hosts in (["0100007F"], ["0000000000000000FFFF00000100007F"])
