"""The table of settings: each key's field, how its value is read, and whether it reloads."""

import logging
import re
from collections.abc import Callable
from typing import NamedTuple

from monoceros.config.duration import parse_duration_ms
from monoceros.config.patterns import pattern_error
from monoceros.config.problems import Problem, did_you_mean, quoted
from monoceros.config.scalars import parse_bool, parse_count, parse_int

LOG_KEY = re.compile(r"log\.(?:(.+)\.)?level")

_LOG_NAMES = ("debug", "info", "warn", "error", "dpanic", "panic", "fatal")
_LOG_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, *[logging.CRITICAL] * 3)
_SECTIONS = ("service", "kubernetes", "event", "health", "log", "admissioncontroller", "monoceros")


class Key(NamedTuple):
    field: str
    """Of `Settings`; empty for a key that is checked and has no effect."""
    parse: Callable[[str], object]
    """Gives None for the default, and raises ValueError."""
    reloads: bool = True
    strict: bool = False
    """A malformed value voids the whole update, instead of giving the default."""


def parse_log_level(text: str) -> int:
    name = {"warning": "warn", "": "info"}.get(text.lower(), text.lower())
    if name in _LOG_NAMES:
        return _LOG_LEVELS[_LOG_NAMES.index(name)]
    try:
        number = parse_int(text, bits=32)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not one of {', '.join(_LOG_NAMES)}") from None
    return _LOG_LEVELS[max(-1, min(number, 5)) + 1]


def _int32(text: str) -> int:
    return parse_int(text, bits=32)


def _identifier(text: str) -> int | None:
    return parse_int(text) or None


def _capacity(text: str) -> int | None:
    return parse_count(text) or None


def _delay_ms(text: str) -> int:
    if (delay_ms := parse_duration_ms(text)) < 0:
        raise ValueError(f"{quoted(text)} is negative")
    return delay_ms


def _patterns(text: str) -> tuple[str, ...]:
    patterns = tuple(filter(None, (part.strip() for part in text.split(","))))
    for pattern in patterns:
        if cause := pattern_error(pattern):
            raise ValueError(f"{quoted(pattern)} is not a regular expression ({cause})")
    return patterns


def _switch(off: str, on: str) -> Callable[[str], bool]:
    def parse(text: str) -> bool:
        if text.strip().lower() not in (off, on):
            raise ValueError(f"{quoted(text)} is neither {off} nor {on}")
        return text.strip().lower() == on

    return parse


def _at_start(field: str, parse: Callable[[str], object]) -> Key:
    return Key(field, parse, reloads=False, strict=True)


def _unused(parse: Callable[[str], object], strict: bool = True) -> Key:
    return Key("", parse, strict=strict)


KEYS = {
    "service.clusterId": _at_start("cluster_id", str),
    "service.policyGroup": _at_start("policy_group", str),
    "service.schedulingInterval": _unused(parse_duration_ms),
    "service.volumeBindTimeout": _at_start("volume_bind_timeout_ms", parse_duration_ms),
    "service.dispatchTimeout": _unused(parse_duration_ms),
    "service.eventChannelCapacity": _unused(_int32),
    "service.disableGangScheduling": _at_start("disable_gang_scheduling", parse_bool),
    "service.enableConfigHotRefresh": Key("hot_refresh", parse_bool, strict=True),
    "service.placeholderImage": _at_start("placeholder_image", str),
    "service.placeholderRunAsUser": _at_start("placeholder_run_as_user", _identifier),
    "service.placeholderRunAsGroup": _at_start("placeholder_run_as_group", _identifier),
    "service.placeholderFsGroup": _at_start("placeholder_fs_group", _identifier),
    "service.nodeInstanceTypeNodeLabelKey": _unused(str),
    "kubernetes.qps": _at_start("qps", _int32),
    "kubernetes.burst": _at_start("burst", _int32),
    "event.trackingEnabled": Key("event_tracking", parse_bool),
    "event.ringBufferCapacity": Key("event_ring_capacity", _capacity),
    "event.requestCapacity": _unused(_capacity, strict=False),
    "event.RESTResponseSize": Key("event_response_size", _capacity),
    "event.maxStreams": Key("event_max_streams", parse_count),
    "event.maxStreamsPerHost": Key("event_max_streams_per_host", parse_count),
    "health.checkInterval": Key("health_check_interval_ms", parse_duration_ms),
    "admissionController.webHook.amServiceName": Key("admission_service", str),
    "admissionController.webHook.schedulerServiceAddress": _unused(str),
    "admissionController.filtering.processNamespaces": Key("process_namespaces", _patterns),
    "admissionController.filtering.bypassNamespaces": Key("bypass_namespaces", _patterns),
    "admissionController.filtering.labelNamespaces": Key("label_namespaces", _patterns),
    "admissionController.filtering.noLabelNamespaces": Key("no_label_namespaces", _patterns),
    # The webhook follows this one at once. The scheduler must not rename running applications.
    "admissionController.filtering.generateUniqueAppId": _at_start("unique_app_ids", parse_bool),
    "admissionController.accessControl.bypassAuth": Key("bypass_auth", parse_bool),
    "admissionController.accessControl.trustControllers": Key("trust_controllers", parse_bool),
    "admissionController.accessControl.systemUsers": Key("system_users", _patterns),
    "admissionController.accessControl.externalUsers": Key("external_users", _patterns),
    "admissionController.accessControl.externalGroups": Key("external_groups", _patterns),
    "monoceros.events": Key("verbose_events", _switch("normal", "verbose")),
    "monoceros.gang.placeholders": Key("always_placeholders", _switch("auto", "always")),
    "monoceros.gang.placeholderDelay": Key("placeholder_delay_ms", _delay_ms),
}


def unknown_key_warning(name: str) -> Problem | None:
    """For a key that looks like a setting. The maps may hold anything else."""
    suggestion = did_you_mean(name, [*KEYS, "log.level"], cutoff=0.85)
    if not suggestion and name.partition(".")[0].lower() not in _SECTIONS:
        return None
    return Problem("no such setting, so it does nothing", path=name, suggestion=suggestion)
