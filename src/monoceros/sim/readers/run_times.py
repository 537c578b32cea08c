"""How long the pods of a manifest run, from the best evidence that it has."""

import math
import re
from datetime import UTC, datetime

from monoceros.manifests.kind import Json
from monoceros.sim.readers.cells import Notation
from monoceros.sim.readers.documents import Document, entries, section

DURATION_ANNOTATION = "monoceros.io/duration"

_SLEEP = re.compile(r"(?:^|[\s/;&])sleep\s+([0-9]+(?:\.[0-9]+)?[smhd]?)(?![\w.])")
_LOOP = re.compile(r"[;\n]\s*do\s")
_DEADLINE_ASSUMPTION = "A pod with activeDeadlineSeconds runs until that deadline"
_NOTATION = Notation()


def moment_ms(value: object) -> int | None:
    """Raises ValueError."""
    if not value:
        return None
    moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def known_duration_ms(document: Document, template: Json) -> tuple[int, str] | None:
    """With what had to be assumed, if anything. Raises ValueError."""
    for metadata in (section(template, "metadata"), document.metadata):
        if (stated := section(metadata, "annotations").get(DURATION_ANNOTATION)) is not None:
            return _NOTATION.duration_ms(str(stated).strip()), ""
    if (measured_ms := _measured_ms(document)) is not None:
        return measured_ms, ""
    spec = section(template, "spec")
    bounds = [
        (_NOTATION.duration_ms(str(deadline_s)), _DEADLINE_ASSUMPTION)
        for holder in (spec, section(document.body, "spec"))
        if (deadline_s := holder.get("activeDeadlineSeconds"))
    ]
    if sleep_ms := max(map(_sleep_ms, entries(spec, "containers")), default=0):
        bounds.append((sleep_ms, "A pod whose command has `sleep N` lasts that long"))
    return min(bounds, default=None)


def job_size(document: Document) -> tuple[int, int]:
    """Its pods in all, and at once. Raises ValueError."""
    spec = section(document.body, "spec")
    parallelism = _count(spec, "parallelism", 1)
    completions = _count(spec, "completions", parallelism)
    return completions if parallelism else 0, parallelism


def _count(spec: Json, key: str, default: int) -> int:
    text = str(default if spec.get(key) is None else spec[key]).strip().removesuffix(".0")
    if not text.isdecimal():
        raise ValueError(f"its {key} is not a whole number")
    return int(text)


def _measured_ms(document: Document) -> int | None:
    status = section(document.body, "status")
    ends = [moment_ms(status.get("completionTime"))]
    if status.get("phase") in ("Succeeded", "Failed"):
        states = (
            section(one, "state", "terminated") for one in entries(status, "containerStatuses")
        )
        ends += [moment_ms(state.get("finishedAt")) for state in states]
    started_ms = moment_ms(status.get("startTime") or document.metadata.get("creationTimestamp"))
    ended_ms = max(filter(None, ends), default=None)
    if started_ms is None or ended_ms is None:
        return None
    count, parallelism = job_size(document) if document.kind == "Job" else (1, 1)
    return max(0, ended_ms - started_ms) // (math.ceil(count / parallelism) if count else 1)


def _sleep_ms(container: Json) -> int:
    parts = (container.get(key) for key in ("command", "args"))
    command = " ".join(str(word) for part in parts if isinstance(part, list) for word in part)
    if _LOOP.search(command):
        return 0  # As in `while true; do sleep 5; done`, which says nothing of its length.
    return sum(_NOTATION.duration_ms(time) for time in _SLEEP.findall(command))
