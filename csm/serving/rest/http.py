"""Uvicorn, with limits on what arrives before the application hears of a request."""

import asyncio
import math
import socket
from contextlib import nullcontext
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from csm.errors import Code, Error
from csm.serving.rest.application import Application
from csm.serving.settings import Settings

_MOST_HEADER_BYTES = 1 << 16
# Longer than load balancers keep idle connections, so that they never reuse one that is closing.
_IDLE_SECONDS = 620


class _Connection(HttpToolsProtocol):
    """Uvicorn's own would wait for ever for the end of a request, and hold headers of any size."""

    patience: float
    _is_arriving = False
    _header_bytes = 0  # of the reads since the last that had some body, or ended a request
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(_IDLE_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._is_arriving = True
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > _MOST_HEADER_BYTES:
            self._refuse(f"The headers hold more than {_MOST_HEADER_BYTES} bytes.")
        elif self._is_arriving and self._timer is None and self.patience:
            problem = f"The request did not arrive within {self.patience:g} s."
            self._timer = self.loop.call_later(self.patience, self._refuse, problem)

    def on_message_begin(self) -> None:
        self._is_arriving = True
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_arriving, self._header_bytes = False, 0
        self._stop_timer()
        super().on_message_complete()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _refuse(self, problem: str) -> None:
        if not self.transport.is_closing():
            self.send_400_response(problem)


class HttpServer(uvicorn.Server):
    def __init__(self, application: Application, settings: Settings) -> None:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            self._socket = socket.create_server(
                (settings.host, settings.rest_port),
                family=family,
                dualstack_ipv6=settings.host == "::",
            )
        except OSError as cause:
            raise Error(Code.UNAVAILABLE, f"cannot listen for REST: {cause.strerror}") from None
        config = uvicorn.Config(
            application,
            interface="asgi3",
            http=type("Connection", (_Connection,), {"patience": settings.request_seconds}),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            # A request has that long to arrive, to be answered, and for its answer to be read.
            timeout_graceful_shutdown=math.ceil(3 * settings.request_seconds) or None,
        )
        super().__init__(config)

    def capture_signals(self) -> Any:
        return nullcontext()  # they are the whole server's to handle

    async def serve_until(self, stopping: asyncio.Event) -> None:
        serving = asyncio.create_task(self.serve([self._socket]))
        await stopping.wait()
        self.should_exit = True
        await serving
