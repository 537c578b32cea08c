"""The flags of `monoceros admission`."""

import pytest
from typer.testing import CliRunner

from monoceros.cli.main import app


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--listen", "9089"),
        ("--url", "http://127.0.0.1:9089"),
        ("--url", "https://127.0.0.1:port"),
        ("--namespace", "a/b"),
    ],
)
def test_a_bad_flag_is_a_sentence(flag, value, tmp_path):
    arguments = ["admission", "--kubeconfig", str(tmp_path / "absent"), flag, value]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 2
    assert result.output.startswith("monoceros: ")
    assert repr(value) in result.output
