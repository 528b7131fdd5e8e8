"""One model's versions: those on disk, those that serve, and the moves between the two."""

import asyncio
import os
from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from enum import IntEnum
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from csm.errors import Code, Error, from_exception, invalid
from csm.model_files.locating import GRAPH_NAMES, holds_model, locate, stamp
from csm.serving.protocol import for_client, log, quoted
from csm.serving.servable import Host, Servable
from csm.serving.settings import ModelConfig
from csm.serving.warm_up import warm_up

Result = TypeVar("Result")
_MOST_ENDED = 16
_DRAINING_SECONDS = 0.01


class State(IntEnum):
    LOADING = 20
    AVAILABLE = 30
    UNLOADING = 40
    END = 50


class Version:
    """A request holds one in a `with` block, which keeps its model open."""

    def __init__(self, number: int, files: Hashable, failures: int) -> None:
        self.number, self.files, self.failures = number, files, failures
        self.state = State.LOADING
        self.error: Error | None = None
        self.servable: Servable | None = None
        self.ended = 0.0
        self.calls = 0

    def __enter__(self) -> Servable:
        assert self.servable
        self.calls += 1
        return self.servable

    def __exit__(self, *_: object) -> None:
        self.calls -= 1


class Versions:
    def __init__(self, config: ModelConfig, host: Host, loader: Executor) -> None:
        self.config = config
        self.serving: dict[int, Version] = {}
        # The last attempt at each number. One that failed may have an earlier one still serving.
        self.attempts: dict[int, Version] = {}
        self._labels: dict[str, int] = {}
        self._seen: dict[int, Hashable] = {}
        self._complaint = ""
        self._host, self._loader = host, loader
        self._unloading: set[asyncio.Task[None]] = set()

    def labelled(self, label: str) -> int:
        if label not in self._labels:
            raise invalid(f"Unrecognized servable version label: {quoted(label)}")
        return self._labels[label]

    def statuses(self) -> list[tuple[int, State, Error | None]]:
        return [
            (number, State.AVAILABLE if number in self.serving else attempt.state, attempt.error)
            for number, attempt in sorted(self.attempts.items(), reverse=True)
        ]

    async def follow_disk(self, waits_for_copies: bool = True) -> None:
        """Load what the policy asks for, and only then unload what it does not."""
        try:
            on_disk = await self._in_thread(_versions_under, self.config.base_path)
        except Exception as cause:
            self._complain(str(from_exception(cause)))
            return
        config, kept = self.config, set[int]()
        before, self._seen = self._seen, {}
        for number in sorted(on_disk, reverse=True):
            if number in config.specific or (not config.specific and len(kept) != config.latest):
                files = self._seen[number] = await self._in_thread(_files_of, on_disk[number])
                # Files that have changed since the last look are still being copied.
                is_settled = files == before.get(number) or not waits_for_copies
                if is_settled and self._should_try(number, files):
                    await self._load(number, on_disk[number], files)
                if number in self.serving:
                    kept.add(number)
        self._move_labels()
        if kept:
            held = {n for label, n in self._labels.items() if n != config.labels[label]}
            self.unload(self.serving.keys() - kept - held)
        missing = sorted(config.specific - on_disk.keys())
        is_lacking = missing or not on_disk
        self._complain(
            f"{config.base_path} has no version {missing or 'yet'}" if is_lacking else ""
        )

    def unload(self, numbers: set[int]) -> None:
        for number in numbers:
            self._retire(self.serving.pop(number))

    def _should_try(self, number: int, files: Hashable) -> bool:
        last, settings = self.attempts.get(number), self._host.settings
        if last is None or last.files != files:
            return True
        if last.error is None:
            return number not in self.serving
        has_rested = monotonic() - last.ended >= settings.retry_seconds
        return has_rested and last.failures <= settings.load_retries

    async def _load(self, number: int, path: Path, files: Hashable) -> None:
        name, last = self.config.name, self.attempts.get(number)
        failures = last.failures if last and last.files == files else 0
        version = self.attempts[number] = Version(number, files, failures)
        try:
            servable = version.servable = await self._in_thread(
                Servable, name, number, path, self._host
            )
            if self._host.settings.warm_up_passes:
                await warm_up(servable, await self._in_thread(servable.warm_up_file))
            if await self._in_thread(_files_of, path) != files:
                raise Error(Code.ABORTED, f"{path} changed while it was being loaded")
        except Exception as cause:
            error = from_exception(cause)
            version.error = for_client(error)
            version.failures += 1
            log.error("model %r version %d did not load: %s", name, number, error)
            await self._free(version)
            return
        servable.go_live()
        if replaced := self.serving.get(number):
            self._retire(replaced)
        self.serving[number], version.state = version, State.AVAILABLE
        log.info("model %r version %d is available, from %s", name, number, path)

    def _move_labels(self) -> None:
        """A label stays on its old version until the new one is there to take it."""
        self._labels = {
            label: old
            if new not in self.serving and (old := self._labels.get(label, new)) in self.serving
            else new
            for label, new in self.config.labels.items()
        }

    def _retire(self, version: Version) -> None:
        version.state = State.UNLOADING
        task = asyncio.create_task(self._free(version))
        self._unloading.add(task)
        task.add_done_callback(self._unloading.discard)

    async def _free(self, version: Version) -> None:
        while version.calls:
            await asyncio.sleep(_DRAINING_SECONDS)
        servable, version.servable = version.servable, None
        if servable:
            await self._in_thread(servable.close)
        if version.state is State.UNLOADING:
            log.info("model %r version %d is unloaded", self.config.name, version.number)
        version.state, version.ended = State.END, monotonic()
        past = [x for x in self.attempts.values() if x.ended and x.number not in self._seen]
        for forgotten in sorted(past, key=lambda x: x.ended)[:-_MOST_ENDED]:
            if forgotten.number not in self.serving:
                del self.attempts[forgotten.number]

    def _complain(self, problem: str) -> None:
        if problem and problem != self._complaint:
            log.warning("model %r: %s", self.config.name, problem)
        self._complaint = problem

    async def _in_thread(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._loader, work, *arguments)


def _versions_under(base: Path) -> dict[int, Path]:
    """A path that is itself a model is the only version: the number of its folder, or else 1."""
    if base.is_file() or holds_model(base):
        return {_number_of(path := locate(base), 1): path}
    folders = {_number_of(path, -1): path for path in sorted(base.iterdir()) if path.is_dir()}
    return {number: path for number, path in folders.items() if number >= 0}


def _number_of(path: Path, default: int) -> int:
    return int(path.name) if path.name.isdecimal() and int(path.name) < 2**63 else default


def _files_of(path: Path) -> Hashable:
    """Changes when any file that loading reads does."""
    files = [path] if os.path.isfile(path) else [path / name for name in GRAPH_NAMES]  # noqa: PTH113 (never raises)
    for part in ("variables", "assets", "assets.extra"):
        files += [Path(top, name) for top, _, names in os.walk(path / part) for name in names]
    return frozenset((file, stamp(file)) for file in files)
