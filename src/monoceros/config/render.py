"""The active configuration in the two shapes of /ws/v1/config."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from monoceros.config import document
from monoceros.config.decode import SCHEMA
from monoceros.config.document import Section
from monoceros.config.queues import Loaded
from monoceros.config.yamltree import Scalar
from monoceros.config.yamlvalues import OLD_BOOLEANS, resolve

_ALWAYS_SHOWN = {
    (document.Partition, "name"),
    (document.Queue, "name"),
    (document.LimitEntry, "limit"),
    (document.PlacementRule, "name"),
    (document.RuleFilter, "type"),
    (document.NodeSortPolicy, "type"),
}
# Monoceros has no locks, but clients expect YuniKorn's two fields about them.
_DEADLOCK_FIELDS = {"DeadlockDetectionEnabled": False, "DeadlockTimeoutSeconds": 60}

_PLAIN = re.compile(r"(?:[\w/^$(+.]|-\S)(?:[^:#]|:\S|(?<! )#)*(?<! )")
_DATE_OR_CLOCK = re.compile(r"\d{4}-\d\d?-\d\d?(?:[Tt ].*)?|[+-]?\d[\d_]*(?::[0-5]?\d)+(?:\.\d*)?")
_UNESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def config_json(loaded: Loaded, extra: Mapping[str, str]) -> dict[str, Any]:
    return _reply(loaded, extra, for_json=True)


def config_yaml(loaded: Loaded, extra: Mapping[str, str]) -> str:
    return "".join(f"{line}\n" for line in _block(_reply(loaded, extra, for_json=False), 0))


def _reply(loaded: Loaded, extra: Mapping[str, str], for_json: bool) -> dict[str, Any]:
    rest = ({"Extra": dict(sorted(extra.items()))} if extra else {}) | _DEADLOCK_FIELDS
    shown = _section(loaded.document, for_json)
    return shown | {key if for_json else key.lower(): value for key, value in rest.items()}


def _section(section: Section, for_json: bool) -> dict[str, Any]:
    shown = {}
    for key, field in SCHEMA[type(section)].items():
        value = getattr(section, field.name)
        if isinstance(value, Section):
            kept = for_json or not _is_blank(value)
        else:
            kept = _is_set(section, value) or (type(section), key) in _ALWAYS_SHOWN
        if kept:
            shown[_json_key(section, field.name) if for_json else key] = _value(value, for_json)
    return shown


def _is_set(section: Section, value: object) -> bool:
    return value is not None if isinstance(section, document.Preemption) else bool(value)


def _is_blank(section: Section) -> bool:
    values = (getattr(section, field.name) for field in SCHEMA[type(section)].values())
    return all(
        _is_blank(value) if isinstance(value, Section) else not _is_set(section, value)
        for value in values
    )


def _json_key(section: Section, name: str) -> str:
    if isinstance(section, document.Resolver):
        return name
    return "".join("ACL" if word == "acl" else word.title() for word in name.split("_"))


def _value(value: Any, for_json: bool) -> Any:
    if isinstance(value, Section):
        return _section(value, for_json)
    if isinstance(value, list):
        return [_value(item, for_json) for item in value]
    if isinstance(value, dict):
        return {key: _value(value[key], for_json) for key in sorted(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return 0
    whole = isinstance(value, float) and value.is_integer() and value < 2**53
    return int(value) if whole else value


def _block(mapping: dict[str, Any], indent: int) -> Iterator[str]:
    """YAML laid out as Go's yaml.v3 does it, which no Python emitter can be set to match."""
    inner = (indent // 4 + 1) * 4
    for key, value in mapping.items():
        head = f"{' ' * indent}{_scalar(key)}:"
        if not value or not isinstance(value, dict | list):
            yield f"{head} {_scalar(value)}"
            continue
        yield head
        if isinstance(value, dict):
            yield from _block(value, inner)
            continue
        for item in value:
            lines = _block(item, inner + 2) if isinstance(item, dict) else iter([_scalar(item)])
            yield f"{' ' * inner}- {next(lines).lstrip(' ')}"
            yield from lines


def _scalar(value: object) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    reads_as_text = resolve(Scalar(0, value, "", "")) == value and value not in OLD_BOOLEANS
    if reads_as_text and value.isprintable() and not _DATE_OR_CLOCK.fullmatch(value):
        return value if _PLAIN.fullmatch(value) else "'" + value.replace("'", "''") + "'"
    escaped = json.dumps(value, ensure_ascii=False)
    return _UNESCAPED.sub(lambda match: f"\\u{ord(match[0]):04X}", escaped)
