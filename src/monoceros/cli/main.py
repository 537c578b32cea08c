"""The `monoceros` command. Each subcommand imports what it needs only when it runs."""

import typer

from monoceros.cli.admission import admission
from monoceros.cli.demo import demo
from monoceros.cli.replay import replay
from monoceros.cli.run import run
from monoceros.cli.simulate import simulate
from monoceros.cli.validate import validate

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(run)
app.command()(validate)
app.command()(simulate)
app.command()(replay)
app.command()(admission)


@app.callback()
def options() -> None:
    """A batch scheduler for Kubernetes that replaces Apache YuniKorn."""


def main() -> None:
    app()
