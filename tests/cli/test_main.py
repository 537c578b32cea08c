"""The command as a whole: help, version, completion, the kubectl plugin, and the last resort."""

import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer.main

from monoceros.cli import main
from tests.support.commands import monoceros
from tests.support.kubeconfigs import kubeconfig

COMMANDS = typer.main.get_command(main.app).commands
SCRIPTS = Path(sys.executable).parent


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples_and_every_flag_is_documented(name):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    flags = [flag for option in COMMANDS[name].params for flag in option.opts if flag[0] == "-"]
    section = re.search(rf"^## {name}\n(.*?)(?=^## |\Z)", manual, re.DOTALL | re.MULTILINE)[1]
    shared = manual.partition("## Reaching the scheduler")[2].partition("\n## explain")[0]

    assert "Examples:" in monoceros(name, "--help").stdout
    assert [flag for flag in flags if not re.search(rf"`{flag}[` ]", section + shared)] == []


@pytest.mark.parametrize("name", ["run", "admission", "queues"])
def test_an_unknown_context_is_refused_rather_than_the_current_one_used(name, tmp_path):
    flags = ["--kubeconfig", kubeconfig(tmp_path / "config", {}), "--context", "staging"]

    result = subprocess.run([SCRIPTS / "monoceros", name, *flags], capture_output=True, text=True)

    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "has no context named 'staging'" in result.stderr


def test_the_kubectl_plugin_is_the_same_command():
    shown = subprocess.check_output([SCRIPTS / "kubectl-monoceros", "--version"], text=True)

    assert shown == f"monoceros {version('monoceros')}\n"


def test_bash_completes_a_flag():
    script = monoceros("completion", "bash").stdout
    script += "COMP_WORDS=(monoceros apps --sta); COMP_CWORD=2; _monoceros_completion monoceros\n"
    script += 'echo "${COMPREPLY[@]}"'
    environment = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}

    assert subprocess.check_output(["bash", "-c", script], env=environment) == b"--state\n"


def test_an_unforeseen_error_is_still_one_sentence():
    program = "from monoceros.cli import main; main.app = lambda **_: {}['x']; main.main()"

    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert result.returncode == 1
    assert result.stderr.startswith("monoceros: unexpected error (KeyError: 'x'); set MONOCEROS_")
    assert result.stderr.count("\n") == 1
