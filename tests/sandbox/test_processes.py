"""Children and their folder end with their owner."""

import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from monoceros.sandbox import SandboxError, Supervisor, Unavailable, clean_environment, free_port
from tests.support.live import has_ended, wait_for

OWNER = """
import os, sys
from monoceros.sandbox import Supervisor
owner = Supervisor()
child = owner.spawn("sleeper", ["sleep", "600"], os.environ)
print(child.process.pid, owner.folder, flush=True)
sys.stdin.read()
"""


def test_killing_the_owner_ends_its_children_and_removes_its_folder():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], text=True, **pipes) as owner:
        pid, folder = owner.stdout.readline().split(maxsplit=1)
        sleeper, folder = psutil.Process(int(pid)), Path(folder.strip())
        assert folder.exists()
        owner.kill()

    wait_for(lambda: has_ended(sleeper) and not folder.exists())


def test_a_child_that_dies_while_awaited_is_reported_with_its_log():
    with Supervisor() as owner:
        child = owner.spawn("server", ["sh", "-c", "echo bad flag; exit 3"], clean_environment())
        with pytest.raises(SandboxError, match="server exited with status 3:\nbad flag"):
            child.wait_until(lambda: False)


def test_a_free_port_is_kept_for_its_server():
    address = "127.0.0.1", free_port()

    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(address)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
    with socket.create_server(address), socket.create_connection(address) as client:
        assert client.getpeername() == address


def test_a_missing_program_is_named(tmp_path):
    with Supervisor() as owner, pytest.raises(Unavailable, match=r"cannot run .*absent"):
        owner.spawn("absent", [tmp_path / "absent"], {})


def test_children_cannot_find_another_cluster(monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBECONFIG", "elsewhere")

    assert not {"KUBERNETES_SERVICE_HOST", "KUBECONFIG"} & clean_environment().keys()
