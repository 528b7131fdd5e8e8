"""What a server is told to do, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ModelConfig:
    """It serves the `specific` versions if there are any, or else the `latest` few (None: all)."""

    name: str
    base_path: Path
    latest: int | None = 1
    specific: frozenset[int] = frozenset()
    labels: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Batching:
    max_rows: int
    wait_seconds: float
    max_waiting_batches: int
    threads: int
    allowed_sizes: tuple[int, ...]


@dataclass(frozen=True)
class Settings:
    """A port or an interval of 0 turns its feature off."""

    models: tuple[ModelConfig, ...]
    model_config_file: Path | None
    waits_for_versions: bool
    load_options: Mapping[str, Any]

    poll_seconds: float
    config_poll_seconds: float
    load_retries: int
    retry_seconds: float
    warm_up_passes: int

    host: str
    rest_port: int
    grpc_port: int
    needs_grpc_port: bool
    grpc_socket: Path | None
    grpc_options: tuple[tuple[str, int | str], ...]
    allows_cors: bool
    packs_tensors: bool
    metrics_path: str | None

    batching: Batching | None
    workers: int
    request_seconds: float
    max_request_bytes: int
    max_pending_requests: int
