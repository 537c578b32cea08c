"""The clock, and what the runtime logs for others to read."""

import time

from structlog.testing import capture_logs

from monoceros.model.effects import AppSummary, Opinion
from monoceros.model.pod import Pod
from monoceros.runtime.clock import Clock
from monoceros.runtime.reports import Opinions, log_summary


def test_the_clock_follows_the_wall_clock_only_forwards(monkeypatch):
    clock, wall_ns, hour_ms = Clock(), time.time_ns(), 3_600_000
    monkeypatch.setattr(time, "time_ns", lambda: wall_ns + hour_ms * 10**6)
    ahead_ms = clock.now_ms()
    assert ahead_ms == wall_ns // 10**6 + hour_ms

    monkeypatch.setattr(time, "time_ns", lambda: wall_ns)
    assert clock.now_ms() >= ahead_ms


def test_a_summary_has_the_form_that_chargeback_scripts_read():
    used = {"vcore": 2000, "memory": 5}
    with capture_logs() as lines:
        log_summary(AppSummary("job", "alice", "root.a", "Completed", 1, 2, 3, used, {}, {}), "c")

    assert lines[0]["event"] == (
        "YK_APP_SUMMARY: {ApplicationID: job, SubmissionTime: 1, StartTime: 2, FinishTime: 3, "
        "User: alice, Queue: root.a, State: Completed, RmID: c, "
        "ResourceUsage: TrackedResource{UNKNOWN:memory=5,UNKNOWN:vcore=2000}, "
        "PreemptedResource: TrackedResource{}, PlaceholderResource: TrackedResource{}}"
    )


def test_opinions_are_counted_and_only_differences_are_kept():
    opinions = Opinions()
    for actual, ours in (("a", "a"), ("a", "b"), ("a", ""), ("", "b")):
        opinions.add(Opinion(Pod("uid", "ns", "p", ()), actual, ours, ""), now_ms=0)

    assert opinions.counts == {"same": 1, "other_node": 1, "would_wait": 1, "would_place": 1}
    assert [each.verdict for each in opinions.recent] == ["other_node", "would_wait", "would_place"]
