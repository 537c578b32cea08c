"""A backlog of pods, waiting when the scheduler starts."""

import time
from pathlib import Path

from benchmarks import usage
from benchmarks.chart import RATE_UNIT
from benchmarks.live import clusters, contenders, observer
from benchmarks.live.contenders import CEILING, KUBE_SCHEDULER, RECORDING, YUNIKORN
from benchmarks.plan import Plan
from benchmarks.results import MONOCEROS, Row, Target
from monoceros.sandbox import ControlPlane

RATE = "First bind to last"
SETTLED = "First bind to last event"
LAUNCH = "Launch to last bind"
GANGS = f"{MONOCEROS}, gangs of {clusters.JOB_PODS}"


def equal(plan: Plan) -> Row:
    """Equal pods on the real API server; also the cost of recording, and of gangs."""
    nodes, pods = _sizes(plan)
    row = Row(f"Real API server: {pods:,} equal pods on {nodes:,} nodes")
    plain = clusters.saved_cluster(plan, clusters.equal_pods, nodes, pods)
    ganged = clusters.saved_cluster(plan, clusters.gangs, nodes, pods)
    for _ in range(plan.repeats):
        # The closest contests are run next to each other, since a machine's speed drifts.
        for contender in (MONOCEROS, RECORDING, GANGS, *contenders.peers(plan)):
            _race(row, contender, ganged if contender == GANGS else plain, pods, plan)
    row.targets = [
        *_against_kube_scheduler(row, times=3.5),
        Target("Rate recording over not", row.ratios(RATE, RECORDING, MONOCEROS), at_least=0.9),
        Target("Time for gangs over plain pods", row.ratios(RATE, MONOCEROS, GANGS), at_most=2),
    ]
    return row


def ceiling(plan: Plan) -> Row:
    """Equal pods on the real API server, beside a client that binds blindly."""
    nodes, pods = _sizes(plan)
    row = Row(f"Real API server: the ceiling for {pods:,} equal pods on {nodes:,} nodes")
    data = clusters.saved_cluster(plan, clusters.equal_pods, nodes, pods)
    for repeat in range(plan.noisy_repeats):
        for contender in (MONOCEROS, CEILING) if repeat % 2 else (CEILING, MONOCEROS):
            _race(row, contender, data, pods, plan)
    ratios = row.ratios(RATE, MONOCEROS, CEILING)
    row.targets = [Target("Rate over blind binds'", ratios, at_least=0.8)]
    return row


def mixed(plan: Plan) -> Row:
    """Pods with selectors, anti-affinity and spread on the real API server."""
    nodes, pods = _sizes(plan)
    row = Row(
        f"Real API server: {pods:,} pods with selectors, anti-affinity or spread on {nodes:,} nodes"
    )
    data = clusters.saved_cluster(plan, clusters.mixed_pods, nodes, pods)
    for _ in range(plan.repeats):
        for contender in (MONOCEROS, *contenders.peers(plan)):
            _race(row, contender, data, pods, plan)
    row.targets = _against_kube_scheduler(row, times=5)
    return row


def _sizes(plan: Plan) -> tuple[int, int]:
    nodes = plan.count(2_000, at_least=clusters.MIXED_JOB_PODS)
    return nodes, plan.count(5_000 // clusters.JOB_PODS) * clusters.JOB_PODS


def _against_kube_scheduler(row: Row, times: float) -> list[Target]:
    rates = row.ratios(RATE, MONOCEROS, KUBE_SCHEDULER)
    settled = row.ratios(SETTLED, KUBE_SCHEDULER, MONOCEROS)
    return [
        Target("Rate over kube-scheduler's", rates, at_least=times),
        Target("The same, until the last event", settled, at_least=1.5),
    ]


def _race(row: Row, contender: str, data: Path, pods: int, plan: Plan) -> None:
    with ControlPlane(data=data) as plane:
        binds = observer.Binds(plane, plan.timeout_s)
        events, writes = observer.count_events(plane), observer.count_writes(plane)
        launched_s = time.monotonic()
        child = contenders.start(contender, plane, plan)
        wait = binds.wait_while_it_binds if contender == YUNIKORN else binds.wait
        times_s = wait(range(pods), child)
        if len(times_s) < pods:
            row.note(f"In one run, {contender} gave up after binding {len(times_s):,} pods.")
        row.add(RATE, RATE_UNIT, contender, observer.rate(times_s))
        row.add(LAUNCH, "s", contender, max(times_s) - launched_s)
        if contender != CEILING:
            settled_s = observer.wait_for_events(plane, events + pods)
            row.add(SETTLED, "s", contender, settled_s - min(times_s))
        pid = child.process.pid
        row.add("CPU time", "s", contender, usage.cpu_s(pid))
        row.add("Peak memory", "MiB", contender, usage.peak_memory_mib(pid))
        row.add("Events", "per pod", contender, (observer.count_events(plane) - events) / pods)
        row.add("API writes", "per pod", contender, (observer.count_writes(plane) - writes) / pods)
