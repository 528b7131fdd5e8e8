"""A loaded model, as requests see it."""

import math
from pathlib import Path
from time import perf_counter
from typing import Any

from csm.errors import Code, Error, invalid, listing, unimplemented
from csm.proto.messages import Message
from csm.saved_model.calling.signatures import Signature
from csm.saved_model.model import Model, load
from csm.saved_model.specs import Spec, TensorSpec
from csm.saved_model.tf1.graph_signatures import GraphSignature
from csm.serving.batching import Batcher
from csm.serving.metrics import Metrics
from csm.serving.protocol import DEFAULT_SIGNATURE, kind, log, quoted
from csm.serving.settings import Settings
from csm.serving.workers import Call, Caller, Tensors, Workers
from csm.system.allocator import release_free_pages

_WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
_WARM_UP_SECONDS = 600


class Host:
    """What all of a server's models share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workers = Workers(settings.workers, settings.request_seconds)
        self.metrics = Metrics() if settings.metrics_path else None

    def load(self, path: Path) -> Model:
        return load(path, **self.settings.load_options)

    def caller(self, signature: Signature) -> Call:
        return Caller(signature, self.workers)


class Endpoint:
    """One signature. Making it prepares the signature, and raises if csm cannot run that."""

    def __init__(self, model_name: str, signature: Signature, host: Host) -> None:
        self.key = signature.key
        self.inputs, self.outputs = _dense(signature.inputs), _dense(signature.outputs)
        self.is_live = False  # until then, its calls are the warm-up's
        self._model_name, self._host = model_name, host
        self._call = host.caller(signature)
        # A batch may be run twice, or with rows added, which a training step must never be.
        is_repeatable = _is_repeatable(signature)
        specs = *self.inputs.values(), *self.outputs.values()
        if host.settings.batching and is_repeatable and all(map(_may_have_rows, specs)):
            self._call = Batcher(self._call, host.settings.batching)

    def input(self, name: str) -> TensorSpec:
        if (spec := self.inputs.get(name)) is None:
            problem = f"signature {self.key!r} has no input {quoted(name)}"
            raise invalid(f"{problem}; its inputs are {listing(self.inputs)}")
        return spec

    async def call(self, inputs: Tensors, api: str) -> Tensors:
        began, host = perf_counter(), self._host
        deadline = host.workers.deadline() if self.is_live else math.inf
        outputs = await self._call(inputs, deadline, 1)
        if host.metrics and self.is_live:
            host.metrics.count_call(self._model_name, api, perf_counter() - began)
        return outputs


class Servable:
    """Making one takes as long as loading does, and so is for a thread."""

    def __init__(self, name: str, version: int, path: Path, host: Host) -> None:
        self.name, self.version, self.host = name, version, host
        self._model = host.load(path)
        self._endpoints: dict[str, Endpoint] = {}
        self._obstacles: dict[str, Error] = {}
        try:
            self._check_assets()
            self._prepare()
            seconds = host.settings.request_seconds
            self._limit_calls(seconds and max(seconds, _WARM_UP_SECONDS))
        except BaseException:
            self.close()
            raise

    def endpoint(self, key: str, if_missing: Code = Code.INVALID_ARGUMENT) -> Endpoint:
        key = key or DEFAULT_SIGNATURE
        if endpoint := self._endpoints.get(key):
            return endpoint
        if error := self._obstacles.get(key):
            raise Error(error.code, error.message)
        problem = f"signature {quoted(key)} not found in model {self.name!r}"
        raise Error(if_missing, f"{problem}, which has {listing(self._model.signatures)}")

    def spec(self, signature: str = "") -> dict[str, Any]:
        """The fields of the ModelSpec by which a response says who gave it."""
        return {"name": self.name, "version": {"value": self.version}, "signature_name": signature}

    def signature_defs(self) -> Message:
        definitions = kind("SignatureDefMap")()
        for key, definition in self._model.loaded.meta_graph.signature_def.items():
            definitions.signature_def[key].ParseFromString(definition.SerializeToString())
        return definitions

    def warm_up_file(self) -> bytes:
        source = self._model.loaded.source
        assert source
        file = source.folder / _WARM_UP_FILE
        return source.extra(file) if file in source.extras else b""

    def go_live(self) -> None:
        """From now on, a call stops when it has run for as long as a request may take."""
        self._limit_calls(self.host.settings.request_seconds)
        for endpoint in self._endpoints.values():
            endpoint.is_live = True

    def close(self) -> None:
        self._endpoints.clear()
        self._model.close()
        release_free_pages()

    def _limit_calls(self, seconds: float) -> None:
        self._model.loaded.engine.environment.limit_calls(seconds or math.inf)

    def _check_assets(self) -> None:
        """`csm.load` leaves a missing asset to the op that reads it, which is too late here."""
        loaded = self._model.loaded
        assert loaded.source
        held = {place for file in loaded.source.assets for place in (file, *file.parents)}
        for file in loaded.assets:
            if file not in held and not file.exists():
                raise Error(Code.NOT_FOUND, f"the asset {file} is missing")

    def _prepare(self) -> None:
        for key, signature in self._model.signatures.items():
            try:
                self._endpoints[key] = Endpoint(self.name, signature, self.host)
            except Error as error:
                self._obstacles[key] = Error(error.code, f"signature {key!r}: {error.message}")
        if DEFAULT_SIGNATURE in self._obstacles:
            raise self._obstacles.pop(DEFAULT_SIGNATURE)
        if self._obstacles and not self._endpoints:
            raise self._obstacles.popitem()[1]
        if not self._endpoints:
            raise Error(Code.FAILED_PRECONDITION, "the model has no signatures to serve")
        for obstacle in self._obstacles.values():
            log.warning("model %r version %d: %s", self.name, self.version, obstacle)


def _dense(specs: dict[str, Spec]) -> dict[str, TensorSpec]:
    dense = {name: spec for name, spec in specs.items() if isinstance(spec, TensorSpec)}
    if others := specs.keys() - dense.keys():
        raise unimplemented(f"the API cannot carry {listing(sorted(others))}: it is not one tensor")
    return dense


def _is_repeatable(signature: Signature) -> bool:
    if isinstance(signature, GraphSignature) and signature.has_aliases:
        return False  # it is prepared at each call, for the inputs that are given
    return not signature.routine.get().writes_state


def _may_have_rows(spec: TensorSpec) -> bool:
    return spec.shape is None or spec.shape[:1] == (None,)
