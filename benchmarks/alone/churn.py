"""Whether the engine forgets what has ended."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from msgspec.structs import replace

from benchmarks import usage
from benchmarks.alone.driver import GIB, Driver, make_nodes, make_pod
from benchmarks.plan import Plan
from benchmarks.queues import flat_queues
from benchmarks.results import MONOCEROS, Row, Target
from monoceros.model.inputs import PodGone, PodSeen
from monoceros.model.pod import Pod

WAVE_PODS = 1_000
WAVE_MS = 10_000
JOB_PODS = 10
READINGS = 4


def churn(plan: Plan) -> Row:
    """The engine alone: memory over a million pods that come and go. It runs once."""
    waves = plan.count(1_000_000 // WAVE_PODS // READINGS)
    row = Row(f"Engine alone: memory over {waves * READINGS * WAVE_PODS:,} pods that come and go")
    # A fresh process, so that memory freed by earlier rows cannot hide growth.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        readings_mib = pool.submit(_readings_mib, waves).result()
    for position, reading in enumerate(readings_mib, start=1):
        row.add(f"After {position * waves * WAVE_PODS:,} pods", "MiB", MONOCEROS, reading)
    growth = readings_mib[-1] / readings_mib[0]
    row.targets = [Target("Memory at the end over a quarter way", [growth], at_most=1.1)]
    return row


def _readings_mib(waves_per_reading: int) -> list[float]:
    driver = Driver(flat_queues(10), make_nodes(500))
    readings = []
    for wave in range(waves_per_reading * READINGS):
        pods = [_pod(wave * WAVE_PODS + n, driver.now_ms) for n in range(WAVE_PODS)]
        driver.run_until(lambda: len(driver.bound) == WAVE_PODS, map(PodSeen, pods))
        running = [replace(bind.pod, node=bind.node, stamp=bind.stamp) for bind in driver.bound]
        driver.bound.clear()
        driver.settle(map(PodSeen, running))
        driver.now_ms += WAVE_MS
        driver.settle(PodGone(pod.uid) for pod in running)
        if (wave + 1) % waves_per_reading == 0:
            readings.append(usage.memory_mib(os.getpid()))
    return readings


def _pod(serial: int, now_ms: int) -> Pod:
    """No name, user, label or size comes back in a later job, so that no cache can stay small."""
    job = serial // JOB_PODS
    return make_pod(
        f"pod-{serial}",
        f"job-{job}",
        f"root.queue-{job % 10:07}",
        memory=GIB + job,
        created_ms=now_ms,
        user=f"user-{job}",
        labels={"job": f"job-{job}"},
    )
