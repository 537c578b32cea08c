"""The schedulers compared. All answer to one scheduler name."""

import sys
from pathlib import Path

from benchmarks.plan import Plan
from benchmarks.results import MONOCEROS
from monoceros.sandbox import Child, ControlPlane, Scheduler, clean_environment

RECORDING = f"{MONOCEROS} --record"
KUBE_SCHEDULER = "kube-scheduler"
YUNIKORN = "YuniKorn"
CEILING = "Blind binds"


def peers(plan: Plan) -> list[str]:
    return [KUBE_SCHEDULER, *([YUNIKORN] if plan.yunikorn else [])]


def start(contender: str, plane: ControlPlane, plan: Plan) -> Child:
    if contender == KUBE_SCHEDULER:
        return plane.start_kube_scheduler("yunikorn")
    if contender == YUNIKORN:
        return _start_yunikorn(plane, plan)
    if contender == CEILING:
        script = Path(__file__).with_name("ceiling.py")
        command = [sys.executable, "-P", script, str(plane.port), plane.authority]
        return plane.supervisor.spawn(
            "ceiling", command, clean_environment() | {"TOKEN": plane.api.token}
        )
    flags = ["--record", plane.folder / "recording"] if contender == RECORDING else []
    return start_monoceros(plane, *flags).child


def start_monoceros(plane: ControlPlane, *flags: str | Path) -> Scheduler:
    return Scheduler(plane.supervisor, plane.kubeconfig(), flags)


def _start_yunikorn(plane: ControlPlane, plan: Plan) -> Child:
    # It keeps its default of 1,000 requests a second. Unthrottled, it opens a connection for each
    # pending pod at once, and on a small machine most of its binds then time out.
    environment = {"KUBECONFIG": str(plane.kubeconfig()), "NAMESPACE": "yunikorn"}
    return plane.supervisor.spawn("yunikorn", [plan.yunikorn], clean_environment() | environment)
