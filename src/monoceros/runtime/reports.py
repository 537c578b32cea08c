"""Effects that end in the log: application summaries, and a shadow's opinions."""

from collections import Counter, deque
from typing import NamedTuple

import structlog

from monoceros.model.effects import AppSummary, Opinion

_KEPT_OPINIONS = 1_000

usage_log = structlog.get_logger("core.scheduler.application.usage")
shadow_log = structlog.get_logger("shadow")


def log_summary(summary: AppSummary, cluster_id: str) -> None:
    """In the form that YuniKorn logs, since chargeback scripts parse it."""
    fields = {
        "ApplicationID": summary.app_id,
        "SubmissionTime": summary.submitted_ms,
        "StartTime": summary.started_ms,
        "FinishTime": summary.finished_ms,
        "User": summary.user,
        "Queue": summary.queue,
        "State": summary.state,
        "RmID": cluster_id,
        "ResourceUsage": _tracked(summary.used_seconds),
        "PreemptedResource": _tracked(summary.preempted_seconds),
        "PlaceholderResource": _tracked(summary.placeholder_seconds),
    }
    text = ", ".join(f"{name}: {value}" for name, value in fields.items())
    usage_log.info(f"YK_APP_SUMMARY: {{{text}}}")


def _tracked(seconds: dict[str, int]) -> str:
    parts = (f"UNKNOWN:{name}={amount}" for name, amount in sorted(seconds.items()))
    return f"TrackedResource{{{','.join(parts)}}}"


class Difference(NamedTuple):
    at_ms: int
    verdict: str
    namespace: str
    pod: str
    actual_node: str
    our_node: str
    message: str


class Opinions:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        """By verdict: `same`, `other_node`, `would_wait` or `would_place`."""
        self.recent: deque[Difference] = deque(maxlen=_KEPT_OPINIONS)
        """Those other than `same`, oldest first."""

    def add(self, opinion: Opinion, now_ms: int) -> None:
        verdict = _verdict(opinion)
        self.counts[verdict] += 1
        if verdict == "same":
            return
        pod, nodes = opinion.pod, (opinion.actual_node, opinion.our_node)
        difference = Difference(now_ms, verdict, pod.namespace, pod.name, *nodes, opinion.message)
        self.recent.append(difference)
        shadow_log.info(
            "We would have decided otherwise",
            verdict=verdict,
            pod=f"{pod.namespace}/{pod.name}",
            actual_node=opinion.actual_node,
            our_node=opinion.our_node,
            why=opinion.message,
        )


def _verdict(opinion: Opinion) -> str:
    if opinion.actual_node == opinion.our_node:
        return "same"
    if not opinion.our_node:
        return "would_wait"
    return "other_node" if opinion.actual_node else "would_place"
