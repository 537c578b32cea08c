"""The loop that joins the cluster to the engine."""

from monoceros.runtime.errors import Fatal
from monoceros.runtime.scheduler import Role, RunOptions, Scheduler, open_scheduler

__all__ = ["Fatal", "Role", "RunOptions", "Scheduler", "open_scheduler"]
