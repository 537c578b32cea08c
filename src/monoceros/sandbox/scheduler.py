"""`monoceros run` as a child process, seen from outside as an operator would see it."""

import contextlib
import http.client
import json
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monoceros.sandbox.api import CONNECTION_ERRORS
from monoceros.sandbox.control_plane import clean_environment
from monoceros.sandbox.errors import SandboxError
from monoceros.sandbox.processes import LOOPBACK, Supervisor, free_port


class Scheduler:
    """Started at once, on a free loopback port unless one is given."""

    def __init__(
        self,
        supervisor: Supervisor,
        kubeconfig: Path,
        flags: Sequence[str | Path] = (),
        environment: Mapping[str, str] = {},
        port: int = 0,
    ) -> None:
        self.port = port or free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self._supervisor = supervisor
        self._environment = clean_environment() | dict(environment)
        self._command: list[str | Path] = [sys.executable, "-m", "monoceros", "run"]
        self._command += ["--kubeconfig", kubeconfig, "--listen", f"{LOOPBACK}:{self.port}", *flags]
        self.child = self._supervisor.spawn("monoceros", self._command, self._environment)

    def wait_ready(self, timeout_s: float = 180) -> None:
        self.child.wait_until(self.ready, timeout_s)

    def ready(self) -> bool:
        try:
            return self.fetch("/readyz")[0] == 200
        except CONNECTION_ERRORS:
            return False

    def fetch(self, path: str, headers: Mapping[str, str] = {}) -> tuple[int, bytes]:
        """The status and body of a GET."""
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=120)
        with contextlib.closing(connection):
            connection.request("GET", path, headers=dict(headers))
            response = connection.getresponse()
            return response.status, response.read()

    def get(self, path: str) -> Any:
        """The JSON of a GET that must succeed."""
        status, body = self.fetch(path)
        if status != 200:
            raise SandboxError(f"GET {path} answered {status}: {body.decode(errors='replace')}")
        return json.loads(body)

    def log(self) -> str:
        return self.child.log()

    def kill(self) -> None:
        self.child.stop(signal.SIGKILL)

    def terminate(self) -> int:
        """Send SIGTERM and return the exit status."""
        return self.child.stop(signal.SIGTERM)

    def restart(self) -> None:
        """Kill it if it runs, start it with the same flags and port, and wait until it is ready."""
        self.kill()
        self.child = self._supervisor.spawn("monoceros", self._command, self._environment)
        self.wait_ready()
