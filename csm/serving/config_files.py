"""Read TensorFlow Serving's three configuration files, which are messages in text form."""

import re
from collections import Counter
from pathlib import Path

from csm.errors import Error, invalid, listing, unimplemented
from csm.model_files.locating import reporting_failures
from csm.proto.messages import Message
from csm.proto.parsing import parse_text
from csm.serving.protocol import kind, log
from csm.serving.settings import Batching, ModelConfig
from csm.system.resources import usable_cpus

_METRICS_PATH = "/monitoring/prometheus/metrics"


def read_models(file: Path) -> tuple[ModelConfig, ...]:
    config = _read("ModelServerConfig", file)
    if not config.HasField("model_config_list"):
        raise invalid(f"{file} has no model_config_list")
    entries = config.model_config_list.config
    if twice := [name for name, count in Counter(x.name for x in entries).items() if count > 1]:
        raise invalid(f"{file} lists the model {listing(twice)} more than once")
    try:
        return tuple(_model(entry, file.parent) for entry in entries)
    except Error as error:
        raise error.within(str(file)) from None


def local_path(text: str) -> Path:
    text = text.removeprefix("file://")
    if re.match(r"\w+://", text):
        raise unimplemented(f"{text} is not a local path; copy the model to a folder, or mount it")
    return Path(text).expanduser()


def read_batching(file: Path | None) -> Batching:
    """Without a file, or where it is silent, the defaults are TensorFlow Serving's."""
    given = _read("BatchingParameters", file) if file else kind("BatchingParameters")()

    def number(name: str, default: int, least: int = 1) -> int:
        value: int = getattr(given, name).value if given.HasField(name) else default
        if value < least:
            raise invalid(f"{file}: {name} must be at least {least}, not {value}")
        return value

    rows, sizes = number("max_batch_size", 1000), list(given.allowed_batch_sizes)
    if given.enable_large_batch_splitting.value:
        rows = number("max_execution_batch_size", sizes[-1] if sizes else rows)
    if sizes and (sizes != sorted(set(sizes)) or sizes[0] < 1 or sizes[-1] != rows):
        raise invalid(f"{file}: allowed_batch_sizes must be positive and rise to {rows}: {sizes}")
    return Batching(
        max_rows=rows,
        wait_seconds=number("batch_timeout_micros", 0, least=0) / 1e6,
        max_waiting_batches=number("max_enqueued_batches", 10),
        threads=number("num_batch_threads", usable_cpus()),
        allowed_sizes=tuple(sizes),
    )


def read_metrics_path(file: Path) -> str | None:
    prometheus = _read("MonitoringConfig", file).prometheus_config
    path: str = prometheus.path or _METRICS_PATH
    if not path.startswith("/"):
        raise invalid(f"{file}: the path must begin with /, which {path!r} does not")
    if not prometheus.enable:
        log.warning("%s does not have prometheus_config { enable: true }: no metrics", file)
    return path if prometheus.enable else None


def _read(name: str, file: Path) -> Message:
    with reporting_failures():
        lines = file.read_bytes().splitlines()  # so that a comment ends at a lone CR too
    return parse_text(kind(name), b"\n".join(lines), file, strict=True)


def _model(entry: Message, home: Path) -> ModelConfig:
    place, policy = f"model {entry.name!r}", entry.model_version_policy
    for name in ("name", "base_path"):
        if not getattr(entry, name):
            raise invalid(f"{place} has no {name}")
    if entry.model_platform not in ("", "tensorflow"):
        raise unimplemented(f"{place}: model_platform {entry.model_platform!r} is not 'tensorflow'")
    if policy.HasField("specific") and not policy.specific.versions:
        raise invalid(f"{place}: its specific policy has no versions")
    return ModelConfig(
        entry.name,
        home / local_path(entry.base_path),
        latest=None if policy.HasField("all") else policy.latest.num_versions or 1,
        specific=frozenset(policy.specific.versions),
        labels=dict(entry.version_labels),
    )
