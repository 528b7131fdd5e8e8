"""`csm serve`: TensorFlow Serving's flags, and csm's own options for loading."""

import logging
import math
import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from csm.cli.loading import add_load_options, size_in_bytes
from csm.cli.output import printable
from csm.errors import invalid, unimplemented
from csm.model_files.locating import GRAPH_NAMES
from csm.ops.traits import Extra
from csm.runtime.engine import Options, check_options
from csm.serving import config_files
from csm.serving.protocol import log
from csm.serving.settings import ModelConfig, Settings
from csm.system.resources import usable_cpus

_EXTRA = Extra(
    "serve", "grpc", "grpc_health", "httptools", "orjson", "prometheus_client", "uvicorn", "uvloop"
)
_GRPC_PORT, _REST_PORT = 8500, 8501
# They tune parts of TensorFlow Serving that csm does not have, or ask for what it always does.
_IGNORED_SWITCHES = (
    "allow_version_labels_for_unavailable_models",
    "enable_grpc_healthcheck_service",
    "enable_profiler",
    "enable_signature_method_name_check",
    "flush_filesystem_caches",
    "remove_unused_fields_from_bundle_metagraph",
    "skip_initialize_tpu",
    "xla_cpu_compilation_enabled",
    "xla_gpu_compilation_enabled",
)
_IGNORED_VALUES = (
    "grpc_max_threads",
    "num_load_threads",
    "num_tflite_interpreters_per_pool",
    "num_tflite_pools",
    "num_unload_threads",
    "per_process_gpu_memory_fraction",
    "tensorflow_inter_op_parallelism",
    "tensorflow_session_config_file",
    "thread_pool_factory_config_file",
)
# To ignore one of these would change answers, or who can read them.
_REFUSED_SWITCHES = (
    "enable_per_model_batching_parameters",
    "prefer_tflite_model",
    "use_alts_credentials",
)
_REFUSED_VALUES = "mixed_precision", "platform_config_file", "ssl_config_file"


def configure(parser: ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.add_argument(
        "model", metavar="MODEL", nargs="?", help="a SavedModel, or a folder of numbered versions"
    )
    add = parser.add_argument_group("models").add_argument
    add("--model_name", metavar="NAME", help="default: MODEL's own name, or else 'default'")
    add("--model_base_path", metavar="FOLDER", help="as MODEL, but it may be empty at first")
    add("--model_config_file", metavar="FILE", help="several models, version policies and labels")
    add("--tags", "--saved_model_tags", metavar="TAG,...", help="which MetaGraph")
    _number(add, "--file_system_poll_wait_seconds", 1.0, "between looks for versions; 0: never")
    _number(add, "--model_config_file_poll_wait_seconds", 0.0, "between readings; 0: never")
    _number(add, "--max_num_load_retries", 5, "of a failed version whose files stay the same")
    _number(add, "--load_retry_interval_micros", 60_000_000, "between those", least=-math.inf)
    _switch(add, "enable_model_warmup", "replay a version's warm-up requests (default)", True)
    _number(add, "--num_request_iterations_for_warmup", 1, "times to replay each")

    add = parser.add_argument_group("listening").add_argument
    add("--host", default="127.0.0.1", help="default: 127.0.0.1; in a container, 0.0.0.0")
    port = _bounded(int, 0, 65535)
    add("--port", type=port, metavar="N", help=f"for gRPC; 0: none (default: {_GRPC_PORT})")
    add(
        "--rest_api_port", type=port, metavar="N", help=f"default: {_REST_PORT} with MODEL, or none"
    )
    add("--grpc_socket_path", metavar="FILE", help="a Unix socket for gRPC")
    add("--grpc_channel_arguments", default="", metavar="KEY=VALUE,...", help="for gRPC's server")
    add("--monitoring_config_file", metavar="FILE", help="turns on Prometheus metrics")
    _switch(add, "rest_api_enable_cors_support", "let any web page call the server")
    _switch(add, "enable_serialization_as_tensor_content", "pack gRPC's output tensors")

    add = parser.add_argument_group("requests").add_argument
    _switch(add, "enable_batching", "join concurrent requests' rows into one call")
    add("--batching_parameters_file", metavar="FILE", help="the batches' sizes and waits")
    _number(add, "--rest_api_num_threads", 2 * usable_cpus(), "calls at once, gRPC's too", least=1)
    _number(add, "--rest_api_timeout_in_ms", 30_000, "for a request, gRPC's too; 0: none")
    _number(add, "--max_pending_requests", 1024, "running or waiting", least=1)
    add("--max_request_bytes", type=size_in_bytes, default="64M", metavar="N", help="default: 64M")

    add_load_options(parser)
    for name in ("tensorflow_intra_op_parallelism", "tensorflow_session_parallelism"):
        parser.add_argument(f"--{name}", type=_bounded(int, 0, math.inf), help=SUPPRESS)
    for name in (*_IGNORED_SWITCHES, *_REFUSED_SWITCHES):
        _switch(parser.add_argument, name, SUPPRESS)
    for name in (*_IGNORED_VALUES, *_REFUSED_VALUES):
        parser.add_argument(f"--{name}", help=SUPPRESS)


def run(arguments: Namespace) -> int:
    if not _EXTRA.is_installed():
        raise unimplemented("serving needs more libraries: run pip install 'csm[serve]'")
    from csm.serving.servable import Host
    from csm.serving.server import serve

    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger().addHandler(handler)
    log.setLevel(logging.INFO)
    serve(Host(settings_of(arguments)))
    return 0


def settings_of(arguments: Namespace) -> Settings:
    _check_flags(arguments)
    given = {name: getattr(arguments, name) for name in Options._fields}
    parallelism = arguments.tensorflow_intra_op_parallelism
    if given["threads"] is None:
        given["threads"] = parallelism or arguments.tensorflow_session_parallelism or None
    check_options(Options(**given))
    rest_port = arguments.rest_api_port
    if rest_port is None:
        rest_port = _REST_PORT if arguments.model else 0
    grpc_port = _GRPC_PORT if arguments.port is None else arguments.port
    if not (rest_port or grpc_port or arguments.grpc_socket_path):
        raise invalid("there is nothing to listen on: give --port or --rest_api_port")
    if rest_port and rest_port == arguments.port:
        raise invalid("--port and --rest_api_port must differ")
    config, monitoring = _path(arguments.model_config_file), _path(arguments.monitoring_config_file)
    batching = config_files.read_batching(_path(arguments.batching_parameters_file))
    passes = arguments.num_request_iterations_for_warmup or 1
    return Settings(
        models=config_files.read_models(config) if config else (_only_model(arguments),),
        model_config_file=config,
        waits_for_versions=bool(arguments.file_system_poll_wait_seconds and not arguments.model),
        load_options=given | {"tags": arguments.tags or None},
        poll_seconds=arguments.file_system_poll_wait_seconds,
        config_poll_seconds=arguments.model_config_file_poll_wait_seconds,
        load_retries=arguments.max_num_load_retries,
        retry_seconds=arguments.load_retry_interval_micros / 1e6,
        warm_up_passes=passes if arguments.enable_model_warmup else 0,
        host=arguments.host.strip("[]"),
        rest_port=rest_port,
        grpc_port=grpc_port,
        needs_grpc_port=arguments.port is not None or not arguments.rest_api_port,
        grpc_socket=_path(arguments.grpc_socket_path),
        grpc_options=tuple(map(_pair, filter(None, arguments.grpc_channel_arguments.split(",")))),
        allows_cors=arguments.rest_api_enable_cors_support,
        packs_tensors=arguments.enable_serialization_as_tensor_content,
        metrics_path=config_files.read_metrics_path(monitoring) if monitoring else None,
        batching=batching if arguments.enable_batching else None,
        workers=arguments.rest_api_num_threads,
        request_seconds=arguments.rest_api_timeout_in_ms / 1e3,
        max_request_bytes=arguments.max_request_bytes,
        max_pending_requests=arguments.max_pending_requests,
    )


class _Formatter(logging.Formatter):
    """A record may quote a request or a model, and so is kept to one line of plain text."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _check_flags(arguments: Namespace) -> None:
    for name in (*_REFUSED_SWITCHES, *_REFUSED_VALUES):
        if getattr(arguments, name):
            raise unimplemented(f"csm cannot honour --{name}")
    if ignored := [name for name in _IGNORED_VALUES if getattr(arguments, name)]:
        log.info("these have no effect in csm: --%s", ", --".join(ignored))
    others = arguments.model_base_path or arguments.model_config_file
    if bool(arguments.model) == bool(others):
        raise invalid("give just one of MODEL, --model_base_path and --model_config_file")
    if arguments.batching_parameters_file and not arguments.enable_batching:
        raise invalid("--batching_parameters_file needs --enable_batching")
    if not arguments.host:
        raise invalid("--host is empty; for every interface, give 0.0.0.0")


def _only_model(arguments: Namespace) -> ModelConfig:
    path = config_files.local_path(arguments.model or arguments.model_base_path).absolute()
    return ModelConfig(
        arguments.model_name or (_name_of(path) if arguments.model else "default"), path
    )


def _name_of(path: Path) -> str:
    """`fraud`, for `fraud/`, `fraud/3/`, `fraud/saved_model.pb` and `fraud.tar.gz`."""
    path = Path(os.path.normpath(path))
    if path.name in GRAPH_NAMES:
        path = path.parent
    name = path.parent.name if path.name.isdecimal() else path.name
    return (name.partition(".")[0] if path.is_file() else name) or "default"


def _path(text: str | None) -> Path | None:
    return Path(text).expanduser().absolute() if text else None


def _pair(text: str) -> tuple[str, int | str]:
    key, is_pair, value = text.strip().partition("=")
    if not is_pair:
        raise invalid(f"--grpc_channel_arguments: {text!r} is not KEY=VALUE")
    return key, int(value) if value.removeprefix("-").isdecimal() else value


def _switch(add: Callable[..., Any], name: str, summary: str, default: bool = False) -> None:
    """`--name` or `--name=true`, but never `--name true`, which would swallow MODEL."""
    add(f"--{name}", action="store_true", default=default, help=summary)
    for value, words in (True, ("true", "True", "1")), (False, ("false", "False", "0")):
        spellings = [f"--{name}={word}" for word in words]
        add(*spellings, dest=name, action="store_const", const=value, help=SUPPRESS)


def _number(
    add: Callable[..., Any], flag: str, default: float, summary: str, least: float = 0
) -> None:
    kind = _bounded(type(default), least, 2**63)
    add(flag, type=kind, default=default, metavar="N", help=f"{summary} (default: {default})")


def _bounded(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            bound = f"at most {most}" if value > most else f"at least {least}"
            raise ArgumentTypeError(f"it must be {bound}, not {text}")
        return value

    return number
