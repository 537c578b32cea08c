"""Runs `monoceros` in this process."""

from typer.testing import CliRunner

from monoceros.cli.main import app


def monoceros(*arguments, code=0, env=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def refusal(*arguments, code=1):
    """The one line that a failing command prints."""
    result = monoceros(*arguments, code=code)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def rows_of(result):
    """A table's rows, as dictionaries by column title."""
    titles, *rows = (line.split() for line in result.stdout.splitlines())
    return [dict(zip(titles, row, strict=True)) for row in rows]
