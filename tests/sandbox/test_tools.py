"""Finding and installing the sandbox's programs."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from monoceros.sandbox import Unavailable, control_plane_binaries, install


@pytest.fixture
def channel(monkeypatch, tmp_path):
    """Stands in for conda-forge. Each install takes the next outcome: an error, or None."""
    outcomes = []

    async def solve(channels, specs, **_):
        return specs

    async def link(records, prefix, **_):
        (prefix / "bin").mkdir(parents=True)
        time.sleep(0.05)
        if error := outcomes.pop(0):
            raise error
        (prefix / "bin" / records[0]).touch()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", link)
    return outcomes


def test_concurrent_callers_share_one_install(channel):
    channel.append(None)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: (install("tool") / "tool").exists(), range(3)))

    assert found == [True, True, True]


def test_a_broken_install_is_reported_and_then_done_afresh(channel):
    channel += [RuntimeError("connection reset\nmore detail"), None]

    with pytest.raises(
        Unavailable, match=r"^cannot install tool from conda-forge: connection reset$"
    ):
        install("tool")
    assert (install("tool") / "tool").exists()


def test_assets_folder_without_a_program_is_named(monkeypatch, tmp_path):
    (tmp_path / "etcd").touch(mode=0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))

    with pytest.raises(Unavailable, match="has no program named kube-apiserver"):
        control_plane_binaries()
