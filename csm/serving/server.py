"""Load the models, open the ports, and serve until a signal says to stop."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from typing import Any

import uvloop

from csm.errors import Error
from csm.serving.admission import Admission
from csm.serving.protocol import log
from csm.serving.repository import Repository
from csm.serving.rest.application import Application
from csm.serving.rest.http import HttpServer
from csm.serving.rpc import RpcServer
from csm.serving.servable import Host
from csm.system.allocator import keep_no_large_blocks

# A thread that is loading a model holds up each step of each request for this long.
_SWITCH_SECONDS = 0.0005


def serve(host: Host) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    keep_no_large_blocks()
    repository = Repository(host)
    try:
        uvloop.run(_serve(repository))
    finally:
        repository.close()
        host.workers.close()


async def _serve(repository: Repository) -> None:
    stopping = asyncio.Event()

    def stop() -> None:
        stopping.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    await _unless(stopping, repository.start())
    if stopping.is_set():
        return
    listeners = asyncio.gather(*_listen(repository, stopping))
    try:
        await _unless(stopping, repository.follow())
        await stopping.wait()
    finally:
        log.info("stopping, once the calls under way are answered")
        stopping.set()
        await listeners


async def _unless(stopping: asyncio.Event, work: Coroutine[Any, Any, None]) -> None:
    working, waiting = asyncio.create_task(work), asyncio.create_task(stopping.wait())
    await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
    waiting.cancel()
    if not working.cancel():
        working.result()


def _listen(repository: Repository, stopping: asyncio.Event) -> list[Coroutine[Any, Any, None]]:
    settings = repository.host.settings
    admission = Admission(settings)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    http = HttpServer(Application(repository, admission), settings) if settings.rest_port else None
    rpc, addresses = RpcServer(repository, admission), []
    if settings.grpc_port:
        try:
            rpc.listen(address := f"{host}:{settings.grpc_port}")
            addresses.append(address)
        except Error as error:
            if settings.needs_grpc_port:
                raise
            log.warning("serving without that port: %s", error.message)
    if settings.grpc_socket:
        rpc.listen(address := f"unix:{settings.grpc_socket}")
        addresses.append(address)
    places = [f"REST at http://{host}:{settings.rest_port}/v1/models/"] if http else []
    log.info("serving %s", " and ".join([*places, *[f"gRPC at {x}" for x in addresses]]))
    return [
        *([http.serve_until(stopping)] if http else []),
        *([rpc.serve_until(stopping)] if addresses else []),
    ]
