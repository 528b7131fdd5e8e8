"""All of a server's models, kept in step with the disk and with the configuration file."""

import asyncio
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from csm.errors import Code, from_exception, invalid, not_found
from csm.model_files.locating import locate
from csm.serving.config_files import read_models
from csm.serving.protocol import log
from csm.serving.servable import Host
from csm.serving.settings import ModelConfig
from csm.serving.versions import State, Version, Versions


class Repository:
    """A request chooses a version by number, by label, or with None the latest."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._models: dict[str, Versions] = {}
        self._configs: Sequence[ModelConfig] = ()
        self._complaint = ""
        self._loader = ThreadPoolExecutor(1, "csm-load")

    @property
    def is_ready(self) -> bool:
        return all(self._models[config.name].serving for config in self._configs)

    def find(self, name: str, choice: int | str | None) -> Version:
        if model := self._models.get(name):
            if isinstance(choice, str):
                choice = model.labelled(choice)
            number = max(model.serving, default=-1) if choice is None else choice
            if version := model.serving.get(number):
                return version
        elif not name:
            raise invalid("Missing model name in the request")
        wanted = f"Specific({name}, {choice})" if isinstance(choice, int) else f"Latest({name})"
        raise not_found(f"Servable not found for request: {wanted}")

    def statuses(self, name: str, choice: int | str | None) -> list[tuple[int, State, Code, str]]:
        if not name:
            raise invalid("Missing model name in the request")
        model = self._models.get(name)
        number = model.labelled(choice) if model and isinstance(choice, str) else choice
        found = [
            (each, state, error.code if error else Code.OK, error.message if error else "")
            for each, state, error in (model.statuses() if model else [])
            if number in (None, each)
        ]
        if not found:
            versions = f"version {number}" if isinstance(number, int) else "any versions"
            raise not_found(f"Could not find {versions} of model {name}")
        return found

    def known_name(self, name: str) -> str:
        return name if name in self._models else ""

    async def start(self) -> None:
        """Load every model. One that has versions, none of which loads, is an error."""
        settings = self.host.settings
        self._configure(settings.models)
        for name, model in self._models.items():
            await model.follow_disk(waits_for_copies=False)
            if model.serving:
                continue
            for number, _, error in model.statuses():
                if error:
                    raise error.within(f"model {name!r} version {number}")
            base = model.config.base_path
            if not (settings.waits_for_versions and base.is_dir()):
                locate(base)  # which says what is there instead
                raise not_found(f"{base} has none of the versions of {name!r} that are asked for")

    async def follow(self) -> None:
        """Until cancelled."""
        settings = self.host.settings
        periods = settings.poll_seconds or math.inf, settings.config_poll_seconds or math.inf
        scan_at, read_at = [monotonic() + period for period in periods]
        while (due := min(scan_at, read_at)) < math.inf:
            await asyncio.sleep(due - monotonic())
            if read_at == due:
                await self._reread_config()
                read_at = monotonic() + periods[1]
            else:
                for config in self._configs:
                    await self._models[config.name].follow_disk()
                scan_at = monotonic() + periods[0]

    def close(self) -> None:
        self._loader.shutdown(cancel_futures=True)

    def _configure(self, configs: Sequence[ModelConfig]) -> None:
        self._configs = configs
        for config in configs:
            model = self._models.setdefault(config.name, Versions(config, self.host, self._loader))
            model.config = config

    async def _reread_config(self) -> None:
        if (file := self.host.settings.model_config_file) is None:
            return
        try:
            configs = await asyncio.wrap_future(self._loader.submit(read_models, file))
        except Exception as cause:
            if str(error := from_exception(cause)) != self._complaint:
                log.error("keeping the models as they are: %s", error)
            self._complaint = str(error)
            return
        changed = [config for config in configs if config not in self._configs]
        self._complaint = ""
        self._configure(configs)
        for config in changed:
            await self._models[config.name].follow_disk(waits_for_copies=False)
        for name in self._models.keys() - {config.name for config in configs}:
            self._models[name].unload(set(self._models[name].serving))
