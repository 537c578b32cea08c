"""Everything in the two ConfigMaps but the queues: the values, and which of them reload."""

import os
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from monoceros.config.configmaps import ConfigMap, merge_config_maps
from monoceros.config.keys import KEYS, LOG_KEY, parse_log_level, unknown_key_warning
from monoceros.config.problems import ConfigError, Problem
from monoceros.config.scalars import TRUE_WORDS
from monoceros.model.policy import Options


class Settings(Struct, frozen=True, kw_only=True):
    """`config.keys.KEYS` gives each field's key."""

    raw: Mapping[str, str] = {}
    """The merged keys, as written."""
    warnings: tuple[Problem, ...] = ()
    """Values replaced by their default, misspelt keys, and changes that need a restart."""

    cluster_id: str = "mycluster"
    policy_group: str = "queues"
    volume_bind_timeout_ms: int = 600_000
    disable_gang_scheduling: bool = False
    hot_refresh: bool = True
    placeholder_image: str = "registry.k8s.io/pause:3.7"
    placeholder_run_as_user: int | None = None
    placeholder_run_as_group: int | None = None
    placeholder_fs_group: int | None = None
    qps: int | None = None
    """None unless `kubernetes.qps` is set."""
    burst: int = 1_000

    event_tracking: bool = True
    event_ring_capacity: int = 100_000
    event_response_size: int = 10_000
    event_max_streams: int = 100
    event_max_streams_per_host: int = 15
    health_check_interval_ms: int = 30_000
    """Zero or less turns the check off."""
    log_levels: Mapping[str, int] = {}
    """Levels of Python's `logging` by subsystem; the empty name is `log.level`."""

    admission_service: str = "yunikorn-admission-controller-service"
    process_namespaces: tuple[str, ...] = ()
    bypass_namespaces: tuple[str, ...] = ("^kube-system$",)
    label_namespaces: tuple[str, ...] = ()
    no_label_namespaces: tuple[str, ...] = ()
    unique_app_ids: bool = False
    bypass_auth: bool = False
    trust_controllers: bool = True
    system_users: tuple[str, ...] = ("^system:serviceaccount:kube-system:",)
    external_users: tuple[str, ...] = ()
    external_groups: tuple[str, ...] = ()

    verbose_events: bool = False
    always_placeholders: bool = False
    placeholder_delay_ms: int = 1_000

    @property
    def queue_key(self) -> str:
        return f"{self.policy_group}.yaml"

    @property
    def queue_text(self) -> str:
        """Empty when neither ConfigMap has queues, which means the default configuration."""
        return self.raw.get(self.queue_key, "")

    @property
    def extra(self) -> dict[str, str]:
        """The keys that /ws/v1/config shows beside the queues."""
        return {key: value for key, value in self.raw.items() if not key.endswith(".yaml")}

    def log_level(self, subsystem: str = "") -> int:
        """The level set for the longest dotted prefix of this name; INFO if there is none."""
        while subsystem and subsystem not in self.log_levels:
            subsystem = subsystem.rpartition(".")[0]
        return self.log_levels.get(subsystem, parse_log_level("info"))

    def options(self, environment: Mapping[str, str] = os.environ) -> Options:
        return Options(
            gangs=not self.disable_gang_scheduling,
            always_placeholders=self.always_placeholders,
            placeholder_delay_ms=self.placeholder_delay_ms,
            reservations=environment.get("DISABLE_RESERVATION") not in TRUE_WORDS,
            verbose_events=self.verbose_events,
        )

    def reloaded(self, newer: "Settings") -> "Settings":
        """What a scheduler running with these settings uses once the ConfigMaps say `newer`.

        With hot refresh off that is this very object, so the queue text stays too.
        """
        if not self.hot_refresh:
            return self
        held = {
            name: key.field
            for name, key in KEYS.items()
            if not key.reloads and getattr(self, key.field) != getattr(newer, key.field)
        }
        warnings = (Problem("the change takes effect at the next start", path=key) for key in held)
        kept = {field: getattr(self, field) for field in held.values()}
        return replace(newer, warnings=(*newer.warnings, *warnings), **kept)


def read_settings(defaults_map: ConfigMap | None, configs_map: ConfigMap | None) -> Settings:
    """From `yunikorn-defaults` and `yunikorn-configs`, None where absent. Raises ConfigError."""
    return parse_settings(merge_config_maps(defaults_map, configs_map))


def parse_settings(raw: Mapping[str, str]) -> Settings:
    """Raises ConfigError if a value that has no safe fallback is malformed."""
    settings, errors = salvage_settings(raw)
    if errors:
        raise ConfigError(errors, settings.warnings)
    return settings


def salvage_settings(raw: Mapping[str, str]) -> tuple[Settings, list[Problem]]:
    """The settings with defaults for the malformed values, and the errors about those."""
    values: dict[str, object] = {}
    log_levels: dict[str, int] = {}
    errors: list[Problem] = []
    warnings: list[Problem] = []
    for name, text in raw.items():
        key = KEYS.get(name)
        try:
            if key is not None:
                if (value := key.parse(text)) is not None and key.field:
                    values[key.field] = value
            elif match := LOG_KEY.fullmatch(name):
                log_levels[match[1] or ""] = parse_log_level(text)
            elif warning := unknown_key_warning(name):
                warnings.append(warning)
        except ValueError as error:
            if key is not None and key.strict:
                errors.append(Problem(str(error), path=name))
            else:
                warnings.append(Problem(f"{error}, so the default applies", path=name))
    settings = Settings(raw=dict(raw), warnings=tuple(warnings), log_levels=log_levels)
    return replace(settings, **values), errors
