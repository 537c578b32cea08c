"""YuniKorn's core, through a driver that the user supplies.

The driver is run as `DRIVER WORKLOAD LIMIT_SECONDS`. WORKLOAD is a JSON file:

    {"queues": "the text of queues.yaml",
     "nodes": [{"name": "node-0", "resources": {"vcore": 32000, "memory": 1024, "pods": 110}}],
     "pods": [{"name": "pod-0", "application": "app-0", "queue": "root.a", "resources": {}}]}

It registers the nodes, starts a clock, submits every application and pod, and lets every filter
pass. At the last allocation, or at the limit, it prints one last line and exits:

    {"placed": 10000, "seconds": 4.2}
"""

import json
import subprocess
from pathlib import Path

from benchmarks.plan import BenchmarkError, Plan
from monoceros.model.cluster import Node
from monoceros.model.pod import Pod
from monoceros.sandbox import clean_environment


def write_workload(path: Path, queues: str, nodes: list[Node], pods: list[Pod]) -> None:
    workload = {
        "queues": queues,
        "nodes": [{"name": node.name, "resources": dict(node.capacity)} for node in nodes],
        "pods": [
            {
                "name": pod.name,
                "application": pod.app_id,
                "queue": pod.queue,
                "resources": dict(pod.request),
            }
            for pod in pods
        ],
    }
    path.write_text(json.dumps(workload))


def run_core(plan: Plan, workload: Path) -> tuple[int, float]:
    """How many pods it placed, and in how many seconds."""
    try:
        finished = subprocess.run(
            [plan.yunikorn_core, workload, str(plan.core_limit_s)],
            env=clean_environment(),
            capture_output=True,
            text=True,
            timeout=plan.core_limit_s + plan.timeout_s,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchmarkError(f"cannot run the core's driver: {error}") from error
    try:
        result = json.loads(finished.stdout.splitlines()[-1])
        return result["placed"], result["seconds"]
    except (IndexError, KeyError, ValueError) as error:
        raise BenchmarkError(
            f"the core's driver gave no result:\n{finished.stderr[-2000:]}"
        ) from error
