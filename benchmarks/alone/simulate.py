"""How `monoceros simulate` grows with the cluster, timed as a user runs it."""

import contextlib
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks import usage
from benchmarks.plan import BenchmarkError, Plan
from benchmarks.results import Row, Target

TIME = "Time"
MEMORY = "Peak memory"
JOB_PODS = 10


def simulate(plan: Plan) -> Row:
    """The simulator, from 500 nodes and 15,000 pods to ten times both."""
    nodes, jobs = plan.count(500), plan.count(15_000 // JOB_PODS)
    row = Row("`monoceros simulate` on a busy cluster, and on one ten times the size")
    commands = {
        f"{nodes * times:,} nodes, {jobs * times * JOB_PODS:,} pods": _write_inputs(
            plan.scratch, nodes * times, jobs * times
        )
        for times in (1, 10)
    }
    for _ in range(plan.repeats):
        for size, command in commands.items():
            elapsed_s, peak_mib = _run(command, plan.scratch / "simulated.json")
            row.add(TIME, "s", size, elapsed_s)
            row.add(MEMORY, "MiB", size, peak_mib)
    small, large = commands
    row.targets = [
        Target("Time of the larger over the smaller", row.ratios(TIME, large, small), at_most=15),
        Target("Peak memory of the larger, MiB", row.samples(MEMORY, large), at_most=1024),
    ]
    return row


def _write_inputs(folder: Path, nodes: int, jobs: int) -> list[str | Path]:
    """Jobs arrive over an hour and ask for a little more than the cluster has, so queues form."""
    chance = random.Random(1)
    rows = [
        f"job-{n},{3600 * n // jobs},{chance.randint(300, 2100)},"
        f"{chance.choice((1, 2, 4, 8))},{chance.choice((2, 4, 8, 16))}Gi,{JOB_PODS}\n"
        for n in range(jobs)
    ]
    nodes_file, workload_file = folder / f"nodes-{nodes}.csv", folder / f"jobs-{jobs}.csv"
    nodes_file.write_text(f"name,cpu,memory,count\nnode,32,128Gi,{nodes}\n")
    workload_file.write_text("name,submit,duration,cpu,memory,pods\n" + "".join(rows))
    files = ["--nodes", nodes_file, "--workload", workload_file]
    return [sys.executable, "-m", "monoceros", "simulate", *files, "--json"]


def _run(command: list[str | Path], output: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    peak_mib, start_s = 0.0, time.perf_counter()
    with output.open("w") as sink, subprocess.Popen(command, stdout=sink) as process:
        # Polled, because the peak that `wait4` reports includes the parent's before the fork.
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                peak_mib = max(peak_mib, usage.peak_memory_mib(process.pid))
            time.sleep(0.02)
    elapsed_s = time.perf_counter() - start_s
    if process.returncode:
        raise BenchmarkError(f"simulate exited with status {process.returncode}")
    pods = json.loads(output.read_text())["pods"]
    if pods["finished"] != pods["total"]:
        raise BenchmarkError(f"only {pods['finished']} of {pods['total']} simulated pods finished")
    return elapsed_s, peak_mib
