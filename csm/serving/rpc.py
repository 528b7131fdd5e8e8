"""The gRPC API: PredictionService, ModelService and the standard health service."""

import asyncio
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from csm.errors import Code, Error, invalid
from csm.proto.messages import Message
from csm.serving import inference
from csm.serving.admission import Admission, Ticket
from csm.serving.protocol import for_client, kind, parse, quoted
from csm.serving.repository import Repository
from csm.serving.servable import Servable

Call = Callable[[Servable, Message, Ticket], Awaitable[Message]]
_PACKAGE = "tensorflow.serving."
_STATUS_CODES = {status.value[0]: status for status in grpc.StatusCode}
_HEALTH_SECONDS = 0.1
_SENDING_SECONDS = 2


class RpcServer:
    def __init__(self, repository: Repository, admission: Admission) -> None:
        self._repository, self._admission = repository, admission
        settings = repository.host.settings
        options = {
            "grpc.max_receive_message_length": min(settings.max_request_bytes, 2**31 - 1),
            # Or a second server would start on the same port, and take some of this one's calls.
            "grpc.so_reuseport": 0,
            **dict(settings.grpc_options),
        }
        services: dict[str, list[tuple[str, str, Call | None]]] = {
            "PredictionService": [
                ("Predict", "PredictRequest", inference.predict),
                ("Classify", "ExamplesRequest", inference.classify),
                ("Regress", "ExamplesRequest", inference.regress),
                ("MultiInference", "MultiInferenceRequest", inference.multi_inference),
                ("GetModelMetadata", "GetModelMetadataRequest", _metadata),
            ],
            "ModelService": [
                ("GetModelStatus", "GetModelStatusRequest", None),
                ("HandleReloadConfigRequest", "", None),
            ],
        }
        handlers = [
            grpc.method_handlers_generic_handler(
                _PACKAGE + service, {method[0]: self._handler(*method) for method in methods}
            )
            for service, methods in services.items()
        ]
        self._server = grpc.aio.server(handlers=handlers, options=list(options.items()))
        self._health = health.aio.HealthServicer()
        self._health_names = ["", *services, *[_PACKAGE + service for service in services]]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)

    def listen(self, address: str) -> None:
        try:
            self._server.add_insecure_port(address)
        except RuntimeError:
            problem = f"cannot listen for gRPC on {address}; is another server using it?"
            raise Error(Code.UNAVAILABLE, problem) from None

    async def serve_until(self, stopping: asyncio.Event) -> None:
        await self._report_health()
        await self._server.start()
        while not stopping.is_set():
            await asyncio.sleep(_HEALTH_SECONDS)
            await self._report_health()
        await self._health.enter_graceful_shutdown()
        # A client that watches health never hangs up, so the wait is for our own calls only.
        patient = asyncio.create_task(self._server.stop(grace=1e6))
        while self._admission.requests:
            await asyncio.sleep(_HEALTH_SECONDS)
        await self._server.stop(_SENDING_SECONDS)
        await patient

    async def _report_health(self) -> None:
        states = health_pb2.HealthCheckResponse
        state = states.SERVING if self._repository.is_ready else states.NOT_SERVING
        for name in self._health_names:
            await self._health.set(name, state)

    def _handler(self, api: str, request_kind: str, call: Call | None) -> Any:
        repository, metrics = self._repository, self._repository.host.metrics

        async def handle(_: object, context: Any) -> bytes:
            began, name, code = perf_counter(), "", Code.CANCELLED
            try:
                with Ticket(self._admission) as ticket:
                    data = await _receive(context, repository.host.settings.request_seconds)
                    ticket.add(len(data))
                    request = parse(request_kind, data)
                    name, choice = _choice_of(request)
                    if call is None:
                        response = _statuses(repository, name, choice)
                    else:
                        with repository.find(name, choice) as servable:
                            response = await call(servable, request, ticket)
                    code = Code.OK
                    return bytes(response.SerializeToString())
            except Exception as cause:
                error = for_client(cause)
                code = error.code
            finally:
                if metrics:
                    seconds = perf_counter() - began
                    metrics.count_request(repository.known_name(name), api, "GRPC", code, seconds)
            context.set_code(_STATUS_CODES[error.code])
            context.set_details(error.message)
            return b""

        # On the wire it is the same as a unary call, but the limits apply before its message comes.
        return grpc.stream_unary_rpc_method_handler(handle if request_kind else _refuse_to_reload)


async def _receive(context: Any, seconds: float) -> bytes:
    try:
        data = await asyncio.wait_for(context.read(), seconds or None)
    except asyncio.TimeoutError:
        problem = f"the request did not arrive within {seconds:g} s"
        raise Error(Code.DEADLINE_EXCEEDED, problem) from None
    if not isinstance(data, bytes):
        raise invalid("the call has no message")
    return data


async def _refuse_to_reload(_: object, context: Any) -> None:
    await context.abort(
        grpc.StatusCode.UNIMPLEMENTED,
        "no request may load a model; edit the --model_config_file, and have it polled",
    )


def _choice_of(request: Message) -> tuple[str, int | str | None]:
    if hasattr(request, "tasks"):
        if not request.tasks:
            raise invalid("the request has no tasks")
        request = request.tasks[0]
    if not request.HasField("model_spec"):
        raise invalid("Missing ModelSpec")
    spec = request.model_spec
    if spec.HasField("version"):
        return spec.name, spec.version.value
    return spec.name, spec.version_label if spec.HasField("version_label") else None


def _statuses(repository: Repository, name: str, choice: int | str | None) -> Message:
    response = kind("GetModelStatusResponse")()
    for number, state, code, problem in repository.statuses(name, choice):
        status = {"error_code": int(code), "error_message": problem}
        response.model_version_status.add(version=number, state=int(state), status=status)
    return response


async def _metadata(servable: Servable, request: Message, _: Ticket) -> Message:
    if not request.metadata_field:
        raise invalid("metadata_field is empty; ask for 'signature_def'")
    for field in request.metadata_field:
        if field != "signature_def":
            raise invalid(f"there is no metadata field {quoted(field)}, only 'signature_def'")
    response = kind("GetModelMetadataResponse")(model_spec=servable.spec())
    response.metadata["signature_def"].Pack(servable.signature_defs())
    return response
