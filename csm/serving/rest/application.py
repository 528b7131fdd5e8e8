"""The ASGI application: from a method, a path and a body to a status and a body."""

import re
import zlib
from collections.abc import Awaitable, Callable
from functools import lru_cache
from gzip import GzipFile
from io import BytesIO
from time import perf_counter
from typing import Any, NamedTuple
from urllib.parse import unquote

import orjson
from google.protobuf.json_format import MessageToDict

from csm.dtypes import Array
from csm.errors import Code, Error, invalid, not_found
from csm.serving import inference
from csm.serving.admission import Admission, Ticket, TooLarge
from csm.serving.protocol import for_client, quoted
from csm.serving.repository import Repository
from csm.serving.rest import reading, writing
from csm.serving.servable import Servable
from csm.serving.workers import elements

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]

_MODEL = r"/v1/models(?:/([^/:]+)(?:/versions/(\d+)|/labels/([^/:]+))?)?"
_PATHS = {
    "GET": re.compile(_MODEL + r"(?:/(metadata))?", re.IGNORECASE),
    "POST": re.compile(_MODEL + r":(predict|classify|regress)", re.IGNORECASE),
}
_HTTP_STATUS = {
    Code.OK: 200,
    Code.CANCELLED: 499,
    Code.INVALID_ARGUMENT: 400,
    Code.DEADLINE_EXCEEDED: 504,
    Code.NOT_FOUND: 404,
    Code.ALREADY_EXISTS: 409,
    Code.PERMISSION_DENIED: 403,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.FAILED_PRECONDITION: 400,
    Code.ABORTED: 409,
    Code.OUT_OF_RANGE: 400,
    Code.UNIMPLEMENTED: 501,
    Code.UNAVAILABLE: 503,
    Code.UNAUTHENTICATED: 401,
}
_BYTES_PER_CONTAINER = 8
_JSON = b"content-type", b"application/json"
_PROMETHEUS = b"content-type", b"text/plain; version=0.0.4; charset=utf-8"
_CORS = [
    (b"access-control-allow-origin", b"*"),
    (b"access-control-allow-methods", b"POST, GET"),
    (b"access-control-allow-headers", b"Content-Type"),
]


class _Route(NamedTuple):
    name: str
    choice: int | str | None
    api: str


class Application:
    def __init__(self, repository: Repository, admission: Admission) -> None:
        self._repository, self._admission = repository, admission
        self._host, self._settings = repository.host, repository.host.settings
        self._headers = _CORS if self._settings.allows_cors else []

    async def __call__(
        self, scope: Event, receive: Receive, send: Callable[[Event], Awaitable[None]]
    ) -> None:
        if self._host.metrics and scope["path"] == self._settings.metrics_path:
            status, kind, body = 200, _PROMETHEUS, self._host.metrics.page()
        elif self._headers and scope["method"] == "OPTIONS":
            status, kind, body = 200, _JSON, b""
        else:
            kind, (status, body) = _JSON, await self._respond(scope, receive)
        headers = [kind, (b"content-length", b"%d" % len(body)), *self._headers]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _respond(self, scope: Event, receive: Receive) -> tuple[int, bytes]:
        began, name, api, code, status = perf_counter(), "", "", Code.OK, 200
        try:
            name, choice, api = _route(scope["method"], scope["raw_path"])
            if api == "GetModelStatus":  # which a full server answers too
                body = _statuses(self._repository, name, choice)
            elif api == "GetModelMetadata":
                with self._repository.find(name, choice) as servable:
                    body = _metadata(servable)
            else:
                with Ticket(self._admission) as ticket:
                    request = await self._receive(dict(scope["headers"]), receive, ticket)
                    _check_containers(request, self._settings.max_request_bytes)
                    with self._repository.find(name, choice) as servable:
                        body = await _CALLS[api](servable, request, ticket)
        except Exception as cause:
            error = for_client(cause)
            code, body = error.code, orjson.dumps({"error": error.message})
            status = 413 if isinstance(cause, TooLarge) else _HTTP_STATUS.get(code, 500)
        if metrics := self._host.metrics:
            model = self._repository.known_name(name)
            metrics.count_request(model, api, "REST", code, perf_counter() - began)
        return status, body

    async def _receive(
        self, headers: dict[bytes, bytes], receive: Receive, ticket: Ticket
    ) -> bytes:
        limit, parts = self._settings.max_request_bytes, []
        if int(headers.get(b"content-length", 0)) > limit:
            raise TooLarge(limit)
        while True:
            event = await receive()
            if event["type"] != "http.request":
                raise Error(Code.CANCELLED, "the client has gone")
            ticket.add(len(event["body"]))
            parts.append(event["body"])
            if not event["more_body"]:
                break
        body, encoding = b"".join(parts), headers.get(b"content-encoding", b"identity").lower()
        if encoding == b"identity":
            return body
        if encoding != b"gzip":
            raise invalid(f"a body may be in gzip, but not {quoted(encoding.decode('latin-1'))}")
        workers = self._host.workers
        body = await workers.run(workers.deadline(), _unzipped, body, limit)
        ticket.add(len(body))
        return body


def _route(method: str, path: bytes) -> _Route:
    return (_remembered_route if len(path) < 200 else _find_route)(method, path)


def _find_route(method: str, raw_path: bytes) -> _Route:
    path = raw_path.decode("latin-1")
    if not path.lower().startswith("/v1/"):
        raise not_found(f"there is nothing at {quoted(path)}; models are under /v1/models/")
    # Some clients escape the colon before the verb. Any other escape belongs to a name.
    path = re.sub(r"(?i)%3A(?=(?:predict|classify|regress)$)", ":", path)
    if not (method in _PATHS and (found := _PATHS[method].fullmatch(path))):
        raise invalid(f"Malformed request: {method} {quoted(path)}")
    name, number, label, verb = found.groups("")
    if len(number.lstrip("0")) > 19 or int(number[-19:] or 0) >= 2**63:
        raise invalid(f"Failed to convert version {quoted(number)}: it is too large")
    api = {"": "GetModelStatus", "metadata": "GetModelMetadata"}.get(verb.lower(), verb.lower())
    return _Route(unquote(name), int(number[-19:]) if number else unquote(label) or None, api)


_remembered_route = lru_cache(256)(_find_route)


def _unzipped(body: bytes, limit: int) -> bytes:
    """Up to a byte more than the limit."""
    try:
        with GzipFile(fileobj=BytesIO(body)) as file:
            return file.read(limit + 1)
    except (OSError, EOFError, zlib.error) as cause:
        raise invalid(f"the body is not in gzip: {cause}") from None


def _check_containers(body: bytes, limit: int) -> None:
    """Two bytes of JSON make a list, which takes forty times that in memory."""
    most = limit // _BYTES_PER_CONTAINER
    if len(body) > most and body.count(b"[") + body.count(b"{") > most:
        raise TooLarge(most, "lists and objects")


def _statuses(repository: Repository, name: str, choice: int | str | None) -> bytes:
    versions = [
        {
            "version": str(number),
            "state": state.name,
            "status": {"error_code": code.name, "error_message": problem},
        }
        for number, state, code, problem in repository.statuses(name, choice)
    ]
    return orjson.dumps({"model_version_status": versions})


def _metadata(servable: Servable) -> bytes:
    # By position, as protobuf renamed the option that prints fields which have their defaults.
    signatures = MessageToDict(servable.signature_defs(), True, True)
    spec = servable.spec() | {"version": str(servable.version)}
    return orjson.dumps({"model_spec": spec, "metadata": {"signature_def": signatures}})


async def _predict(servable: Servable, body: bytes, _: Ticket) -> bytes:
    convert = servable.host.workers.convert
    endpoint, inputs, is_rows = await convert(len(body), reading.read_prediction, body, servable)
    outputs = await endpoint.call(inputs, "Predict")
    write = writing.write_rows if is_rows else writing.write_columns
    return await convert(elements(outputs), write, outputs)


async def _classify(servable: Servable, body: bytes, ticket: Ticket) -> bytes:
    labels, scores = await inference.classes_of(servable, *await _examples(servable, body, ticket))
    return await servable.host.workers.convert(scores.size, writing.write_classes, labels, scores)


async def _regress(servable: Servable, body: bytes, ticket: Ticket) -> bytes:
    values = await inference.values_of(servable, *await _examples(servable, body, ticket))
    return writing.write_values(values)


async def _examples(servable: Servable, body: bytes, ticket: Ticket) -> tuple[str, Array]:
    convert = servable.host.workers.convert
    key, examples, context = await convert(len(body), reading.read_examples, body)
    return key, inference.with_context(examples, context, ticket)


_CALLS = {"predict": _predict, "classify": _classify, "regress": _regress}
