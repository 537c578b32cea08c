"""The loop that joins the cluster to the engine."""

from monoceros.runtime.errors import Fatal
from monoceros.runtime.options import RunOptions
from monoceros.runtime.roles import Role
from monoceros.runtime.scheduler import Scheduler, open_scheduler

__all__ = ["Fatal", "Role", "RunOptions", "Scheduler", "open_scheduler"]
