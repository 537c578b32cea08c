"""The configuration in force, from the two ConfigMaps and perhaps a file, kept up to date."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from monoceros import logs
from monoceros.config import (
    CONFIGS_MAP,
    DEFAULTS_MAP,
    ConfigError,
    Loaded,
    Problem,
    Settings,
    load_file,
    load_queues,
    read_settings,
)
from monoceros.config.configmaps import MAX_TEXT_BYTES
from monoceros.kube.client import Client, Json
from monoceros.kube.watch import Watch, as_dict
from monoceros.model.inputs import Configured
from monoceros.runtime.errors import Fatal

_FILE_POLL_S = 1.0
_SETTLE_S = 0.05

log = structlog.get_logger("core.config")


class QueueFile(NamedTuple):
    path: Path
    data: bytes


def read_queue_file(path: Path) -> QueueFile:
    """Needs no cluster, so that a bad file is the first thing reported. Raises Fatal."""
    try:
        data = _read_bytes(path)
        _load(data)
    except ConfigError as error:
        raise Fatal(f"cannot use {path}: {error}") from error
    return QueueFile(path, data)


class Configuration:
    """A refused edit changes nothing but `error` and `failures`."""

    settings: Settings
    loaded: Loaded

    def __init__(self, client: Client, namespace: str, file: QueueFile | None) -> None:
        self.error: ConfigError | None = None
        """Why the latest edit was refused, until a good one follows."""
        self.reloads = 0
        self.failures = 0
        self._namespace = namespace
        self._file = file
        self._resolver = ""
        self._edited: Json | None = None
        self._changed = asyncio.Event()
        self._maps = {
            name: Watch(
                client,
                f"/api/v1/namespaces/{namespace}/configmaps",
                as_dict,
                self._on_edit,
                self._on_edit,
                query={"fieldSelector": f"metadata.name={name}"},
                period_s=30,
            )
            for name in (DEFAULTS_MAP, CONFIGS_MAP)
        }
        self.watches = list(self._maps.values())

    @property
    def configured(self) -> Configured:
        return Configured(self.loaded.policy, self.settings.options())

    def load(self) -> None:
        """Call once the watches are listed. Raises Fatal."""
        self._changed.clear()
        try:
            settings = self._read_settings()
            self._adopt(settings, _load(self._queues(settings)))
            self._resolver = self.loaded.policy.resolver
        except ConfigError as error:
            source = f"the ConfigMaps {DEFAULTS_MAP} and {CONFIGS_MAP} in {self._namespace}"
            raise Fatal(f"cannot use {source}: {error}") from error

    async def follow(
        self, on_change: Callable[[], None], on_refusal: Callable[[Json | None, str], None]
    ) -> None:
        """`on_refusal` gets the metadata of the ConfigMap that was edited, if one was."""
        while self.settings.hot_refresh:
            await self._changed.wait()
            await asyncio.sleep(_SETTLE_S)  # A replaced ConfigMap is gone for an instant.
            self._changed.clear()
            edited, self._edited = self._edited, None
            try:
                if await self._reload():
                    on_change()
            except ConfigError as error:
                self.error = error
                self.failures += 1
                log.error("Refusing a configuration; the last good one stays", error=str(error))
                on_refusal(edited, f"The configuration is refused and nothing changes: {error}")

    async def poll_file(self) -> None:
        """An editor may be caught half-way, so a file counts once two reads agree, unless empty."""
        if self._file is None or not self._file.path.is_file():  # A pipe can be read only once.
            return
        path = self._file.path
        previous: bytes | None = self._file.data
        while True:
            await asyncio.sleep(_FILE_POLL_S)
            try:
                data = await asyncio.to_thread(_read_bytes, path)
            except ConfigError as error:
                if previous is not None:
                    log.warning("Cannot read the queues", file=str(path), error=str(error))
                data = None
            if data and data == previous and data != self._file.data:
                self._file = QueueFile(path, data)
                self._changed.set()
            previous = data

    def _on_edit(self, config_map: Json) -> None:
        self._edited = config_map["metadata"]
        self._changed.set()

    def _read_settings(self) -> Settings:
        return read_settings(
            *(watch.get(name, self._namespace) for name, watch in self._maps.items())
        )

    def _queues(self, settings: Settings) -> str | bytes:
        return settings.queue_text if self._file is None else self._file.data

    async def _reload(self) -> bool:
        settings = self.settings.reloaded(self._read_settings())
        loaded = await asyncio.to_thread(_load, self._queues(settings))
        self.error = None
        if settings.raw == self.settings.raw and loaded == self.loaded:
            return False
        self.reloads += 1
        if loaded.policy.resolver != self._resolver:
            late = Problem("the change takes effect at the next start", path="usergroupresolver")
            settings = replace(settings, warnings=(*settings.warnings, late))
        self._adopt(settings, loaded)
        return True

    def _adopt(self, settings: Settings, loaded: Loaded) -> None:
        self.settings, self.loaded = settings, loaded
        logs.set_levels(settings.log_level)
        for warning in (*settings.warnings, *loaded.warnings):
            log.warning("The configuration may not mean what it seems to", problem=str(warning))
        log.info("Configuration loaded", checksum=loaded.policy.checksum)


def _load(source: str | bytes) -> Loaded:
    """A ConfigMap's text, or a file in any form that `monoceros validate` takes."""
    loaded = load_queues(source) if isinstance(source, str) else load_file(source).queues
    if loaded.policy.resolver == "ldap":
        from monoceros.runtime.ldap import read_directory

        try:
            read_directory()  # Without it, every application would be rejected.
        except ValueError as error:
            raise ConfigError([Problem(str(error), path="usergroupresolver")]) from error
    return loaded


def _read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise ConfigError([Problem(str(error.strerror))]) from error
