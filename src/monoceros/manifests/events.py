"""Events, in the form of `events.k8s.io/v1`."""

from zlib import crc32

from monoceros.manifests import keys
from monoceros.manifests.kind import Json
from monoceros.manifests.times import write_time
from monoceros.model.effects import NodeEvent, PodEvent

_MAX_NOTE_BYTES = 1024
_MAX_WORD_BYTES = 128
_MAX_NAME_PREFIX = 200
_ELLIPSIS = "..."


def events_path(effect: PodEvent | NodeEvent) -> str:
    return f"/apis/events.k8s.io/v1/namespaces/{_namespace(effect)}/events"


def event(effect: PodEvent | NodeEvent, now_ms: int, instance: str) -> Json:
    """Its name follows from its time and content, so sending it twice makes one event."""
    if isinstance(effect, PodEvent):
        pod = effect.pod
        regarding = {"kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        warning, action = effect.warning, effect.action or effect.reason
    else:
        regarding = {"kind": "Node", "name": effect.name, "uid": effect.uid}
        warning, action = effect.reason == "NodeRejected", effect.reason
    prefix = regarding["name"][:_MAX_NAME_PREFIX].rstrip(".-")
    digest = crc32(f"{regarding['uid']} {effect.reason} {action} {effect.message}".encode())
    return {
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": f"{prefix}.{now_ms:x}{digest:08x}", "namespace": _namespace(effect)},
        "eventTime": write_time(now_ms, "microseconds"),
        "reportingController": keys.SCHEDULER_NAME,
        "reportingInstance": _cut(instance, _MAX_WORD_BYTES),
        "regarding": {"apiVersion": "v1", **regarding},
        "type": "Warning" if warning else "Normal",
        "reason": _cut(effect.reason, _MAX_WORD_BYTES),
        "action": _cut(action, _MAX_WORD_BYTES),
        "note": _cut(effect.message, _MAX_NOTE_BYTES),
    }


def _namespace(effect: PodEvent | NodeEvent) -> str:
    return effect.pod.namespace if isinstance(effect, PodEvent) else "default"


def _cut(text: str, limit_bytes: int) -> str:
    encoded = text.encode()
    if len(encoded) <= limit_bytes:
        return text
    return encoded[: limit_bytes - len(_ELLIPSIS)].decode(errors="ignore") + _ELLIPSIS
