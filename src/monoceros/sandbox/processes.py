"""Child processes and a scratch folder that never outlive their owner."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from monoceros.sandbox import reaper
from monoceros.sandbox.errors import SandboxError, Unavailable

LOOPBACK = "127.0.0.1"
_MEMORY_FOLDER = Path("/dev/shm")
_MEMORY_NEEDED_BYTES = 2 * 2**30
_ports_given: set[int] = set()


def free_port() -> int:
    """A free loopback port that this process has not handed out before.

    A connection is left to time out on it, so for about a minute the system offers it to nobody
    else. A server that sets `SO_REUSEADDR`, as nearly all do, can still take it.
    """
    while True:
        with socket.create_server((LOOPBACK, 0)) as probe:
            port: int = probe.getsockname()[1]
            with socket.create_connection((LOOPBACK, port)) as caller:
                probe.accept()[0].close()
                caller.recv(1)  # The end that closes first is the one that lingers.
        if port not in _ports_given:
            _ports_given.add(port)
            return port


class Child:
    """A process in a group of its own, with its output in a file."""

    def __init__(
        self, name: str, process: subprocess.Popen[bytes], log: Path, ended: Callable[[], None]
    ) -> None:
        self.name = name
        self.process = process
        self.log_path = log
        self._ended = ended

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def log(self, last_lines: int = 0) -> str:
        lines = self.log_path.read_text(errors="replace").splitlines()
        return "\n".join(lines[-last_lines:])

    def wait_until(self, ready: Callable[[], object], timeout_s: float = 180) -> None:
        """Poll `ready`, giving up at once, with the end of the log, if the process dies."""
        deadline = time.monotonic() + timeout_s
        while not ready():
            if not self.running:
                code = self.process.returncode
                raise SandboxError(f"{self.name} exited with status {code}:\n{self.log(15)}")
            if time.monotonic() > deadline:
                raise SandboxError(f"{self.name} took over {timeout_s:g} s:\n{self.log(15)}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGKILL, grace_s: float = 30) -> int:
        """Send the signal, kill it if that is not enough, and return its exit status."""
        self._signal(how)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(grace_s)
        self._signal(signal.SIGKILL)
        status = self.process.wait()
        self._ended()
        return status

    def _signal(self, how: signal.Signals) -> None:
        if self.running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, how)


class Supervisor:
    """Owns children and a folder. A reaper removes both even if this process is killed."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="monoceros-", dir=_fast_storage()))
        self._children: dict[int, Child] = {}
        self._started = 0
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", reaper.__file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def spawn(
        self, name: str, command: Sequence[str | Path], environment: Mapping[str, str]
    ) -> Child:
        self._started += 1
        log = self.folder / f"{name}-{self._started}.log"
        try:
            with log.open("wb") as output:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env=environment,
                    start_new_session=True,  # So that Ctrl-C reaches only the owner.
                )
        except OSError as error:
            raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from error
        self._tell_reaper(f"+{process.pid}")
        child = Child(name, process, log, lambda: self._forget(process.pid))
        self._children[process.pid] = child
        return child

    def close(self) -> None:
        for child in reversed(list(self._children.values())):
            child.stop()
        if self._reaper.returncode is None:
            self._reaper.communicate()

    def _forget(self, pid: int) -> None:
        if self._children.pop(pid, None):
            self._tell_reaper(f"-{pid}")

    def _tell_reaper(self, line: str) -> None:
        assert self._reaper.stdin is not None
        self._reaper.stdin.write(f"{line}\n".encode())


def _fast_storage() -> Path | None:
    """Memory, where there is room: etcd syncs every write, and containers often have 64 MB."""
    if not os.access(_MEMORY_FOLDER, os.W_OK):
        return None
    roomy = shutil.disk_usage(_MEMORY_FOLDER).free > _MEMORY_NEEDED_BYTES
    return _MEMORY_FOLDER if roomy else None
