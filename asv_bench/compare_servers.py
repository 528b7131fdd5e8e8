"""Time `csm serve` against TensorFlow behind the same HTTP stack, and against itself with batching.

    python compare_servers.py tensorflow MODEL INPUTS.npz [OPTION...]
    python compare_servers.py batching MODEL INPUTS.npz [OPTION...]

Each request is the first row of INPUTS, as JSON. OPTIONs, such as `--precision int16`, go to
`csm serve`. The load comes from this process, over loopback, with one request at a time on each
connection. The first comparison needs TensorFlow beside csm.

TensorFlow is served twice, with its calls on the event loop and on threads, and the better counts.
"""

import asyncio
import base64
import json
import math
import socket
import statistics
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import httptools
import numpy as np
import uvloop

SECONDS, ROUNDS = 1.0, 3


class Run(NamedTuple):
    per_second: float
    latencies: list[float]
    answer: bytes


class Figures(NamedTuple):
    per_second: float
    p99_ms: float


class Client(asyncio.Protocol):
    """Sends its request again at each answer, until `stop`."""

    def __init__(self, request: bytes) -> None:
        self.request, self.stop = request, math.inf
        self.parser = httptools.HttpResponseParser(self)
        self.latencies: list[float] = []
        self.done = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def send(self) -> None:
        self.body, self.began = b"", time.perf_counter()
        self.transport.write(self.request)

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        now = time.perf_counter()
        self.latencies.append(now - self.began)
        if self.parser.get_status_code() == 200 and now < self.stop:
            self.send()
        else:
            self.transport.close()

    def connection_lost(self, _: Exception | None) -> None:
        if self.parser.get_status_code() == 200 and time.perf_counter() >= self.stop:
            self.done.set_result(None)
        else:
            self.done.set_exception(RuntimeError(f"a request failed: {self.body!r}"))


async def load(port: int, request: bytes, connections: int, seconds: float) -> Run:
    connect = partial(asyncio.get_running_loop().create_connection, partial(Client, request))
    clients = [(await connect("127.0.0.1", port))[1] for _ in range(connections)]
    await asyncio.sleep(0.05)  # for the server to accept them all
    began = time.perf_counter()
    for client in clients:
        client.stop = began + seconds
        client.send()
    await asyncio.gather(*[client.done for client in clients])
    latencies = [latency for client in clients for latency in client.latencies]
    return Run(len(latencies) / (time.perf_counter() - began), latencies, clients[0].body)


def measure(ports: dict[str, int], request: bytes, connections: int) -> dict[str, Figures]:
    """The servers take turns. The rate is the median round's, and the percentile is of all."""
    rates: dict[str, list[float]] = {name: [] for name in ports}
    latencies: dict[str, list[float]] = {name: [] for name in ports}
    for port in ports.values():
        uvloop.run(load(port, request, connections, SECONDS))
    for _ in range(ROUNDS):
        for name, port in ports.items():
            run = uvloop.run(load(port, request, connections, SECONDS))
            rates[name].append(run.per_second)
            latencies[name] += run.latencies
    figures = {
        name: Figures(statistics.median(rates[name]), 1e3 * np.percentile(latencies[name], 99))
        for name in ports
    }
    for name, (rate, p99) in figures.items():
        print(f"{connections:3} connections  {name:22} {rate:8.0f} a second  p99 {p99:8.2f} ms")
    return figures


def check_answers(ports: dict[str, int], request: bytes) -> None:
    answers = [floats_in(uvloop.run(load(port, request, 1, 0)).answer) for port in ports.values()]
    error = np.abs(np.array(answers) - answers[-1]).max() / np.abs(answers[-1]).max()
    print(f"the answers differ by {error:.1e} of the largest")
    if not error < 1e-2:
        raise SystemExit("the servers disagree")


def floats_in(answer: bytes) -> list[float]:
    found: list[float] = []
    in_order = json.dumps(json.loads(answer), sort_keys=True)
    json.loads(in_order, parse_float=lambda text: found.append(float(text)))
    return found


def request_for(inputs: str) -> bytes:
    rows = {name: x[:1].tolist() for name, x in np.load(inputs, allow_pickle=True).items()}
    body = json.dumps({"inputs": rows}, default=lambda x: {"b64": base64.b64encode(x).decode()})
    head = f"POST /v1/models/m:predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


@contextmanager
def server(command: Sequence[str], model: str, options: Sequence[str] = ()) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = [model, "--model_name=m", "--port=0", f"--rest_api_port={port}", *options]
    with subprocess.Popen([sys.executable, *command, *flags], stderr=subprocess.PIPE) as process:
        try:
            said = b""
            while b"INFO serving REST" not in said:
                said += (line := process.stderr.readline())
                if not line:
                    raise SystemExit(said.decode())
            yield port
        finally:
            process.terminate()


def serve_tensorflow(place: str, flags: Sequence[str]) -> None:
    """`csm serve`, with TensorFlow making each call, on the `loop` or on `threads`."""
    import logging

    import tensorflow as tf

    from csm.cli import serve as command
    from csm.serving.servable import Host
    from csm.serving.server import serve

    class TensorFlowHost(Host):
        def load(self, path: Any) -> Any:
            self.module = tf.saved_model.load(str(path))
            return super().load(path)

        def caller(self, signature: Any) -> Any:
            function = self.module.signatures[signature.key]

            def run(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
                results = function(**{name: tf.constant(x) for name, x in inputs.items()})
                return {name: result.numpy() for name, result in results.items()}

            async def call(inputs: dict[str, np.ndarray], deadline: float, _: int) -> Any:
                if place == "loop":
                    return run(inputs)
                return await self.workers.run(deadline, run, inputs)

            return call

    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", force=True)
    command.configure(parser := ArgumentParser())
    serve(TensorFlowHost(command.settings_of(parser.parse_args(flags))))


def compare(what: str, model: str, inputs: str, options: Sequence[str]) -> None:
    ours, request = ["-m", "csm", "serve"], request_for(inputs)
    with ExitStack() as stack:
        ports = {"csm": stack.enter_context(server(ours, model, options))}
        if what == "batching":
            batching = server(ours, model, [*options, "--enable_batching"])
            ports["csm, batching"] = stack.enter_context(batching)
            check_answers(ports, request)
            alone, together = measure(ports, request, 64).values()
            print(f"    batching gives {together.per_second / alone.per_second:.2f} times as many")
            return
        for place in ("loop", "threads"):
            theirs = server([__file__, "serve-tensorflow", place], model)
            ports[f"TensorFlow, {place}"] = stack.enter_context(theirs)
        check_answers(ports, request)
        for connections in (1, 16):
            mine, *others = measure(ports, request, connections).values()
            rate = mine.per_second / max(other.per_second for other in others)
            p99 = mine.p99_ms / min(other.p99_ms for other in others)
            print(f"    csm gives {rate:.2f} times as many, at {p99:.2f} of the p99")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve-tensorflow", place, *flags]:
            serve_tensorflow(place, flags)
        case [("tensorflow" | "batching") as what, model, inputs, *options]:
            compare(what, model, inputs, options)
        case _:
            raise SystemExit(__doc__)
